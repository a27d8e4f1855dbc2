package why

import (
	"fmt"
	"math"
	"slices"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

// mostAhead bounds the search for a workflow that is in line before a waiter.
const mostAhead = 100

// ownerless is for a lock that no known workflow holds. For a moment between two holders, every lock looks like that.
func (s *situation) ownerless(link Link, wait lockWait, unseen string) *vertex {
	var last []string
	for _, holder := range s.LastHolders[wait.Lock] {
		last = append(last, holder.String())
	}
	if link.Detail = wait.message; len(last) > 0 {
		link.Detail = "when it last asked, the lock was held by workflow " + text.Some(last)
	}
	if unseen != "" {
		link.Reason, link.Says = policy.OutOfSight, link.Says+", whose holder is "+unseen
		return s.add(link)
	}

	// A holder out of sight would show in the waiter's own list once Argo has looked at that again.
	period, hidden := doubt, !wait.WasFree && !s.world.Sees("")
	if hidden {
		period = longSilence
	}
	// Argo tries a lock only for a step that its workflow's parallelism lets start, and for a workflow that its own does.
	mayBeThrottled := !s.idle(s.Workflow) || (wait.who == whole && !wait.WasFree && s.index.throttled[s.Instance])
	link.Reason = policy.LockQueue
	ahead, certain := s.ahead(wait.Lock)
	switch {
	case ahead != nil && certain:
		link.Says += ", and another is before it in line"
		return s.add(link, s.workflow(ahead).whole)
	case ahead != nil:
		link.Says += ", and workflow " + ahead.Name + " may be before it in line"
		return s.add(link)
	case mayBeThrottled || !s.lasted(wait.since, patience) || !s.world.Lasted(string(s.UID)+string(wait.Lock), period):
		link.Says += ", which Argo has yet to hand on"
		return s.add(link)
	}

	link.State, link.Reason, link.Says = Stuck, policy.HolderGone, link.Says+", whose holder has ended or is gone"
	if hidden {
		link.Detail += ". Not every namespace is in sight, and a workflow in another could hold it"
	}
	if wait.WasFree && s.Priority < math.MaxInt32 {
		link.Remedy = "The lock is free, and a workflow that has ended may still be first in line for it. This puts the workflow before that one:"
		link.Command = fmt.Sprintf(`kubectl patch workflow -n %s %s --type=merge -p '{"spec":{"priority":%d}}'`, s.Namespace, s.Name, s.Priority+1)
	}
	return s.add(link)
}

// ahead returns a workflow that is before this one in line for the lock, and cannot take it. It is certain if all of that workflow holds up the line.
func (s *situation) ahead(lock argo.Lock) (_ *argo.Workflow, certain bool) {
	for _, named := range []argo.Lock{lock, argo.AnyLock} {
		for i, w := range s.index.lines[keyOf(named, s.Workflow)] {
			if inLine(w, s.Workflow) >= 0 {
				break
			}
			if blocks, wholly := s.blocks(w, lock); blocks || i == mostAhead {
				return w, wholly && named == lock
			}
		}
	}
	return nil, false
}

// blocks is true for a workflow that waits for the lock along with another, or that Argo does not ask for it: one that is suspended, or at its parallelism.
func (g *graph) blocks(w *argo.Workflow, lock argo.Lock) (blocks, wholly bool) {
	together := slices.Contains(w.Course.Together, lock) || slices.Contains(w.Course.Together, argo.AnyLock)
	if wait, waits := wholeWait(w); waits {
		return together && wait.Lock != lock, together && wait.Lock != lock
	}
	frontier := g.world.Frontier(w)
	locks := awaited(frontier)
	switch {
	case frontier == nil, together && slices.ContainsFunc(locks, func(other argo.Lock) bool { return other != lock }):
		return true, false
	case !slices.Contains(locks, lock):
		return false, false
	case !w.Course.Suspended.IsZero():
		return true, true
	}
	return !g.idle(w), false
}
