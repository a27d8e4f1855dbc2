package plugin

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// plan is what a step found when it began.
type plan struct {
	action  action
	targets sets.Set[types.UID]
	// skipped says, for each pod of a finished step that is left alone, which and why.
	skipped []string
}

func newPlan(a action, allowDelete bool, states []cleanup.PodState) plan {
	p := plan{action: a, targets: sets.New[types.UID]()}
	for _, state := range states {
		pod, d := state.Pod, state.Decision
		switch {
		case a == stopAction && !d.Stopping:
		case a == stopAction && (d.Reason == policy.SidecarCannotStart || d.HeldBack()):
			p.skipped = append(p.skipped, describe(state))
		// Only a delete ends a Pending pod. No other can become one, so the rest need no such right.
		case a == stopAction && pod.Phase == corev1.PodPending && !allowDelete:
			p.skipped = append(p.skipped, "pod "+pod.Name+", which is Pending and so has to be deleted: "+allowDeleteRemedy)
		case a == stopAction:
			p.targets.Insert(pod.UID)
		case pod.Terminating(), d.Reason == policy.StepWorking, d.Reason == policy.RunsToItsEnd, d.Reason == policy.UnknownLayout,
			d.Reason == policy.NodesOffloaded && !pod.Terminal():
		case kept(d), d.Reason == policy.NotRecorded && !pod.Terminal(),
			// Under such a strategy Argo labels no pod until the workflow ends, and that waits for this step.
			d.Reason == policy.NodesOffloaded && pod.GC.ByWorkflow():
			p.skipped = append(p.skipped, describe(state))
		default:
			// A pod that has exited is about to be recorded, perhaps by the very update that starts this step.
			p.targets.Insert(pod.UID)
		}
	}
	return p
}

// progress takes the targets that still exist. It goes by their status, not by what was sent.
func (p plan) progress(states []cleanup.PodState) progress {
	skipped := slices.Clone(p.skipped)
	var stuck, moving []string
	for _, state := range states {
		switch d := state.Decision; {
		// The phase lags the containers, and a delete in the next step may choose by it.
		case p.action == stopAction && state.Pod.Terminal():
		case p.action == deleteAction && kept(d), p.action == stopAction && d.HeldBack():
			skipped = append(skipped, describe(state))
		case d.Stuck:
			stuck = append(stuck, describe(state))
		default:
			moving = append(moving, describe(state))
		}
	}
	result := progress{skipped: len(skipped), remaining: len(stuck) + len(moving)}
	result.done = len(p.targets) + len(p.skipped) - result.skipped - result.remaining
	if len(skipped) > 0 {
		result.whySkipped = slices.Min(skipped)
	}
	if len(stuck) > 0 {
		result.waiting = slices.Min(stuck)
	} else if len(moving) > 0 {
		result.waiting = slices.Min(moving)
	}
	return result
}

func kept(d policy.Decision) bool { return d.Reason == policy.KeepRequested || d.Reason == policy.Kept }

func describe(state cleanup.PodState) string {
	d := state.Decision
	text := "pod " + state.Pod.Name
	if len(d.Containers) > 0 {
		text += " (" + strings.Join(d.Containers, ", ") + ")"
	}
	text += ": " + string(d.Reason) + ": " + d.Reason.Message()
	if d.Detail != "" {
		text += " Cause: " + d.Detail
	}
	return text
}
