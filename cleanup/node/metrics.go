package node

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	stops, runtimeCalls *prometheus.CounterVec
	lateness            prometheus.Histogram
	overdue, runtimeUp  prometheus.Gauge
	watchUp             *prometheus.GaugeVec
}

func newMetrics() *metrics {
	return &metrics{
		stops: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "podsweep_node_stops_total", Help: "Attempts to stop a pod's containers.",
		}, []string{"reason", "outcome"}),
		runtimeCalls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "podsweep_node_runtime_calls_total", Help: "Calls to the container runtime, by gRPC status code.",
		}, []string{"method", "code"}),
		lateness: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "podsweep_node_stop_lateness_seconds", Help: "Time from when a Terminating pod's stop fell due until it was confirmed.",
			Buckets: []float64{1, 2.5, 3, 4, 5, 10, 30, 60, 300},
		}),
		overdue: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "podsweep_node_overdue_pods", Help: "Pods that seemed due for a stop at the last look at the runtime.",
		}),
		runtimeUp: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "podsweep_node_runtime_up", Help: "1 if the last look at the container runtime succeeded.",
		}),
		watchUp: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "podsweep_node_watch_up", Help: "1 while the watch of pods is open. An empty scope means all namespaces.",
		}, []string{"scope"}),
	}
}

func (m *metrics) all() []prometheus.Collector {
	return []prometheus.Collector{m.stops, m.runtimeCalls, m.lateness, m.overdue, m.runtimeUp, m.watchUp}
}

// Describe implements prometheus.Collector.
func (a *Agent) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range a.metrics.all() {
		collector.Describe(out)
	}
}

// Collect implements prometheus.Collector.
func (a *Agent) Collect(out chan<- prometheus.Metric) {
	for _, collector := range a.metrics.all() {
		collector.Collect(out)
	}
}
