package policy

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// terminatingSlack is how long past its deadline a Terminating pod is reported.
	terminatingSlack = time.Minute
	// lostFor is how long a read that found the host lost may be acted on.
	lostFor = 10 * time.Second
	// hostRecheck is how often a host that was Ready is read again.
	hostRecheck = time.Minute
)

// terminating decides on a pod that has been deleted and is still there.
func (s situation) terminating() Plan {
	pod := s.Pod
	release, safe := Plan{Action: RemoveFinalizer, Reason: ResultRecorded}, s.recorded()
	// A workflow that is only waiting for this pod to go will never record it.
	if s.Workflow == nil || (s.Workflow.AwaitsPods && pod.Released && !safe) {
		release.Reason, release.Stage, safe = WorkflowGone, StageOwnerless, true
	}

	limit := pod.DeleteBy.Add(terminatingSlack)
	switch {
	case s.wouldFailItsHook() && s.now.Before(limit):
		return Plan{Action: Label, Reason: NodeEnded, Next: limit}
	case pod.HasStatusFinalizer() && safe:
		return release
	case pod.Released && pod.HasStatusFinalizer():
		return s.overdue(limit, NotRecorded, HeldForResult)
	case pod.Released:
		d := s.overdue(limit, Terminating, HeldByFinalizer).in(StageLeaving)
		d.Detail = strings.Join(pod.Finalizers, ", ")
		return d
	}

	d := s.overdue(limit, Terminating, TerminatingOverdue).in(StageLeaving)
	d.Detail = "on node " + pod.Host
	if s.setup.ForceDeleteLostAfter == nil || !safe || s.kept() {
		return d
	}
	return s.forceIfLost(d).orMeanwhile(d)
}

// forceIfLost adds to the plan of a Terminating pod that may be forced.
func (s situation) forceIfLost(d Plan) Plan {
	due, age := s.Pod.DeleteBy.Add(*s.setup.ForceDeleteLostAfter), s.now.Sub(s.HostRead)
	switch {
	case s.now.Before(due):
		d.Next = earliest(d.Next, due)
	case s.HostLost && age < lostFor:
		return s.confirmed(Plan{Action: ForceDelete, Reason: HostLost, Detail: d.Detail, Due: due, capped: true}, latest(due, s.Seen))
	case !s.HostLost && age < hostRecheck:
		d.Next = earliest(d.Next, s.HostRead.Add(hostRecheck))
	default:
		d.Action = ReadHost
	}
	return d
}

// wouldFailItsHook is true for a Pending pod that Argo still reads. After a shutdown, each
// read fails the node anew, and with it the exit hook that has begun since.
func (s situation) wouldFailItsHook() bool {
	return s.Pod.Phase == corev1.PodPending && s.nodeEnded() && s.deletable() && !s.workflowCompleted() && !s.Pod.LabelledCompleted()
}
