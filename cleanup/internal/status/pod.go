package status

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// overdueAfter is far longer than a running podsweep takes to act, unless it has a backlog.
const overdueAfter = 30 * time.Second

// Standing says how much attention a pod needs.
type Standing string

// The standings, from the most pressing to the least.
const (
	// Stuck means that a person has to step in.
	Stuck Standing = "Stuck"
	// Overdue means that an action has long been due, and no podsweep has taken it.
	Overdue Standing = "Overdue"
	// Due means that an action is to be taken now.
	Due Standing = "Due"
	// Planned means that an action has its time.
	Planned Standing = "Planned"
	// Idle means that only a change in the cluster can make an action due.
	Idle Standing = "Idle"
)

// Pod is what podsweep will do next with a pod, when and why. Detail and
// Warnings may hold text from the cluster.
type Pod struct {
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	UID       types.UID       `json:"uid"`
	Workflow  string          `json:"workflow,omitempty"`
	Node      string          `json:"node,omitempty"`
	Phase     corev1.PodPhase `json:"phase"`

	State      Standing      `json:"state"`
	Action     policy.Action `json:"action,omitempty"`
	Containers []string      `json:"containers,omitempty"`
	// At is when the action falls or fell due, if an object says so.
	At      time.Time     `json:"at,omitzero"`
	Reason  policy.Reason `json:"reason"`
	Message string        `json:"message"`
	Detail  string        `json:"detail,omitempty"`
	// Remedy is a way out for this pod, beyond those in Message.
	Remedy string `json:"remedy,omitempty"`
	// Offloaded is true when the workflow's nodes are in a database.
	Offloaded bool `json:"nodesOffloaded,omitempty"`
	// Warnings are what the running podsweep has reported, and no object shows.
	Warnings []string `json:"warnings,omitempty"`
}

// describe joins a decision with the Events that podsweep has recorded about the pod.
func describe(pod *argo.Pod, d policy.Decision, events []*corev1.Event, now time.Time) Pod {
	if d.Action.IsRead() {
		d.Action = d.Then
	}
	s := Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Workflow: pod.Workflow, Node: pod.Host, Phase: pod.Phase,
		State: Idle, Containers: d.Containers, Reason: d.Reason, Detail: d.Detail, Remedy: d.Remedy,
	}
	switch {
	case d.Action != policy.None:
		s.State, s.Action, s.At = Due, d.Action, d.Due
		if !d.Due.IsZero() && now.Sub(d.Due) > overdueAfter {
			s.State = Overdue
		}
	case d.Then != policy.None:
		s.State, s.Action, s.At = Planned, d.Then, d.Next
	}

	for _, event := range events {
		switch policy.Reason(event.Reason) {
		case policy.BadKillCommand:
			s.Warnings = append(s.Warnings, event.Message)
		case policy.ActionFailing:
			// An Event outlasts its fault. One from before the action fell due is about an earlier action.
			if d.Action != policy.None && !event.LastTimestamp.Time.Before(d.Due.Truncate(time.Second)) {
				s.Reason, s.Detail, d.Stuck = policy.ActionFailing, kube.CauseOf(event), true
			}
		}
	}
	slices.Sort(s.Warnings)
	if d.Stuck {
		s.State = Stuck
	}
	s.At, s.Message = s.At.UTC(), s.Reason.Message()
	return s
}

func byUrgency(a, b Pod) int {
	order := []Standing{Stuck, Overdue, Due, Planned, Idle}
	return cmp.Or(
		cmp.Compare(slices.Index(order, a.State), slices.Index(order, b.State)),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}
