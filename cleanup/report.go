package cleanup

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// outcome is how one attempt at an action ended.
type outcome string

const (
	done          outcome = "done"
	observed      outcome = "observed"
	gone          outcome = "gone"
	conflict      outcome = "conflict"
	failed        outcome = "failed"
	undeliverable outcome = "undeliverable"
	refused       outcome = "refused"
)

func outcomeOf(found bool, err error) outcome {
	switch {
	case apierrors.IsConflict(err):
		return conflict
	case err != nil:
		return failed
	case !found:
		return gone
	}
	return done
}

// report is as much of a decision as has to differ for it to be worth another line.
type report struct {
	reason   policy.Reason
	observed policy.Action
	stuck    bool
}

// report tells of a decision when it differs from the pod's last.
func (s *sweep) report(v view, d policy.Decision, failure error) {
	d = withFailure(d, failure)
	r := report{reason: d.Reason, stuck: d.Stuck}
	if d.Observed {
		r.observed = d.Action
	}
	s.cache.note(v.Pod.UID, func(n *notes) { n.reported, n.failure = r, failure })
	if r == v.reported {
		return
	}
	log := s.decisionLog(v.Pod, d)
	switch {
	case d.Observed && s.config.Policy.Demand != nil:
		// A demand is observed only to plan it.
		log.Debug(d.Reason.Message())
	case d.Observed:
		s.metrics.actions.WithLabelValues(string(d.Action), string(d.Reason), string(observed)).Inc()
		log.WithField("outcome", observed).Info("Would act: " + d.Reason.Message())
	case d.Stuck:
		log.Warn("Pod is stuck: " + d.Reason.Message())
		if mode := s.config.Policy; (d.Stopping && mode.Stop == policy.Enforce) || (!d.Stopping && mode.GC == policy.Enforce) {
			d.Action = policy.None
			s.event(v.Pod, d)
		}
	case d.Reason == policy.NoShell:
		// Its detail is the recipe that would spare the wait.
		log.Info(d.Reason.Message())
	default:
		log.Debug(d.Reason.Message())
	}
}

// finish tells of one attempt, and returns its error for the pool.
func (w work) finish(ctx context.Context, pod *argo.Pod, d policy.Decision, result outcome, err error) error {
	if err != nil && ctx.Err() != nil {
		return err
	}
	w.metrics.actions.WithLabelValues(string(d.Action), string(d.Reason), string(result)).Inc()
	log := w.decisionLog(pod, d).WithField("outcome", result)
	switch result {
	case done:
		w.metrics.lateness.WithLabelValues(string(d.Action)).Observe(max(time.Since(w.due), 0).Seconds())
		log.Info(d.Reason.Message())
		if d.Action == policy.KubeletStop || d.Action == policy.Deadline || d.Action == policy.ForceDelete {
			w.event(pod, d)
		}
	case gone:
		log.Debug("The pod is already gone")
	case undeliverable, refused:
		log.WithFields(execFields(err)).WithError(err).Warn("Giving up on this step")
	default:
		w.logFailure(ctx, log, err)
	}
	return err
}

func (s *sweep) logFailure(ctx context.Context, log *logrus.Entry, err error) {
	switch {
	case err == nil || ctx.Err() != nil:
	case apierrors.IsConflict(err):
		log.WithError(err).Debug("The pod has changed; deciding again")
	default:
		log.WithFields(execFields(err)).WithError(err).Warn("Attempt failed; retrying with backoff")
	}
}

func (s *sweep) podLog(pod *argo.Pod) *logrus.Entry {
	return s.log.WithFields(logrus.Fields{"namespace": pod.Namespace, "pod": pod.Name, "uid": pod.UID, "workflow": pod.Workflow})
}

func (s *sweep) decisionLog(pod *argo.Pod, d policy.Decision) *logrus.Entry {
	fields := logrus.Fields{"reason": d.Reason}
	for key, value := range map[string]string{"action": string(d.Action), "container": strings.Join(d.Containers, ","), "detail": d.Detail} {
		if value != "" {
			fields[key] = value
		}
	}
	return s.podLog(pod).WithFields(fields)
}

// Printable escapes whatever in text could move a terminal's cursor, start a new
// line or reorder what is shown. Use it on all text that comes from the cluster.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range strings.ToValidUTF8(text, "\uFFFD") {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
