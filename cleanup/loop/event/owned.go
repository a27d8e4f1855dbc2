package event

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
	"github.com/podsweep/podsweep/cleanup/text"
)

// Source is the component that podsweep's Events come from.
const Source = "podsweep"

var deeds = map[policy.Action]string{aftermath.SuspendJob: "Suspended", aftermath.ShutDownChild: "Shut down", aftermath.ResumeJob: "Resumed"}

// Deed says in the past tense what a plan does, as in "Suspended job/cruncher".
func Deed(p aftermath.Plan) string { return deeds[p.Action] + " " + aftermath.Label(p.Object.Key) }

// Done returns the Events for plans that were carried out: one on each child, and one on the parent for each action.
// Kubernetes itself leaves one on a Job.
func Done(parent *argo.Workflow, plans []aftermath.Plan) (events []*corev1.Event) {
	alike := map[policy.Action][]aftermath.Plan{}
	for _, p := range plans {
		if alike[p.Action] = append(alike[p.Action], p); p.Action == aftermath.ShutDownChild {
			events = append(events, about(p.Object, p, fmt.Sprintf("%s, which workflow %s owns. %s", Deed(p), parent.Name, p.Reason.Message())))
		}
	}
	for action, all := range alike {
		var labels []string
		for _, p := range all {
			labels = append(labels, aftermath.Label(p.Object.Key))
		}
		events = append(events, about(parent.Object(), all[0], fmt.Sprintf("%s %s. %s", deeds[action], text.Some(labels), all[0].Reason.Message())))
	}
	for _, event := range events {
		event.Type = corev1.EventTypeNormal
	}
	return events
}

// Left returns the warning on a parent whose object runs on, for the cause in the plan's Detail.
func Left(parent *argo.Workflow, p aftermath.Plan) *corev1.Event {
	message := fmt.Sprintf("%s runs on. %s See: podsweep status -n %s wf/%s", aftermath.Label(p.Object.Key), p.Reason.Message(), parent.Namespace, parent.Name)
	if p.Detail != "" {
		message += " Cause: " + p.Detail
	}
	return about(parent.Object(), p, message)
}

// about tells one version of the plan's object from the next, as a Job may be suspended again after a retry.
func about(on *owned.Object, p aftermath.Plan, message string) *corev1.Event {
	subject := string(p.Object.UID)
	if p.Action != policy.None && p.Reason != policy.ActionFailing {
		subject += p.Object.ResourceVersion
	}
	return Warning{
		Pod: kube.PodRef{Namespace: on.Namespace, Name: on.Name, UID: on.UID}, Source: corev1.EventSource{Component: Source},
		Action: string(p.Action), Reason: string(p.Reason), Subject: subject, Message: message, Cause: p.Detail,
	}.OnWorkflow()
}
