package tell

import (
	"context"
	"errors"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/executor"
)

// Outcome is how one attempt at an action ended.
type Outcome string

// The outcomes.
const (
	Done          Outcome = "done"
	Gone          Outcome = "gone"
	Conflict      Outcome = "conflict"
	Failed        Outcome = "failed"
	Undeliverable Outcome = "undeliverable"
	Refused       Outcome = "refused"
)

// These take an outcome's place for an action that was not attempted, and for one whose answer was not waited for.
const (
	observed = "observed"
	unknown  = "unknown"
)

// done says that an action was taken. Each has "pod" where an Event puts the pods.
var done = map[policy.Action]string{
	policy.Claim:           "Claimed a container of pod",
	policy.Unclaim:         "Gave Argo back a container of pod",
	policy.EphemeralTerm:   "Added an ephemeral container that sends TERM to pod",
	policy.Term:            "Sent TERM to a container of pod",
	policy.KubeletStop:     "Asked the kubelet to stop a container of pod",
	policy.Deadline:        "Set a deadline on pod",
	policy.Label:           "Labelled pod as completed",
	policy.RemoveFinalizer: "Removed Argo's finalizer from pod",
	policy.Delete:          "Deleted pod",
	policy.ForceDelete:     "Force-deleted pod",
}

var refused = map[policy.Action]string{
	policy.KubeletStop:   "Could not ask the kubelet to stop a container: admission refused the image patch",
	policy.EphemeralTerm: "Could not add an ephemeral container that sends TERM",
}

// escalates is true for the steps of a stop that Argo does not have.
func escalates(action policy.Action) bool {
	return action == policy.EphemeralTerm || action == policy.KubeletStop || action == policy.Deadline
}

// OutcomeOf is the outcome of a write.
func OutcomeOf(found bool, err error) Outcome {
	switch {
	case apierrors.IsConflict(err):
		return Conflict
	case err != nil:
		return Failed
	case !found:
		return Gone
	}
	return Done
}

// Attempt is one try at a decision's action.
type Attempt struct {
	Pod  *argo.Pod
	Plan policy.Plan
	// Due is when the work fell due.
	Due     time.Time
	Outcome Outcome
	Err     error
}

// cutOff tells of a write that a pause, a shutdown or the loss of the Lease has cut short, unless it never left.
func cutOff(ctx context.Context, log *logrus.Entry, err error) bool {
	if err == nil || ctx.Err() == nil {
		return false
	}
	if !errors.Is(err, kube.ErrNotSent) {
		log.WithField("outcome", unknown).WithError(err).Warn("Gave up waiting for the answer to a write, which may have taken effect")
	}
	return true
}

// Attempt tells of one.
func (r *Reporter) Attempt(ctx context.Context, a Attempt) {
	log := r.decisionLog(a.Pod, a.Plan)
	if cutOff(ctx, log, a.Err) {
		return
	}
	d := a.Plan
	r.metrics.actions.WithLabelValues(string(d.Action), string(d.Reason), string(a.Outcome)).Inc()
	log = log.WithField("outcome", a.Outcome)
	switch a.Outcome {
	case Done:
		r.metrics.lateness.WithLabelValues(string(d.Action)).Observe(max(time.Since(a.Due), 0).Seconds())
		log.Info(done[d.Action])
		if escalates(d.Action) || d.Action == policy.ForceDelete {
			r.Event(a.Pod, d)
		}
		if d.Action == policy.Delete && !a.Pod.Terminating() {
			r.metrics.deeds.count(a.Pod.Namespace, func(t *teamDeeds) { t.deleted++ })
		}
		if d.Action == policy.Delete && d.Stage == policy.StageMakingWay {
			r.metrics.deeds.free(a.Pod)
		}
		r.record(ctx, a)
	case Gone:
		log.Info("Found the pod already gone")
	case Undeliverable:
		// A container with no shell is routine. An exec that stalls or breaks needs a look.
		level, failure := logrus.WarnLevel, new(executor.Error)
		if errors.As(a.Err, &failure) && failure.Class == executor.Permanent {
			level = logrus.InfoLevel
		}
		log.WithFields(execFields(a.Err)).WithError(a.Err).Log(level, "Could not send TERM by exec")
	case Refused:
		log.WithError(a.Err).Warn(refused[d.Action])
	case Conflict:
		log.Info("Found the pod changed; deciding again")
	case Failed:
		logFailure(ctx, log, a.Err)
	}
}

// Recorded tells of the write that notes on a pod how an attempt has ended. That attempt has a line of its own.
func (r *Reporter) Recorded(ctx context.Context, pod *argo.Pod, d policy.Plan, err error) {
	switch log := r.decisionLog(pod, d); {
	case cutOff(ctx, log, err):
	case err != nil:
		logFailure(ctx, log, err)
	default:
		log.Debug("Wrote the stop record")
	}
}

// Request tells of the error, if any, of a request that only serves an action, such as a read.
func (r *Reporter) Request(ctx context.Context, pod *argo.Pod, action policy.Action, err error) {
	if err != nil {
		logFailure(ctx, r.podLog(pod).WithField("action", action), err)
	}
}

// WorkflowRead does the same for the live read of a workflow.
func (r *Reporter) WorkflowRead(ctx context.Context, name types.NamespacedName, err error) {
	if err != nil && !errors.Is(err, store.ErrOvertaken) {
		logFailure(ctx, r.log.WithFields(logrus.Fields{"workflow": name.String(), "action": policy.ReadWorkflow}), err)
	}
}

// GaveBack tells of the claims that were given back at the end.
func (r *Reporter) GaveBack(pods int, err error) {
	switch log := r.log.WithField("pods", pods); {
	case err != nil:
		log.WithError(err).WithField("remedy", "start podsweep again, or run podsweep unclaim").Warn("Could not give all claims back to Argo")
	case pods > 0:
		log.Info("Gave the claims back to Argo")
	}
}

// ExecFailed counts an exec that failed.
func (r *Reporter) ExecFailed(failure *executor.Error) {
	r.metrics.execFailures.WithLabelValues(string(failure.Stage), string(failure.Protocol), string(failure.Class)).Inc()
}

func logFailure(ctx context.Context, log *logrus.Entry, err error) {
	switch {
	case ctx.Err() != nil:
	case apierrors.IsConflict(err):
		log.WithError(err).Debug("Found the pod changed; deciding again")
	default:
		log.WithFields(execFields(err)).WithError(err).Warn("Attempt failed; retrying with backoff")
	}
}

// execFields names where an exec failed, if err is such a failure.
func execFields(err error) logrus.Fields {
	var failure *executor.Error
	if !errors.As(err, &failure) {
		return nil
	}
	return logrus.Fields{"stage": failure.Stage, "protocol": failure.Protocol, "node": failure.Node, "class": failure.Class}
}
