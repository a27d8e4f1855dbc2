package tell

import (
	"cmp"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const (
	// teamLabel is not "namespace", which Prometheus gives the value of podsweep's own.
	teamLabel = "workflow_namespace"
	// The namespaces beyond mostTeams share otherTeams, which is no namespace's name.
	mostTeams  = 100
	otherTeams = "(other)"
)

// value is the metrics of what leftovers cost, and of what podsweep does about them.
type value struct {
	lingered prometheus.Histogram
	stopped  *prometheus.CounterVec

	stuck, workflows, leftovers, reserved, oldest *prometheus.Desc
}

func newValue() value {
	return value{
		lingered: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "podsweep_leftover_duration_seconds", Help: "Histogram of the time from the end of a step's work until its last container exited, for pods that had containers left.",
			Buckets: []float64{1, 2, 5, 10, 30, 60, 120, 300, 900, 3600},
		}),
		stopped: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "podsweep_containers_stopped_total", Help: "Containers whose status shows that they were stopped, by the way that worked: Term, EphemeralTerm, KubeletStop or Deadline.",
		}, []string{"way"}),
		stuck:     describe("podsweep_team_stuck_pods", "Stuck pods, by their own namespace.", teamLabel, "reason"),
		workflows: describe("podsweep_stuck_workflows", "Stuck workflows, by their namespace and their cause. One that waits behind a stuck one is not counted.", teamLabel, "reason"),
		leftovers: describe("podsweep_leftover_pods", "Leftover pods: those that still run after their work and its upload.", teamLabel),
		reserved:  describe("podsweep_leftover_requests", "What leftover pods reserve: cpu in cores, memory in bytes, and gpu.", "resource"),
		oldest:    describe("podsweep_leftover_oldest_seconds", "How long ago the work of the oldest leftover pod ended."),
	}
}

func (v value) describe(out chan<- *prometheus.Desc) {
	v.lingered.Describe(out)
	v.stopped.Describe(out)
	for _, desc := range []*prometheus.Desc{v.stuck, v.workflows, v.leftovers, v.reserved, v.oldest} {
		out <- desc
	}
}

// CountStops compares two versions of a pod. The record of a TERM can come after the exit, so either may be what is new.
func (m *Metrics) CountStops(before, after *argo.Pod) {
	for i, c := range after.Containers[:min(len(before.Containers), len(after.Containers))] {
		// A deadline also gives an exit code to a container that never ran.
		was := before.Containers[i]
		if way := policy.StoppedBy(c); way != policy.None && policy.StoppedBy(was) == policy.None && was.State != argo.NotStarted {
			m.value.stopped.WithLabelValues(string(way)).Inc()
			m.deeds.count(after.Namespace, func(t *teamDeeds) { t.stopped++ })
		}
	}
}

func (v value) collect(set setGauge, c census) {
	// So that a query has an answer before there is any trouble.
	set(v.stuck, 0, "", "")
	set(v.workflows, 0, "", "")
	for namespace, troubles := range worstTeams(c.troubles) {
		for reason, n := range troubles.workflows {
			set(v.workflows, float64(n), namespace, string(reason))
		}
		for reason, n := range troubles.stuck {
			set(v.stuck, float64(n), namespace, string(reason))
		}
		if troubles.leftovers > 0 {
			set(v.leftovers, float64(troubles.leftovers), namespace)
		}
	}
	reserved := sum(slices.Collect(maps.Values(c.troubles))).reserved
	set(v.reserved, reserved.CPU, "cpu")
	set(v.reserved, reserved.MemoryBytes, "memory")
	set(v.reserved, reserved.GPU, "gpu")
	set(v.oldest, c.oldestLeftover.Seconds())
}

// worstTeams bounds the values of teamLabel.
func worstTeams(all map[string]*troubles) map[string]*troubles {
	if len(all) <= mostTeams {
		return all
	}
	size := func(name string) int {
		total := all[name].leftovers
		for _, byReason := range []map[policy.Reason]int{all[name].stuck, all[name].workflows} {
			for _, n := range byReason {
				total += n
			}
		}
		return total
	}
	worst := map[string]*troubles{}
	var rest []*troubles
	for i, name := range slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Or(size(b)-size(a), cmp.Compare(a, b)) }) {
		if i < mostTeams {
			worst[name] = all[name]
		} else {
			rest = append(rest, all[name])
		}
	}
	worst[otherTeams] = sum(rest)
	return worst
}

func sum(parts []*troubles) *troubles {
	total := newTroubles()
	for _, part := range parts {
		total.leftovers, total.reserved = total.leftovers+part.leftovers, total.reserved.Plus(&part.reserved, 1)
		for reason, n := range part.stuck {
			total.stuck[reason] += n
		}
		for reason, n := range part.workflows {
			total.workflows[reason] += n
		}
	}
	return total
}
