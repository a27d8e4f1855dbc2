package tell

import (
	"context"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/event"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
)

func (r *Reporter) ownedLog(parent *argo.Workflow, p aftermath.Plan) *logrus.Entry {
	fields := logrus.Fields{"namespace": parent.Namespace, "workflow": parent.Name, "object": aftermath.Label(p.Object.Key), "uid": p.Object.UID, "reason": p.Reason}
	for key, value := range map[string]string{"action": string(p.Action), "detail": p.Detail, "step": p.Step()} {
		if value != "" {
			fields[key] = value
		}
	}
	return r.log.WithFields(fields)
}

// OwnedAttempt tells of one try at a plan for what a workflow owns.
func (r *Reporter) OwnedAttempt(ctx context.Context, parent *argo.Workflow, p aftermath.Plan, outcome Outcome, err error) {
	log := r.ownedLog(parent, p)
	if cutOff(ctx, log, err) {
		return
	}
	r.metrics.actions.WithLabelValues(string(p.Action), string(p.Reason), string(outcome)).Inc()
	switch log = log.WithField("outcome", outcome); {
	case outcome == Done:
		log.Info(event.Deed(p))
	case outcome != Failed:
		log.Info("Found the object changed or gone; deciding again")
	default:
		if logFailure(ctx, log, err); kube.Refused(err) {
			p.Reason, p.Detail = policy.ActionFailing, err.Error()
			r.send(event.Left(parent, p))
		}
	}
}

// OwnedDone leaves the Events for the plans that were carried out.
func (r *Reporter) OwnedDone(parent *argo.Workflow, plans []aftermath.Plan) {
	for _, e := range event.Done(parent, plans) {
		r.send(e)
	}
}

// JobsDenied tells a workflow that has asked for its Jobs to be stopped that podsweep may not even list them.
func (r *Reporter) JobsDenied(parent *argo.Workflow) {
	r.send(event.Warning{
		Pod: kube.PodRef{Namespace: parent.Namespace, Name: parent.Name, UID: parent.UID}, Source: corev1.EventSource{Component: event.Source},
		Action: string(aftermath.SuspendJob), Reason: string(policy.JobsDenied), Message: policy.JobsDenied.Message(),
	}.OnWorkflow())
}

// OwnedLeft tells of the plans that lead to no write. The workflow gets one Event for each reason that its team would not expect.
func (r *Reporter) OwnedLeft(parent *argo.Workflow, plans []aftermath.Plan, withEvents bool) {
	told := map[policy.Reason]bool{}
	for _, p := range plans {
		if p.Hold == policy.HoldNamespaceUnknown {
			p.Reason = p.Hold.Reason()
		}
		switch log := r.ownedLog(parent, p); {
		case p.Hold == policy.HoldObserve:
			r.metrics.actions.WithLabelValues(string(p.Action), string(p.Reason), observed).Inc()
			log.WithField("outcome", observed).Info("Would act, but only observes. " + p.Reason.Message())
		case !p.Surprising():
			log.Debug(p.Reason.Message())
		default:
			if log.Warn("Left running what a workflow owns. " + p.Reason.Message()); withEvents && !told[p.Reason] {
				r.send(event.Left(parent, p))
			}
			told[p.Reason] = true
		}
	}
}
