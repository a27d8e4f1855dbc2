package policy

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// NeedsNodes is false for a pod on which Decide would not look at the workflow's nodes, so that nobody has to read them.
func NeedsNodes(pod *argo.Pod, workflow *argo.Workflow) bool {
	// A pod that has failed may be one that Argo waits to replace.
	settled := pod.LabelledCompleted() || (workflow.Completed() && pod.Phase == corev1.PodSucceeded)
	return pod.Kind == argo.StepPod && workflow.Owns(pod) && (!pod.Terminal() || !settled)
}

// pendingNode turns a wait into a read if the pod's node has not been looked up. Until then it counts as not ended, which is safe.
func (s situation) pendingNode(d Decision) Decision {
	if s.NodeDue.IsZero() || d.OutOfScope() {
		return d
	}
	d.Stuck = false
	switch {
	case d.Action != None || (d.Delayed() && d.Hold != HoldArgoUnknown):
	case s.now.Before(s.NodeDue):
		d.Next = earliest(d.Next, s.NodeDue)
	default:
		d.Action, d.Then = ReadWorkflow, None
	}
	return d
}
