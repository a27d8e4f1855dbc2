package policy

import (
	"cmp"
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/executor"
)

// These rules keep podsweep from doing worse than Argo alone. Each names a case in which it holds back.

// runsOn is true for work that Argo has written off and yet lets run to its end: an exit handler,
// a step that was still at work when its workflow failed, or one that began although it had timed out as Pending.
func (s situation) runsOn() bool {
	switch {
	case !s.writtenOff() || s.Pod.Terminal() || s.mainsExited() || s.terminated():
		return false
	case s.Pod.Daemon || s.node().Succeeded:
		// A daemon has no end to run to.
		return false
	case s.Pod.ExitHandler():
		return true
	}
	return !s.cutOff() && (!s.nodeEnded() || (s.node().Ended && len(s.running(argo.Main, argo.PossibleMain)) > 0))
}

// cutOff is true when Argo itself ends the workflow's steps: it was stopped or terminated, or ran out of time.
func (s situation) cutOff() bool {
	w := s.Workflow
	return w != nil && (w.Shutdown.Enabled() || (!w.Deadline.IsZero() && !cmp.Or(w.Finished, s.now).Before(w.Deadline)))
}

// leftToFinish is true for a container that is to end by itself.
func (s situation) leftToFinish(c argo.Container) bool {
	return c.State == argo.Running && (c.Traits.Stop == executor.StopNever || s.finishesByHabit(c)) && !s.terminated() && !s.insists(c)
}

// givenTime also covers one that may yet turn out to.
func (s situation) givenTime(c argo.Container) bool {
	return s.leftToFinish(c) || (c.State == argo.Running && s.mayBeWorking(c) && c.Stop.KubeletStop.IsZero() && s.awaitStranger(c).Action == None)
}

// stopWouldFailStep is true when the kubelet stop may turn a step that worked into a failure. Argo forgives a
// sidecar's 137 or 143 only beside an uploader. Where the exit is open, that chance is taken unless a retry would follow.
func (s situation) stopWouldFailStep(c argo.Container) bool {
	spoilt := func(c argo.Container) bool { return c.Role == argo.Wait || (c.Role == argo.Main && c.ExitCode != 0) }
	switch {
	case !s.managed() || s.writtenOff() || s.Pod.LabelledCompleted() || s.terminated() || s.setup.Demand.StopWorking:
		return false
	case !s.mainsExited() || slices.ContainsFunc(s.Pod.Containers, spoilt):
		return false
	}
	ignoredTerm := c.Stop != nil && !c.Stop.Term.IsZero() && c.Stop.Undeliverable == ""
	return ignoredTerm || c.Traits.OnTerm == sidecar.ExitsNonZero || (s.Pod.Retryable && c.Traits.OnTerm != sidecar.ExitsZero)
}

// delayUnknown is true when only Argo knows podGC's delay: 3.5 fills in a variable, and writes the result nowhere.
func (s situation) delayUnknown() bool { return s.Workflow.GC.DelayOnPods && s.Pod.GC.Delay == nil }

// insists is true when a person has asked for the container to be stopped, whatever it is doing.
func (s situation) insists(c argo.Container) bool {
	return s.setup.Demand.StopWorking || slices.Contains(s.setup.Demand.Containers, c.Name)
}

func (s situation) terminated() bool {
	return s.managed() && s.Workflow.Shutdown == wfv1.ShutdownStrategyTerminate
}
