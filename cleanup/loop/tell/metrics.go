package tell

import (
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

// Metrics have no label that a workflow's author controls, and a bound on the namespaces, so their number is bounded.
type Metrics struct {
	// Watches are for the store to set.
	Watches store.WatchMetrics

	value        value
	deeds        *deeds
	actions      *prometheus.CounterVec
	lateness     *prometheus.HistogramVec
	execFailures *prometheus.CounterVec

	active, inDoubt, pods, stuck, queued, oldest, calls, stalled, mode, paused, capUsedUp, observed *prometheus.Desc
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

type setGauge func(desc *prometheus.Desc, value float64, labels ...string)

// NewMetrics returns counters that last from one sweep to the next.
func NewMetrics() *Metrics {
	m := &Metrics{
		value: newValue(), deeds: newDeeds(),
		actions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "podsweep_actions_total", Help: "Attempts to stop, label or delete pods, and to stop or resume what a workflow owns.",
		}, []string{"action", "reason", "outcome"}),
		lateness: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "podsweep_action_lateness_seconds", Help: "Histogram of the time from when an action could first be taken until it was done. A pause, a restart or a wait for Argo does not count.",
			Buckets: []float64{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600},
		}, []string{"action"}),
		execFailures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "podsweep_exec_failures_total", Help: "Execs that failed, by how far they came and by the kind of failure.",
		}, []string{"stage", "protocol", "class"}),
		Watches: store.WatchMetrics{
			Up: prometheus.NewGaugeVec(prometheus.GaugeOpts{
				Name: "podsweep_watch_up", Help: "1 while a watch is open. An empty scope means all namespaces.",
			}, []string{"scope", "resource"}),
			Silent: prometheus.NewCounterVec(prometheus.CounterOpts{
				Name: "podsweep_silent_watches_total", Help: "Watches and lists that stayed open and passed nothing, and were replaced. Suspect a proxy.",
			}, []string{"scope", "resource"}),
		},

		active:    describe("podsweep_leader", "1 in the replica that acts or observes, and 0 in a standby."),
		inDoubt:   describe("podsweep_deletion_paused", "1 while GC deletes nothing because it cannot read Argo's settings."),
		pods:      describe("podsweep_pods", "Workflow pods in the cache."),
		stuck:     describe("podsweep_stuck_pods", "Stuck pods, which need a person.", "reason"),
		queued:    describe("podsweep_queue_depth", "Jobs that are ready or wait for a retry. The lane is exec for execs, and api for other requests.", "lane"),
		oldest:    describe("podsweep_queue_oldest_due_seconds", "How long ago the oldest unfinished job in the pool became due. A long backlog of GC enters the pool in the order of arrival.", "lane"),
		calls:     describe("podsweep_calls_in_flight", "Calls that hold a worker (working), or have given it up (slow).", "lane", "state"),
		mode:      describe("podsweep_mode", "Always 1. The label half is stop or gc, and mode is the operator's setting for it: enforce, observe or off.", "half", "mode"),
		paused:    describe("podsweep_paused", "1 while this work waits for podsweep resume: stop, gc, or cap for the deletes that have reached a cap.", "work"),
		capUsedUp: describe("podsweep_cap_reached", "1 for each namespace that has used up a cap on deletes. The cap is team for its own, and shared for the five that had the most of that.", "cap", teamLabel),
		observed:  describe("podsweep_observed_oldest_seconds", "How long the oldest work has waited because stop or gc is in observe mode.", "half"),
		stalled:   describe("podsweep_exec_path_stalled", "1 while execs to a node count as stalled. An empty node means all nodes.", "node"),
	}
	// A series that begins above 0 hides from rate() and increase() all that came before its first scrape.
	for action := range done {
		m.lateness.WithLabelValues(string(action))
	}
	for _, way := range []policy.Action{policy.Term, policy.EphemeralTerm, policy.KubeletStop, policy.Deadline} {
		m.value.stopped.WithLabelValues(string(way))
	}
	for _, stage := range stallingStages {
		for _, protocol := range []executor.Protocol{executor.Auto, executor.SPDY, executor.WebSocket} {
			m.execFailures.WithLabelValues(string(stage), string(protocol), string(executor.Retryable))
			m.execFailures.WithLabelValues(string(stage), string(protocol), string(executor.OutcomeUnknown))
		}
	}
	return m
}

// stallingStages are those at which an exec can stall or break, which an alert looks for.
var stallingStages = []executor.Stage{
	executor.StageThrottle, executor.StageCredentials, executor.StageDial, executor.StageProxy, executor.StageTLS,
	executor.StageUpgrade, executor.StageStreams, executor.StageCommand,
}

// Describe is that of a prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range []prometheus.Collector{m.actions, m.lateness, m.execFailures, m.Watches.Up, m.Watches.Silent} {
		collector.Describe(out)
	}
	for _, desc := range []*prometheus.Desc{m.active, m.inDoubt, m.pods, m.stuck, m.queued, m.oldest, m.calls, m.stalled, m.mode, m.paused, m.capUsedUp, m.observed} {
		out <- desc
	}
	m.value.describe(out)
	m.deeds.describe(out)
}

// Collect sends the counters, and the gauges of the active sweep's reporter, which may be nil.
func (m *Metrics) Collect(out chan<- prometheus.Metric, active *Reporter) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	m.actions.Collect(out)
	m.lateness.Collect(out)
	m.execFailures.Collect(out)
	m.Watches.Silent.Collect(out)
	m.value.lingered.Collect(out)
	m.value.stopped.Collect(out)

	// Last, as the census charges the leftovers.
	defer m.deeds.collect(out)

	set(m.active, oneIf(active != nil))
	if active == nil {
		return
	}
	m.Watches.Up.Collect(out)
	setup, _ := active.store.Setup()
	set(m.inDoubt, oneIf(setup.Doubt != ""))
	set(m.paused, oneIf(setup.Pause.Stop), "stop")
	set(m.paused, oneIf(setup.Pause.GC), "gc")
	set(m.paused, oneIf(setup.Pause.AnyCap()), "cap")
	collectCaps(set, m.capUsedUp, setup.Pause, active.gate.UsedUpBy())
	c := active.memory.count()
	active.workflows.countIn(&c)
	// What a team has chosen to observe is not the operator's concern.
	half := func(name string, mode settings.Mode, observedFor time.Duration) {
		set(m.mode, 1, name, string(mode))
		set(m.observed, oneIf(mode == settings.Observe)*observedFor.Seconds(), name)
	}
	half("stop", setup.Stop, c.observedStop)
	half("gc", setup.GC, c.observedGC)
	set(m.pods, float64(active.store.Len()))
	m.value.collect(set, c)
	for reason, n := range sum(slices.Collect(maps.Values(c.troubles))).stuck {
		set(m.stuck, float64(n), string(reason))
	}
	for _, node := range active.stalls.Stalled() {
		set(m.stalled, 1, node)
	}
	for _, stats := range active.jobs.Stats() {
		if stats.Lane == pool.API {
			stats.Queued += int(active.Backlog.Load())
		}
		lane := stats.Lane.String()
		set(m.queued, float64(stats.Queued), lane)
		set(m.oldest, stats.OldestDue.Seconds(), lane)
		set(m.calls, float64(stats.Working), lane, "working")
		set(m.calls, float64(stats.Slow), lane, "slow")
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
