package cleanup

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/pool"
)

const (
	// eventSource is the component that podsweep's Events come from.
	eventSource = "podsweep"
	// causeMark comes before the detail in a sentence.
	causeMark = " Cause: "
)

// event records an escalation or, for a decision with no action, that the pod is stuck.
func (s *sweep) event(pod *argo.Pod, d policy.Decision) {
	warning := newWarning(pod, d)
	record := s.client.Recorder(warning, func(err error) { s.podLog(pod).WithError(err).Warn("Dropping an Event") })
	s.pool.Submit(jobKey{uid: pod.UID, subject: warning.Name()}, pool.Job{Lane: pool.API, Run: record})
}

func newWarning(pod *argo.Pod, d policy.Decision) kube.Warning {
	d.Action = cmp.Or(d.Action, "Stuck")
	return kube.Warning{
		Pod: refOf(pod), Source: corev1.EventSource{Component: eventSource},
		Action: string(d.Action), Reason: string(d.Reason), Subject: strings.Join(d.Containers, ","),
		Message: Printable(sentence(d)),
	}
}

// sentence puts a decision in one line.
func sentence(d policy.Decision) string {
	text := string(cmp.Or(d.Action, policy.Action(d.Reason)))
	if len(d.Containers) > 0 {
		text += " (" + strings.Join(d.Containers, ", ") + ")"
	}
	text += ": " + d.Reason.Message()
	if d.Detail != "" {
		text += causeMark + d.Detail
	}
	return text
}
