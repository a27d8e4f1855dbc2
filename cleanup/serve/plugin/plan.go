package plugin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// sighting is a pod, and what the policy makes of it under a step's demand.
type sighting struct {
	pod      *argo.Pod
	decision policy.Plan
	choice   policy.Choice
}

// plan is what a step found when it began.
type plan struct {
	action  action
	targets sets.Set[types.UID]
	// skipped says, for each pod of a finished step that is left alone, which and why.
	skipped []string
}

func newPlan(a action, allowDelete bool, sightings []sighting) plan {
	p := plan{action: a, targets: sets.New[types.UID]()}
	for _, s := range sightings {
		switch s.choice {
		case policy.Ignore:
		case policy.Skip, policy.SkipForNow:
			p.skipped = append(p.skipped, s.describe())
		case policy.Take:
			// Only a delete ends a Pending pod. No other can become one, so the rest need no such right.
			if a == stopAction && s.pod.Phase == corev1.PodPending && !allowDelete {
				p.skipped = append(p.skipped, "pod "+s.pod.Name+", which is Pending and so has to be deleted: "+allowDeleteRemedy)
			} else {
				p.targets.Insert(s.pod.UID)
			}
		}
	}
	return p
}

// progress takes the targets that still exist. It goes by their status, not by what was sent.
func (p plan) progress(sightings []sighting) progress {
	skipped := slices.Clone(p.skipped)
	var stuck, moving []string
	for _, s := range sightings {
		switch {
		// The phase lags the containers, and a delete in the next step may choose by it.
		case p.action == stopAction && s.pod.Terminal():
		// A target whose uploader has started since is waited for.
		case s.choice == policy.Skip:
			skipped = append(skipped, s.describe())
		case s.decision.Stuck:
			stuck = append(stuck, s.describe())
		default:
			moving = append(moving, s.describe())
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

func (s sighting) describe() string {
	// With no action, the sentence starts with the reason's code.
	d := s.decision
	d.Action = policy.None
	return "pod " + s.pod.Name + ": " + tell.Sentence(d)
}
