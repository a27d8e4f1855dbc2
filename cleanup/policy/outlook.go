package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// Foresee is Decide for whoever only tells of a decision. It takes the workflow and the Namespace as read just now, gives every action
// a time, and shows one that is planned as observed or paused if it will be. Then is set only if it has a time, or is paused.
func Foresee(facts Facts, setup Setup, now time.Time) Decision {
	facts.WorkflowRead, facts.NamespaceRead = latest(now, facts.Seen).Add(time.Nanosecond), now
	s := newSituation(facts, setup, now)
	d := s.pendingNode(s.decide())
	switch {
	case d.delayed():
		return d
	case d.Action.writes():
		due := s.couldActSince(d.Plan)
		if d = s.evidenced(d); d.Action != None {
			d.Due = due
		}
		if d.Action.IsRead() {
			d.Action = None
		}
		return d
	}

	if d.Action = None; !d.Due.After(now) {
		d.Due = d.Next
	}
	planned := d.Plan
	// The Namespace may be readable by then.
	planned.Action, s.NamespaceDenied = d.Then, false
	switch then := s.hold(planned); {
	case then.Paused() && !d.Stuck:
		return then
	case then.Observed():
		d.Hold = HoldObserve
	}
	return d
}

// couldActSince adds what an action had to wait for besides its own time.
func (s situation) couldActSince(d Plan) time.Time {
	switch {
	case s.Pod.Terminating():
		return latest(d.Due, earliest(s.Pod.DeleteBy, s.Pod.StatusWritten))
	case s.Workflow == nil:
		return d.Due
	case d.Due.IsZero() && s.nodeEnded():
		return s.nodeEnd()
	case d.Due.IsZero():
		return s.Workflow.StatusWritten
	case d.Stage == stageStaying && s.workflowCompleted() && s.Workflow.GC.ByWorkflow():
		return latest(d.Due, s.workflowEnd())
	}
	return d.Due
}

// Burden is what a pod costs while it is there.
type Burden struct {
	// Leftover is when the pod's work ended, if it still has containers or room. The upload counts as work. Otherwise it is zero.
	Leftover time.Time
	// HoldsUp is true if the workflow cannot go on, or cannot be deleted, while the pod stays as it is. A step at work holds up nothing.
	HoldsUp bool
}

// Weigh returns the burden of a pod on which d was decided. No mode changes it: a leftover is one whether or not podsweep may stop it.
func Weigh(facts Facts, d Plan, now time.Time) Burden {
	if d.OutOfScope() || facts.Workflow == nil || facts.Pod.Kind == argo.Foreign {
		return Burden{}
	}
	if pod := facts.Pod; pod.Terminal() && pod.LabelledCompleted() && pod.Kind == argo.StepPod {
		return Burden{}
	}
	s := newSituation(facts, Setup{}, now)
	b := Burden{Leftover: s.leftoverSince(d.Stuck)}
	switch {
	case s.Workflow == nil:
	case !b.Leftover.IsZero() || (d.Stopping && !s.Pod.Terminal()):
		b.HoldsUp = s.Pod.Kind == argo.ArtifactGCPod || (s.managed() && !s.recorded())
	default:
		b.HoldsUp = s.awaitsStart() || s.awaitsResult() || s.replaced() || s.artifactGCFailed() ||
			(s.Pod.Terminating() && s.managed() && (!s.recorded() || s.Workflow.AwaitsPods))
	}
	return b
}

func (s situation) leftoverSince(stuck bool) time.Time {
	if s.Workflow == nil || s.Pod.Terminal() {
		return time.Time{}
	}
	if s.Pod.Kind == argo.AgentPod {
		return s.Workflow.Finished
	}
	why, due := s.trigger()
	_, blocked := s.blockedSidecar()
	working := func(c argo.Container) bool {
		return (c.Role == argo.Wait && c.State == argo.Running) || s.leftToFinish(c)
	}
	switch {
	case !due && !blocked:
	case !slices.ContainsFunc(s.Pod.Containers, func(c argo.Container) bool { return c.State != argo.Exited }):
		// The kubelet writes the last exit a moment before the phase.
	case !s.mainsExited() && s.nodeEnded():
		return s.nodeEnd()
	case !s.mainsExited():
		return cmp.Or(why.since, s.Workflow.StatusWritten)
	case stuck || (!slices.ContainsFunc(s.Pod.Containers, working) && s.Pod.UnknownContainer == ""):
		return lastExit(s.containers(func(c argo.Container) bool { return c.Role != argo.Sidecar || c.Stop == nil }))
	}
	return time.Time{}
}
