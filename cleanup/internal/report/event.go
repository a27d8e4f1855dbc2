package report

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// EventSource is the component that the controller's Events come from.
const EventSource = "podsweep"

// Event records an escalation or, for a decision with no action, that the pod is stuck.
func (r *Reporter) Event(pod *argo.Pod, d policy.Decision) {
	r.client.Warn(r.jobs, newWarning(pod, d), r.podLog(pod))
}

func newWarning(pod *argo.Pod, d policy.Decision) kube.Warning {
	d.Action = cmp.Or(d.Action, "Stuck")
	return kube.Warning{
		Pod: kube.RefOfFacts(pod), Source: corev1.EventSource{Component: EventSource},
		Action: string(d.Action), Reason: string(d.Reason), Subject: strings.Join(d.Containers, ","),
		Message: Sentence(d), Cause: d.Detail,
	}
}

// Sentence puts a decision in one line, which starts with its action or else its reason. It may hold text from the cluster.
func Sentence(d policy.Decision) string {
	line := cmp.Or(string(d.Action), string(d.Reason))
	if len(d.Containers) > 0 {
		line += " (" + strings.Join(d.Containers, ", ") + ")"
	}
	line += ": " + d.Reason.Message()
	if d.Remedy != "" {
		line += " " + d.Remedy
	}
	if d.Detail != "" {
		line += " Cause: " + d.Detail
	}
	return line
}
