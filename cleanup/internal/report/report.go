// Package report tells of decisions and attempts: in the log, in Events and in metrics.
package report

import (
	"strings"
	"sync/atomic"

	"github.com/sirupsen/logrus"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/internal/stall"
	"github.com/podsweep/podsweep/cleanup/internal/store"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// Reporter serves one sweep.
type Reporter struct {
	// Backlog counts the writes that wait for room in the pool.
	Backlog atomic.Int64

	client  *kube.Client
	store   *store.Store
	jobs    *kube.Jobs
	stalls  *stall.Paths
	metrics *Metrics
	log     logrus.FieldLogger
}

// New returns a reporter whose Events wait their turn in jobs.
func New(client *kube.Client, facts *store.Store, jobs *kube.Jobs, stalls *stall.Paths, metrics *Metrics, log logrus.FieldLogger) *Reporter {
	return &Reporter{client: client, store: facts, jobs: jobs, stalls: stalls, metrics: metrics, log: log}
}

// Decision tells of a pod's outlook when it differs from the last.
func (r *Reporter) Decision(v store.View) {
	d := v.Outlook()
	told := store.Told{Reason: d.Reason, Stuck: d.Stuck}
	if d.Observed {
		told.Observed = d.Action
	}
	if !r.store.Tell(v, told) {
		return
	}
	settings, _ := r.store.Settings()
	log := r.decisionLog(v.Pod, d)
	switch {
	case d.Observed && settings.Demand != nil:
		// A demand is observed only to plan it.
		log.Debug(d.Reason.Message())
	case d.Observed:
		r.metrics.actions.WithLabelValues(string(d.Action), string(d.Reason), observed).Inc()
		log.WithField("outcome", observed).Info("Would act: " + d.Reason.Message())
	case d.Stuck:
		log.Warn("Pod is stuck: " + d.Reason.Message())
		if (d.Stopping && settings.Stop == policy.Enforce) || (!d.Stopping && settings.GC == policy.Enforce) {
			d.Action = policy.None
			r.Event(v.Pod, d)
		}
	case d.Reason == policy.NoShell:
		// Its detail is the recipe that would spare the wait.
		log.Info(d.Reason.Message())
	default:
		log.Debug(d.Reason.Message())
	}
}

func (r *Reporter) podLog(pod *argo.Pod) *logrus.Entry {
	return r.log.WithFields(logrus.Fields{"namespace": pod.Namespace, "pod": pod.Name, "uid": pod.UID, "workflow": pod.Workflow})
}

func (r *Reporter) decisionLog(pod *argo.Pod, d policy.Decision) *logrus.Entry {
	fields := logrus.Fields{"reason": d.Reason}
	for key, value := range map[string]string{"action": string(d.Action), "container": strings.Join(d.Containers, ","), "detail": d.Detail, "remedy": d.Remedy} {
		if value != "" {
			fields[key] = value
		}
	}
	return r.podLog(pod).WithFields(fields)
}
