package policy

import "time"

// Some controllers delete a pod whose image has changed, and Argo then runs its step again. These rules keep the kubelet stop from such pods.

// patchWouldLosePod says why the image patch is ruled out, if it is. That holds for a recorded pod too:
// the delete would cut its upload short and take its logs, where the deadline does neither.
func (s situation) patchWouldLosePod() string {
	switch {
	case s.Pod.UnderKueue():
		return "Kueue manages the pod, and deletes one whose image has changed"
	case s.setup.Unpatchable.Has(s.Pod.WorkflowUID):
		return "a stop has already cost this workflow an attempt at a step"
	}
	return ""
}

// LostToPatch reports whether a pod that has just been deleted went with its image patched and its result not recorded.
// Argo saves a workflow before it deletes any of its pods, so a true is sure only for a workflow that was read after the delete.
func LostToPatch(facts Facts, now time.Time) bool {
	s := newSituation(facts, Setup{}, now)
	switch {
	case len(s.Pod.Patched()) == 0 || !s.managed() || s.Workflow.AwaitsPods || s.shutDown():
		return false
	case s.node().PodDeleted:
		return true
	case s.recorded() || s.nodeEnded():
		return false
	case s.Workflow.Offloaded:
		// With no node to ask, a pod that had ended may have been podGC's.
		return !s.Pod.Terminal() && !s.Pod.Daemon
	}
	// argo retry deletes pods long after their end, and takes their nodes away.
	return !s.Pod.Terminal() || now.Before(s.podEnd().Add(resultPatience))
}
