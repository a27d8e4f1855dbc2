package webhook

import "github.com/prometheus/client_golang/prometheus"

// outcome is what came of one call.
type outcome string

const (
	marked    outcome = "marked"
	moved     outcome = "moved"
	observed  outcome = "observed"
	unchanged outcome = "unchanged"
	failed    outcome = "failed"
)

type metrics struct {
	reviews  *prometheus.CounterVec
	duration prometheus.Histogram
	expiry   prometheus.Gauge
}

func newMetrics() metrics {
	m := metrics{
		reviews: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "podsweep_webhook_reviews_total", Help: "Calls to the webhook. The outcome is marked, moved, observed, unchanged or failed. A pod takes three calls, and dry runs count.",
		}, []string{"outcome"}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "podsweep_webhook_review_duration_seconds", Help: "Histogram of the time that the webhook takes to answer.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 8),
		}),
		expiry: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "podsweep_webhook_certificate_expiry_timestamp_seconds", Help: "When the webhook's certificate expires.",
		}),
	}
	for _, o := range []outcome{marked, moved, observed, unchanged, failed} {
		m.reviews.WithLabelValues(string(o))
	}
	return m
}

// Describe implements prometheus.Collector.
func (w *Webhook) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(w, out) }

// Collect implements prometheus.Collector.
func (w *Webhook) Collect(out chan<- prometheus.Metric) {
	w.metrics.reviews.Collect(out)
	w.metrics.duration.Collect(out)
	w.metrics.expiry.Collect(out)
}
