// Package tell reports decisions and attempts: in the log, in Events and in metrics.
package tell

import (
	"slices"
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
	level   logrus.Level

	memory    *memory
	tallies   *tallies
	outbox    outbox
	workflows stuckWorkflows
	// toldBad holds the names of the Events about annotations.
	toldBad *lru.Cache
}

// New returns a reporter whose Events wait their turn in jobs, and at the gate.
func New(client *kube.Client, facts *store.Store, jobs *pool.Jobs, stalls *stall.Paths, door *gate.Gate, metrics *Metrics, log logrus.FieldLogger) *Reporter {
	r := &Reporter{
		client: client, store: facts, jobs: jobs, stalls: stalls, gate: door, metrics: metrics, log: log,
		level:  log.WithFields(nil).Logger.GetLevel(),
		memory: newMemory(metrics.deeds), outbox: outbox{events: map[string]*corev1.Event{}}, toldBad: lru.New(remembered),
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
	// The fields of a line cost as much as the decision, so they are made only for one that is written.
	logAt := func(level logrus.Level, prefix string, fields logrus.Fields) {
		if level <= r.level {
			r.decisionLog(v.Pod, d).WithFields(fields).Log(level, prefix+d.Reason.Message())
		}
	}
	switch {
	case decision.Observed() && setup.NoDiagnosis:
		// A demand is observed only to plan it.
		logAt(logrus.DebugLevel, "", nil)
	case decision.Observed():
		r.metrics.actions.WithLabelValues(string(d.Action), string(d.Reason), observed).Inc()
		logAt(logrus.InfoLevel, "Would act, but only observes. ", logrus.Fields{"outcome": observed})
	case d.Stuck:
		logAt(logrus.WarnLevel, "Found a stuck pod. ", nil)
		if stops, collects := setup.Stop == settings.Enforce, setup.GC == settings.Enforce; (stops && (d.Stopping || d.Hang())) || (collects && (!d.Stopping || d.Hang())) {
			r.stuckEvent(v.Pod, d)
		}
	case d.Stage == policy.StageStranger:
		// Its detail is the recipe that would spare the wait.
		if logAt(logrus.InfoLevel, "Left a container running for now. ", nil); setup.Stop == settings.Enforce {
			d.Action = waits
			r.tell(v.Pod, newWarning(v.Pod, d), d)
		}
	default:
		logAt(logrus.DebugLevel, "", nil)
	}
}

// leftover notes whether the pod is one, and measures one that has ended. A workflow that waited for it is then freed.
func (r *Reporter) leftover(v store.View, n *note) {
	burden := policy.Weigh(v.Facts, v.Decision.Plan, time.Now())
	ended := burden.Leftover
	n.heldUp = (n.heldUp || (burden.HoldsUp && v.Decision.Stopping)) && !v.Decision.OutOfScope()
	if n.heldUp && v.Pod.Terminal() {
		if n.heldUp = false; slices.ContainsFunc(v.Pod.Containers, func(c argo.Container) bool { return policy.StoppedBy(c) != policy.None }) {
			r.metrics.deeds.free(v.Pod)
		}
	}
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

func podFields(pod *argo.Pod) logrus.Fields {
	return logrus.Fields{"namespace": pod.Namespace, "pod": pod.Name, "uid": pod.UID, "workflow": pod.Workflow}
}

func (r *Reporter) podLog(pod *argo.Pod) *logrus.Entry { return r.log.WithFields(podFields(pod)) }

func (r *Reporter) decisionLog(pod *argo.Pod, d policy.Plan) *logrus.Entry {
	fields := podFields(pod)
	fields["reason"] = d.Reason
	for key, value := range map[string]string{"action": string(d.Action), "container": strings.Join(d.Containers, ","), "detail": d.Detail, "remedy": d.Remedy} {
		if value != "" {
			fields[key] = value
		}
	}
	return r.log.WithFields(fields)
}
