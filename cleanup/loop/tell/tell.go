// Package tell reports decisions and attempts: in the log, in Events and in metrics.
package tell

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/stall"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// Reporter serves one sweep.
type Reporter struct {
	// Backlog counts the writes that wait for room in the pool.
	Backlog atomic.Int64

	client  *kube.Client
	store   *store.Store
	jobs    *pool.Jobs
	stalls  *stall.Paths
	gate    *gate.Gate
	metrics *Metrics
	log     logrus.FieldLogger

	memory  *memory
	tallies *tallies
	outbox  outbox
	// toldBad holds the names of the Events about annotations.
	toldBad *lru.Cache
}

// New returns a reporter whose Events wait their turn in jobs, and at the gate.
func New(client *kube.Client, facts *store.Store, jobs *pool.Jobs, stalls *stall.Paths, door *gate.Gate, metrics *Metrics, log logrus.FieldLogger) *Reporter {
	r := &Reporter{
		client: client, store: facts, jobs: jobs, stalls: stalls, gate: door, metrics: metrics, log: log,
		memory: newMemory(), outbox: outbox{events: map[string]*corev1.Event{}}, toldBad: lru.New(remembered),
	}
	r.tallies = newTallies(r.send)
	return r
}

// Decision tells of a pod's outlook when it differs from the last. Only one goroutine calls it, and Forget.
func (r *Reporter) Decision(v store.View) {
	setup, _ := r.store.Setup()
	r.badAnnotations(v, setup)
	decision, noted := v.Outlook(), r.memory.recall(v.Pod.UID)
	r.leftover(v, &noted)
	noted.failedByStop = noted.failedByStop || r.failedByStop(v, setup)
	if !r.memory.keep(v.Pod, decision, noted) {
		return
	}

	d := decision.Told()
	log := r.decisionLog(v.Pod, d)
	switch {
	case decision.Observed() && setup.NoDiagnosis:
		// A demand is observed only to plan it.
		log.Debug(d.Reason.Message())
	case decision.Observed():
		r.metrics.actions.WithLabelValues(string(d.Action), string(d.Reason), observed).Inc()
		log.WithField("outcome", observed).Info("Would act, but only observes. " + d.Reason.Message())
	case d.Stuck:
		log.Warn("Found a stuck pod. " + d.Reason.Message())
		if stops, collects := setup.Stop == settings.Enforce, setup.GC == settings.Enforce; (stops && (d.Stopping || d.Hang())) || (collects && (!d.Stopping || d.Hang())) {
			r.stuckEvent(v.Pod, d)
		}
	case d.Stage == policy.StageStranger:
		// Its detail is the recipe that would spare the wait.
		if log.Info("Left a container running for now. " + d.Reason.Message()); setup.Stop == settings.Enforce {
			d.Action = waits
			r.tell(v.Pod, newWarning(v.Pod, d), d)
		}
	default:
		log.Debug(d.Reason.Message())
	}
}

// leftover notes whether the pod is one, and measures one that has ended.
func (r *Reporter) leftover(v store.View, n *note) {
	ended := policy.Weigh(v.Facts, v.Decision.Plan, time.Now()).Leftover
	switch n.leftover = !ended.IsZero(); {
	case v.Pod.Kind != argo.StepPod && v.Pod.Terminal():
	case n.workEnded.IsZero():
		n.workEnded = ended
	case v.Pod.Terminal():
		r.metrics.value.lingered.Observe(max(v.Pod.LastExit.Sub(n.workEnded), 0).Seconds())
		n.workEnded = time.Time{}
	}
}

// failedByStop tells of a step that podsweep's own signal has failed.
func (r *Reporter) failedByStop(v store.View, setup policy.Setup) bool {
	if setup.Stop != settings.Enforce || v.Decision.OutOfScope() {
		return false
	}
	d, failed := policy.FailedByStop(v.Facts, setup, time.Now())
	if failed {
		r.decisionLog(v.Pod, d).Warn("A sidecar that was stopped has failed its step")
		r.tell(v.Pod, newWarning(v.Pod, d), d)
	}
	return failed
}

// LostToPatch tells of a pod that was deleted with its image patched and its result not recorded.
func (r *Reporter) LostToPatch(pod *argo.Pod) {
	d := policy.Plan{Action: policy.KubeletStop, Reason: policy.PatchedPodDeleted, Containers: pod.Patched(), Stopping: true}
	r.decisionLog(pod, d).Warn("Stopped patching the images of a workflow's pods. " + d.Reason.Message())
	r.tell(pod, newWarning(pod, d), d)
}

func (r *Reporter) podLog(pod *argo.Pod) *logrus.Entry {
	return r.log.WithFields(logrus.Fields{"namespace": pod.Namespace, "pod": pod.Name, "uid": pod.UID, "workflow": pod.Workflow})
}

func (r *Reporter) decisionLog(pod *argo.Pod, d policy.Plan) *logrus.Entry {
	fields := logrus.Fields{"reason": d.Reason}
	for key, value := range map[string]string{"action": string(d.Action), "container": strings.Join(d.Containers, ","), "detail": d.Detail, "remedy": d.Remedy} {
		if value != "" {
			fields[key] = value
		}
	}
	return r.podLog(pod).WithFields(fields)
}
