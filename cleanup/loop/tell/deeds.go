package tell

import (
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/lru"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// idleTeam is how long a namespace keeps its place among mostTeams with nothing to count. One that is made for a single run must not keep it for good.
const idleTeam = 24 * time.Hour

// deeds are the counters that say what podsweep did, and for whom.
type deeds struct {
	stopped, deleted, freed, held *prometheus.Desc
	// wasFreed holds the UIDs of the workflows that have been counted.
	wasFreed *lru.Cache

	mu    sync.Mutex
	teams map[string]*teamDeeds
}

type teamDeeds struct {
	stopped, deleted, freed float64
	heldSeconds             argo.Resources
	changed                 time.Time
	scraped                 bool
}

func newDeeds() *deeds {
	return &deeds{
		stopped: describe("podsweep_team_containers_stopped_total", "Containers whose status shows that they were stopped.", teamLabel),
		deleted: describe("podsweep_team_pods_deleted_total", "Pods deleted. A force delete only ends one that was deleted before, and does not count.", teamLabel),
		freed:   describe("podsweep_team_workflows_freed_total", "Workflows that waited for a pod which podsweep then stopped, or deleted to make way. Each counts once.", teamLabel),
		held: describe("podsweep_team_leftover_resource_seconds_total",
			"What leftover pods have reserved, times the seconds for which they did: cpu in cores, memory in bytes, and gpu.", teamLabel, "resource"),
		wasFreed: lru.New(remembered), teams: map[string]*teamDeeds{otherTeams: {}},
	}
}

func (d *deeds) count(namespace string, add func(*teamDeeds)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if d.teams[namespace] == nil && len(d.teams) > mostTeams {
		maps.DeleteFunc(d.teams, func(name string, t *teamDeeds) bool { return name != otherTeams && now.Sub(t.changed) > idleTeam })
		if len(d.teams) > mostTeams {
			namespace = otherTeams
		}
	}
	if d.teams[namespace] == nil {
		d.teams[namespace] = &teamDeeds{}
	}
	d.teams[namespace].changed = now
	add(d.teams[namespace])
}

func (d *deeds) free(pod *argo.Pod) {
	if _, counted := d.wasFreed.Get(pod.WorkflowUID); !counted {
		d.wasFreed.Add(pod.WorkflowUID, true)
		d.count(pod.Namespace, func(t *teamDeeds) { t.freed++ })
	}
}

// charge counts what a leftover has reserved since it was last charged.
func (d *deeds) charge(n *note, until time.Time) {
	if lasted := until.Sub(n.charged); n.leftover && lasted > 0 {
		d.count(n.namespace, func(t *teamDeeds) { t.heldSeconds = t.heldSeconds.Plus(n.reserved, lasted.Seconds()) })
		n.charged = until
	}
}

func (d *deeds) describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{d.stopped, d.deleted, d.freed, d.held} {
		out <- desc
	}
}

// collect shows a namespace as zero the first time. increase() would miss all that a series begins with, such as a whole backlog.
func (d *deeds) collect(out chan<- prometheus.Metric) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for namespace, t := range d.teams {
		shown := teamDeeds{}
		if t.scraped {
			shown = *t
		}
		t.scraped = true
		send := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, append([]string{namespace}, labels...)...)
		}
		send(d.stopped, shown.stopped)
		send(d.deleted, shown.deleted)
		send(d.freed, shown.freed)
		send(d.held, shown.heldSeconds.CPU, "cpu")
		send(d.held, shown.heldSeconds.MemoryBytes, "memory")
		send(d.held, shown.heldSeconds.GPU, "gpu")
	}
}
