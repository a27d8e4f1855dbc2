package policy

import (
	"slices"
	"strings"
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// Demand is a request about pods that the caller has chosen, whichever Argo instance they belong to.
type Demand struct {
	// StopWorking makes a stop due even in a step that is still working.
	StopWorking bool
	// Containers confines a stop to those named, and lifts the order among them.
	Containers []string
	// AtOnce is for a person, who does not wait to see whether Argo has signalled.
	AtOnce bool
	// Delete replaces podGC: a pod is deleted as soon as it is recorded.
	Delete bool
}

// Covers returns the pod's containers that are named, or all if none is.
func (d Demand) Covers(pod *argo.Pod) []argo.Container {
	return slices.DeleteFunc(slices.Clone(pod.Containers), func(c argo.Container) bool {
		return len(d.Containers) > 0 && !slices.Contains(d.Containers, c.Name)
	})
}

// Met is true when none of those containers runs, or has yet to.
func (d Demand) Met(pod *argo.Pod) bool {
	return !slices.ContainsFunc(d.Covers(pod), func(c argo.Container) bool {
		willStart := c.State == argo.NotStarted || (c.MayRestart && c.ExitCode != 0)
		return c.State == argo.Running || (willStart && !pod.Terminal())
	})
}

// Unstoppable says why no demand may stop the pod, if so. The answer completes "pod NAME".
func Unstoppable(pod *argo.Pod) string {
	mainAtWork := slices.ContainsFunc(pod.Containers, func(c argo.Container) bool { return c.Role == argo.Main && c.State != argo.Exited })
	switch {
	case pod.Kind == argo.Foreign:
		return "was not made by Argo's controller: podsweep delete works on any pod"
	case pod.Kind == argo.AgentPod:
		return "is an agent, which restarts when it is stopped: use podsweep delete"
	case pod.Kind == argo.ArtifactGCPod && mainAtWork:
		return "is still deleting artifacts, which Argo would not try again: use podsweep delete if it hangs"
	}
	return ""
}

// StillWorking says what the stop that the setup demands would cut short, if anything. The answer completes "pod NAME".
func StillWorking(facts Facts, setup Setup, now time.Time) string {
	pod, demand := facts.Pod, setup.Demand
	if pod.Terminating() || demand.Met(pod) {
		return ""
	}
	// Asked about the whole pod, Decide says whether a stop is due of its own accord.
	setup = setup.ForDemand(Demand{})
	s, d := newSituation(facts, setup, now), Decide(facts, setup, now)
	whole := len(demand.Containers) == 0
	saving := slices.ContainsFunc(pod.Containers, func(c argo.Container) bool { return c.Role == argo.Wait && c.State == argo.Running })
	needed := slices.ContainsFunc(demand.Covers(pod), func(c argo.Container) bool { return c.Role != argo.Main && c.State == argo.Running })
	switch {
	case d.Stage == stageUnknownLayout:
		return "runs an Argo container that this podsweep does not know"
	case !d.Stopping && s.atWork() && s.Workflow.Offloaded && !s.runsOn() && !s.awaitsStart():
		return "is still working, as far as podsweep can tell: its workflow's nodes are offloaded"
	case !d.Stopping && facts.OwnWorkflow() == nil:
		return "has no workflow to say that its step has ended"
	case !d.Stopping:
		return "is still working"
	case whole && d.Stage == stageFinishing:
		return "has a container that is left to finish by itself (" + strings.Join(d.Containers, ", ") + ")"
	case whole && d.Stage == StageStranger:
		return "has a sidecar with no shell that may still be at work (" + strings.Join(d.Containers, ", ") + ")"
	case !whole && saving && needed:
		// Naming containers lifts the order that protects the uploader, and the proxy that it uploads through.
		return "is still saving its outputs"
	}
	return ""
}

// Choice is what a demand that covers many pods, as a plugin step's does, makes of one of them.
type Choice int

// The choices.
const (
	// Ignore is for a pod whose step is at work, or that needs nothing.
	Ignore Choice = iota
	// Skip is for the pod of a finished step that has to be left alone. Its decision says why.
	Skip
	// SkipForNow is Skip for a pod that is about to be recorded. One that was taken before is worth waiting for.
	SkipForNow
	// Take is for a pod that the demand can see through.
	Take
)

// Choose says whether the stop or delete that the setup demands is to take on a pod.
func Choose(facts Facts, setup Setup, now time.Time) Choice {
	s := newSituation(facts, setup, now)
	d := s.decide().Plan
	if s.setup.Demand.Delete {
		return s.chooseDelete(d)
	}
	switch {
	case !d.Stopping:
		return Ignore
	case d.Spares() || d.Stage == stageBlocked:
		return Skip
	}
	return Take
}

func (s situation) chooseDelete(d Plan) Choice {
	switch {
	case s.Pod.Terminating(), s.atWork() && (!d.Stuck || s.Pod.HeldBy != nil):
		return Ignore
	case d.Stage == stageStaying:
		return Skip
	case !s.managed() || s.deletable() || d.Stuck:
		return Take
	case !s.Pod.Terminal() && s.Workflow.Offloaded && !s.recorded():
		return Skip
	case !s.Pod.Terminal():
		return SkipForNow
	case s.Workflow.Offloaded && s.Pod.GC.ByWorkflow():
		// Under such a strategy Argo labels no pod until the workflow ends, and that waits for the step that asks.
		return Skip
	}
	// A pod that has exited is about to be recorded, perhaps by the very update that starts that step.
	return Take
}
