package tell

import (
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// census counts what has been told of the pods.
type census struct {
	// troubles has the namespaces with stuck pods, stuck workflows or leftovers.
	troubles map[string]*troubles
	// observedStop and observedGC are how long the oldest work of each half has been only observed.
	observedStop, observedGC time.Duration
	// oldestLeftover is how long ago the work of the oldest leftover ended.
	oldestLeftover time.Duration
}

// troubles are those of one namespace.
type troubles struct {
	stuck, workflows map[policy.Reason]int
	leftovers        int
	reserved         argo.Resources
}

func newTroubles() *troubles {
	return &troubles{stuck: map[policy.Reason]int{}, workflows: map[policy.Reason]int{}}
}

func (c *census) in(namespace string) *troubles {
	if c.troubles[namespace] == nil {
		c.troubles[namespace] = newTroubles()
	}
	return c.troubles[namespace]
}

// count also charges the leftovers up to now.
func (m *memory) count() census {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, now := census{troubles: map[string]*troubles{}}, time.Now()
	for _, n := range m.notes {
		if n.stuck != "" {
			c.in(n.namespace).stuck[n.stuck]++
		}
		if n.leftover && !n.workEnded.IsZero() {
			m.deeds.charge(n, now)
			there := c.in(n.namespace)
			there.leftovers, there.reserved = there.leftovers+1, there.reserved.Plus(n.reserved, 1)
			c.oldestLeftover = max(c.oldestLeftover, now.Sub(n.workEnded))
		}
		switch {
		case n.observedSince.IsZero():
		case n.stopping:
			c.observedStop = max(c.observedStop, now.Sub(n.observedSince))
		default:
			c.observedGC = max(c.observedGC, now.Sub(n.observedSince))
		}
	}
	return c
}
