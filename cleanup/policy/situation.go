package policy

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// situation is the vocabulary that the rules are written in. Its Workflow is the pod's own, or nil.
type situation struct {
	Facts
	setup Setup
	now   time.Time
}

func newSituation(facts Facts, setup Setup, now time.Time) situation {
	facts.Workflow = facts.OwnWorkflow()
	facts.Pod = facts.Pod.Resolved(facts.Workflow)
	return situation{Facts: facts.believed(now), setup: setup, now: now}.withTeamModes()
}

// orphaned is true after a delete of the workflow with --cascade=orphan.
func (s situation) orphaned() bool { return s.Pod.Kind == argo.StepPod && s.Pod.WorkflowUID == "" }

// managed is true for a step pod whose workflow is there to be asked.
func (s situation) managed() bool {
	return s.Pod.Kind == argo.StepPod && s.Workflow != nil && !s.orphaned()
}

func (s situation) node() argo.Node {
	if !s.managed() {
		return argo.Node{}
	}
	return s.Workflow.Nodes[s.Pod.NodeID]
}

func (s situation) workflowCompleted() bool { return s.Workflow != nil && s.Workflow.Completed() }

// nodeEnded takes the label for the node when that is in a database: Argo sets it only after a node has ended.
func (s situation) nodeEnded() bool {
	return s.node().Ended || (s.managed() && s.Workflow.Offloaded && s.Pod.LabelledCompleted())
}

// writtenOff is true when the pod's work can no longer change its workflow.
func (s situation) writtenOff() bool { return s.nodeEnded() || (s.managed() && s.workflowCompleted()) }

// ended is true when nobody has any more use for the pod's work.
func (s situation) ended() bool { return s.writtenOff() && !s.runsOn() }

// pending leaves out a pod whose containers have all run. The kubelet keeps the last phase until it has
// torn the pod down, so a quick step says Pending for some seconds after its end.
func (s situation) pending() bool {
	return s.Pod.Phase == corev1.PodPending && slices.ContainsFunc(s.Pod.Containers, func(c argo.Container) bool { return c.State == argo.NotStarted })
}

// atWork is true while the pod's step has yet to end.
func (s situation) atWork() bool {
	return s.managed() && !s.ended() && !s.Pod.Terminal() && !s.Pod.Terminating()
}

// replaced is true for a pod that failed before its work began, and that Argo makes again once it is gone.
func (s situation) replaced() bool {
	return s.managed() && s.Pod.Terminal() && slices.Contains(s.Workflow.Restarting, s.Pod.UID)
}

func (s situation) recorded() bool {
	return s.node().Saved || s.Pod.LabelledCompleted() || s.workflowCompleted() || s.replaced()
}

// deletable asks more than recorded does: a daemon counts as saved while the uploader is
// still saving its logs, and Argo runs a step again whose pod vanishes too soon.
func (s situation) deletable() bool {
	if s.Pod.Kind == argo.AgentPod {
		return s.workflowCompleted()
	}
	return s.recorded() && (s.Pod.Terminal() || (s.ended() && len(s.running(argo.Wait)) == 0 && s.Pod.UnknownContainer == ""))
}

// selected is true when the workflow's podGC is about this pod.
func (s situation) selected() bool {
	return s.Workflow.GC.Selector == nil || s.Workflow.GC.Selector.Matches(s.Pod.Labels)
}

func (s situation) containers(match func(argo.Container) bool) []argo.Container {
	var found []argo.Container
	for _, c := range s.Pod.Containers {
		if match(c) {
			found = append(found, c)
		}
	}
	return found
}

func (s situation) running(roles ...argo.Role) []argo.Container {
	return s.containers(func(c argo.Container) bool { return c.State == argo.Running && slices.Contains(roles, c.Role) })
}

func (s situation) mains() []argo.Container {
	return s.containers(func(c argo.Container) bool { return c.Role == argo.Main || c.Role == argo.PossibleMain })
}

func (s situation) mainsExited() bool {
	mains := s.mains()
	return len(mains) > 0 && !slices.ContainsFunc(mains, func(c argo.Container) bool { return c.State != argo.Exited })
}

func (s situation) failedMains() []argo.Container {
	return s.containers(func(c argo.Container) bool { return c.Role == argo.Main && c.ExitCode != 0 })
}

func lastExit(containers []argo.Container) time.Time {
	var last time.Time
	for _, c := range containers {
		last = latest(last, c.ExitedAt)
	}
	return last
}
