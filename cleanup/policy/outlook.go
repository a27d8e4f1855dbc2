package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// Foresee is Decide for whoever only tells of a decision. It takes the workflow and the Namespace as read just now, gives every action
// a time, and shows one that is planned with the hold that it will meet. A hold leaves the action in place. Then is set only if it has a time.
func Foresee(facts Facts, setup Setup, now time.Time) Decision {
	s := justRead(facts, setup, now)
	d := s.pendingNode(s.decide())
	d.meanwhile = nil
	if d.Action.writes() {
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
	d.Hold = s.hold(planned).Hold
	return d
}

func justRead(facts Facts, setup Setup, now time.Time) situation {
	facts.WorkflowRead, facts.NamespaceRead = latest(now, facts.Seen).Add(time.Nanosecond), now
	return newSituation(facts, setup, now)
}

// OnResume returns the write that goes ahead at once if the pause becomes after, and that does not go ahead now.
func OnResume(facts Facts, setup Setup, after Pause, now time.Time) (_ Plan, due bool) {
	before := justRead(facts, setup, now)
	s := before
	s.setup.Pause = after
	d := s.firstWrite()
	return d, d.Action != None && d.Action != before.firstWrite().Action
}

// firstWrite is the one that no hold delays, if any. It looks past the removal of Argo's finalizer, which only clears the way for a delete.
func (s situation) firstWrite() Plan {
	d := s.whileHeld(s.decide())
	if !d.Action.writes() || d.Hold != 0 {
		return Plan{}
	}
	if d.Action == RemoveFinalizer {
		s.Pod = clone(s.Pod)
		s.Pod.Finalizers = nil
		if next := s.firstWrite(); next.Action == Delete || next.Action == ForceDelete {
			return next
		}
	}
	return d.Plan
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
