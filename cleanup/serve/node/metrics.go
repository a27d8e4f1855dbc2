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
			Name: "podsweep_node_stops_total", Help: "The node agent's attempts to stop a pod's containers. The outcome is stopped, failed or dry_run.",
		}, []string{"reason", "outcome"}),
		runtimeCalls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "podsweep_node_runtime_calls_total", Help: "The node agent's calls to the container runtime, by gRPC status code.",
		}, []string{"method", "code"}),
		lateness: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "podsweep_node_stop_lateness_seconds", Help: "Histogram of the time from when the node agent was due to stop a Terminating pod until its containers had exited, the 2 s of grace included.",
			Buckets: []float64{1, 2.5, 3, 4, 5, 10, 30, 60, 300},
		}),
		overdue: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "podsweep_node_overdue_pods", Help: "Pods that the node agent has yet to stop. If it stays above 0, stops or reads of pods are failing.",
		}),
		runtimeUp: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "podsweep_node_runtime_up", Help: "1 if the node agent's last look at the container runtime succeeded.",
		}),
		watchUp: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "podsweep_node_watch_up", Help: "1 while the node agent's watch of pods is open. An empty scope means all namespaces.",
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
