package tell

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/event"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const (
	// These take the place of an action in an Event.
	stuck policy.Action = "Stuck"
	waits policy.Action = "Wait"
	// pausedRetry is how often an Event that a pause holds back looks whether it is over. That takes no request.
	pausedRetry = 5 * time.Second

	kubeletStopRemark = "An InvalidImageName or image pull Event on the pod is expected, and harmless."
)

// Event records an escalation on the pod.
func (r *Reporter) Event(pod *argo.Pod, d policy.Plan) {
	e := newWarning(pod, d).Event()
	r.submit(e, r.podLog(pod), func(ctx context.Context) error {
		_, err := r.client.CreateEvent(ctx, e)
		return err
	})
}

func (r *Reporter) stuckEvent(pod *argo.Pod, d policy.Plan) {
	which := subject(d)
	d.Action = policy.None
	warning := newWarning(pod, d)
	warning.Subject = which
	r.tell(pod, warning, d)
}

// tell records what is found again at each start, on the pod and on its workflow. The pod's Event shows whether the workflow has heard of it.
func (r *Reporter) tell(pod *argo.Pod, warning event.Warning, d policy.Plan) {
	e := warning.Event()
	r.submit(e, r.podLog(pod), func(ctx context.Context) error {
		created, err := r.client.CreateEvent(ctx, e)
		if created {
			r.send(r.tallies.add(pod, d))
		}
		return err
	})
}

// submit has the pool call create, whenever no pause forbids it.
func (r *Reporter) submit(e *corev1.Event, log logrus.FieldLogger, create func(context.Context) error) {
	event.Submit(r.jobs, e, func(ctx context.Context) error {
		passed, err := r.gate.Pass(ctx, gate.Events, create)
		if !passed {
			time.AfterFunc(pausedRetry, func() { r.submit(e, log, create) })
		}
		return err
	}, func(err error) {
		r.outbox.set(e, false)
		log.WithError(err).Warn("Dropped an Event")
	})
}

// numbered matches what differs between two reports of one error: an address, a time or an ID.
var numbered = regexp.MustCompile(`\S*\d\S*`)

// subject tells apart the faults of one pod that share a reason.
func subject(d policy.Plan) string {
	which := strings.Join(d.Containers, ",")
	switch {
	case d.Stage == policy.StageFailing:
		return which + "/" + string(d.Action) + "/" + numbered.ReplaceAllString(d.Detail, "")
	case d.Code != "":
		return which + "/" + d.Code
	}
	return which
}

func newWarning(pod *argo.Pod, d policy.Plan) event.Warning {
	d.Action = cmp.Or(d.Action, stuck)
	return event.Warning{
		Pod: kube.RefOfFacts(pod), Source: corev1.EventSource{Component: event.Source},
		Action: string(d.Action), Reason: string(d.Reason), Subject: strings.Join(d.Containers, ","),
		Message: Sentence(withRemark(d)), Cause: d.Detail,
	}
}

func withRemark(d policy.Plan) policy.Plan {
	if d.Action == policy.KubeletStop {
		d.Remedy = strings.TrimSpace(d.Remedy + " " + kubeletStopRemark)
	}
	return d
}

// Sentence puts a decision in one line, which starts with its action or else its reason. It may hold text from the cluster.
func Sentence(d policy.Plan) string {
	line := cmp.Or(string(d.Action), string(d.Reason))
	if len(d.Containers) > 0 {
		line += " (" + strings.Join(d.Containers, ", ") + ")"
	}
	return line + ": " + because(d)
}

func because(d policy.Plan) string {
	line := d.Reason.Message()
	if d.Remedy != "" {
		line += " " + d.Remedy
	}
	if d.Detail != "" {
		line += " Cause: " + d.Detail
	}
	return line
}
