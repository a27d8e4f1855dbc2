package store

import (
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// Census counts what has been told of the pods.
type Census struct {
	Pods int
	// Troubles has the namespaces with stuck pods or leftovers.
	Troubles map[string]*Troubles
	// ObservedStop and ObservedGC are how long the oldest work of each half has been only observed.
	ObservedStop, ObservedGC time.Duration
	// OldestLeftover is how long ago the work of the oldest leftover ended.
	OldestLeftover time.Duration
}

// Troubles are those of one namespace.
type Troubles struct {
	Stuck     map[policy.Reason]int
	Leftovers int
	Reserved  argo.Resources
}

// Count takes a census.
func (s *Store) Count() Census {
	s.mu.Lock()
	defer s.mu.Unlock()
	census, now := Census{Pods: len(s.tracked), Troubles: map[string]*Troubles{}}, time.Now()
	in := func(namespace string) *Troubles {
		if census.Troubles[namespace] == nil {
			census.Troubles[namespace] = &Troubles{Stuck: map[policy.Reason]int{}}
		}
		return census.Troubles[namespace]
	}
	for _, t := range s.tracked {
		if t.told.Stuck {
			in(t.pod.Namespace).Stuck[t.told.Reason]++
		}
		if t.told.Leftover && !t.notes.workEnded.IsZero() {
			troubles := in(t.pod.Namespace)
			troubles.Leftovers, troubles.Reserved = troubles.Leftovers+1, troubles.Reserved.Plus(t.pod.Reserved, 1)
			census.OldestLeftover = max(census.OldestLeftover, now.Sub(t.notes.workEnded))
		}
		switch {
		case t.told.Observed == policy.None:
		case t.told.Stopping:
			census.ObservedStop = max(census.ObservedStop, now.Sub(t.notes.observedSince))
		default:
			census.ObservedGC = max(census.ObservedGC, now.Sub(t.notes.observedSince))
		}
	}
	return census
}
