package status

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/loop/event"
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
	// Paused means that an action waits for podsweep resume.
	Paused Standing = "Paused"
	// Observed means that podsweep would take an action, but only observes the pod or does not serve it.
	Observed Standing = "Observed"
	// Stopping means that the pod is being stopped or deleted, and that its status has yet to show it.
	Stopping Standing = "Stopping"
	// Planned means that an action has its time.
	Planned Standing = "Planned"
	// Waiting means that the pod waits for something that may yet come, such as room, an image or the end of a doubt.
	Waiting Standing = "Waiting"
	// Idle means that the pod holds nothing up, and that only a change in the cluster can make an action due.
	Idle Standing = "Idle"
)

// Pod is what podsweep will do next with a pod, when and why. Cause, Detail and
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
	// Hold is what the action has to wait for, unless it is only observed: Paused, CapReached, DeletionPaused or NamespaceUnread.
	Hold policy.Reason `json:"hold,omitempty"`
	// Cause is the kubelet's or the scheduler's one word for what Detail says, if there is one.
	Cause  string `json:"cause,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Remedy is a way out for this pod, beyond those in Message.
	Remedy string `json:"remedy,omitempty"`
	// Offloaded is true when the workflow's nodes are in a database.
	Offloaded bool `json:"nodesOffloaded,omitempty"`
	// Warnings are what the running podsweep has reported, and no object shows.
	Warnings []string `json:"warnings,omitempty"`

	// HoldsUp is true if the workflow cannot go on, or cannot be deleted, while the pod stays as it is.
	HoldsUp bool `json:"holdsUp,omitempty"`
	// LeftoverSince is when the work ended of a pod that has not, and Reserves what it still requests.
	LeftoverSince time.Time       `json:"leftoverSince,omitzero"`
	Reserves      *argo.Resources `json:"reserves,omitempty"`

	// stuck and paused are true also where the State is the other.
	stuck, paused bool
	stage         policy.Stage
	duty          duty
}

// describe joins what Foresee has decided with the Events that podsweep has recorded about the pod.
func describe(pod *argo.Pod, d policy.Decision, burden policy.Burden, events []*corev1.Event, now time.Time) Pod {
	d = withFailure(d, events)
	s := Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Workflow: pod.Workflow, Node: pod.Host, Phase: pod.Phase,
		Action: cmp.Or(d.Action, d.Then), Containers: d.Containers, Reason: d.Reason, Cause: d.Code, Detail: d.Detail, Remedy: d.Remedy,
		HoldsUp: burden.HoldsUp, LeftoverSince: burden.Leftover.UTC(), Hold: d.Hold.Reason(), paused: d.Paused(), stage: d.Stage,
	}
	if s.Action != policy.None {
		s.At = d.Due.UTC()
	}
	if !burden.Leftover.IsZero() {
		s.Reserves = pod.Reserved
	}

	for _, e := range events {
		if policy.Reason(e.Reason) == policy.BadKillCommand {
			s.Warnings = append(s.Warnings, e.Message)
		}
	}
	slices.Sort(s.Warnings)
	s.State, s.Message, s.stuck = standing(d, burden, now), s.Reason.Message(), d.Stuck
	return s
}

// withFailure is the decision as it is told while podsweep's Events say that its action keeps failing.
func withFailure(d policy.Decision, events []*corev1.Event) policy.Decision {
	for _, e := range events {
		// An Event outlasts its fault. One from before the action fell due is about an earlier action.
		if policy.Reason(e.Reason) == policy.ActionFailing && d.Action != policy.None && d.Hold == 0 && !e.LastTimestamp.Time.Before(d.Due.Truncate(time.Second)) {
			d.Plan = d.Failing(event.CauseOf(e))
		}
	}
	return d
}

// Is reports whether the pod is in a state. A pause does not hide that a pod is stuck, nor the other way round.
func (p *Pod) Is(state Standing) bool {
	return p.State == state || (state == Stuck && p.stuck) || (state == Paused && p.paused)
}

func standing(d policy.Decision, burden policy.Burden, now time.Time) Standing {
	switch {
	case d.Paused() && (d.Action != policy.None || !d.Stuck):
		return Paused
	case d.Stuck:
		return Stuck
	case d.Delayed():
		return Waiting
	case d.Observed():
		return Observed
	case d.Action != policy.None && lasting(d.Due, now):
		return Overdue
	case d.Action != policy.None:
		return Due
	case d.Then != policy.None:
		return Planned
	case (d.Stopping && !d.Spares()) || d.Stage == policy.StageLeaving:
		return Stopping
	case d.Stopping || burden.HoldsUp:
		return Waiting
	}
	return Idle
}

// Standings returns them all, from the most pressing to the least.
func Standings() []Standing {
	return []Standing{Stuck, Overdue, Due, Paused, Observed, Stopping, Planned, Waiting, Idle}
}

// byUrgency puts what holds up a workflow before what only waits to be tidied away, however overdue that is.
func byUrgency(a, b Pod) int {
	rank := func(p *Pod) int {
		order := Standings()
		if p.stuck || p.HoldsUp {
			return slices.Index(order, p.State)
		}
		return len(order) + slices.Index(order, p.State)
	}
	return cmp.Or(rank(&a)-rank(&b), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
