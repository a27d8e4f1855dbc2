package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
)

// Argo's signal never reaches a sidecar with no shell. Some count on that and finish their work, and others hang for ever. These rules tell them apart.

// listenerWait is how long a sidecar that listens is given to show that it is no proxy.
const listenerWait = 10 * time.Minute

func (s situation) habits(c argo.Container) sidecar.Habits { return s.setup.Kinds[s.Pod.KindOf(c)] }

// unreached is true for a sidecar that no recipe names, that has had no TERM, and that nobody is in a hurry to end.
func (s situation) unreached(c argo.Container) bool {
	return c.Stranger != nil && c.Stop != nil && c.Stop.Undeliverable != "" && c.Stop.Ephemeral.IsZero() && !s.insists(c) && !s.terminated()
}

// mayBeWorking is true if Argo's TERM cannot reach it either. An exec that stalls or is refused says nothing of that.
func (s situation) mayBeWorking(c argo.Container) bool {
	// Where processes are shared, Argo's signal to one sidecar that has a shell would have ended them all.
	hasShell := func(other argo.Container) bool {
		return other.Injected() && other.Stop != nil && other.Stop.Permanent && !other.Stop.NoShell
	}
	return s.unreached(c) && s.lacksShell(c) && (!s.Pod.SharesProcesses || !slices.ContainsFunc(s.Pod.Containers, hasShell))
}

func (s situation) lacksShell(c argo.Container) bool {
	return (c.Stop != nil && c.Stop.NoShell) || s.habits(c).NoShell
}

// finishesByHabit leaves out a sidecar with a shell, since Argo would end those of its kind that do not finish.
func (s situation) finishesByHabit(c argo.Container) bool {
	return s.mayBeWorking(c) && s.habits(c).Finishes
}

// patience is how long the first of a kind is waited for. A grace period that is longer than any usual one is a team's word that its sidecars are slow.
func (s situation) patience(c argo.Container) time.Duration {
	wait := *s.setup.UnknownSidecarWait
	if c.Stranger.Listens {
		wait = min(wait, listenerWait)
	}
	if s.Pod.Grace >= listenerWait {
		return max(wait, s.Pod.Grace)
	}
	return wait
}

// outlivedSince is no earlier than the step's end by any clock.
func (s situation) outlivedSince(c argo.Container) time.Time {
	return earliest(c.Stop.Term, s.podEnd())
}

// awaitStranger ends in the kubelet stop, if it ends.
func (s situation) awaitStranger(c argo.Container) Plan {
	recipe := "the recipe {container: " + c.Name + ", stop: kubelet} ends this wait"
	if s.setup.UnknownSidecarWait == nil {
		return Plan{Reason: NoShell, Stage: StageStranger, Detail: recipe}
	}
	due := c.Stop.Term
	if !c.Stranger.Listens || !s.habits(c).Outlived(s.patience(c)) {
		due = s.outlivedSince(c).Add(s.patience(c))
	}
	if s.now.Before(due) {
		detail := fmt.Sprintf("%s may run until %s; %s", c.Name, due.UTC().Format(time.RFC3339), recipe)
		return Plan{Reason: NoShell, Stage: StageStranger, Detail: detail, Then: KubeletStop, Next: due}
	}
	return Plan{Action: KubeletStop, Reason: TermUndeliverable, Detail: c.Stop.Undeliverable, Due: due}
}

// Learn returns what a pod shows of the kinds of its sidecars, where that is news.
func Learn(facts Facts, setup Setup, now time.Time) (news sidecar.Kinds) {
	// What comes of one pod's own kill command says nothing of the kind.
	teaches := func(c argo.Container) bool { return c.Stranger != nil && c.Command == nil }
	if !slices.ContainsFunc(facts.Pod.Containers, teaches) {
		return nil
	}
	s := newSituation(facts, setup, now)
	for _, c := range s.containers(teaches) {
		seen := sidecar.Habits{NoShell: c.Stop != nil && c.Stop.NoShell}
		if s.endedWell() {
			seen.Finishes = s.finishedUnasked(c)
			if s.satOutItsWait(c) {
				seen.OutlivedSeconds = max(int(s.patience(c).Seconds()), 1)
			}
		}
		if seen == (sidecar.Habits{}) {
			continue
		}
		seen.Listens = c.Stranger.Listens
		if known := s.habits(c); known.And(seen) != known {
			if news == nil {
				news = sidecar.Kinds{}
			}
			news[s.Pod.KindOf(c)] = seen
		}
	}
	return news
}

// endedWell is true for the only steps that are learned from. After any other, a collector may wait in vain, and anyone may have signalled a proxy.
func (s situation) endedWell() bool {
	return s.Workflow != nil && s.mainsExited() && len(s.failedMains()) == 0 && !s.Pod.Terminating() && !s.cutOff()
}

// finishedUnasked waits for the pod's end: only then does the status say whether the kubelet ended it.
func (s situation) finishedUnasked(c argo.Container) bool {
	done := lastExit(s.mains())
	switch record := c.Stop; {
	case !s.Pod.Terminal() || c.State != argo.Exited || c.ExitedAt.Before(done):
		return false
	case record != nil:
		return record.Undeliverable != "" && s.lacksShell(c) && record.KubeletStop.IsZero() && record.Ephemeral.IsZero() && record.Deadline.IsZero()
	}
	// It was gone before any exec. Argo's signal is ruled out by a claim, or by there having been no time for it.
	return s.lacksShell(c) || c.Claim == sidecar.Claimed || !c.ExitedAt.After(done.Add(time.Second))
}

func (s situation) satOutItsWait(c argo.Container) bool {
	return c.State == argo.Running && c.Stranger.Listens && s.mayBeWorking(c) && !s.leftToFinish(c) && c.Stop.KubeletStop.IsZero() &&
		s.setup.UnknownSidecarWait != nil && !s.now.Before(s.outlivedSince(c).Add(s.patience(c)))
}
