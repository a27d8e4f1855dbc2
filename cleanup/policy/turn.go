package policy

import (
	"slices"
	"time"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/sidecar"
)

// A second TERM cuts many a clean-up short. So where Argo's may have arrived, Argo has the first turn, and podsweep waits.

const (
	// clockMargin covers a node's end being given in whole seconds, and by the clock of Argo's controller.
	clockMargin = 2 * time.Second
	// An uploader that gets TERM exits within these, unless its upload is slow.
	idleUploaderExits = 10 * time.Second
	busyUploaderExits = time.Minute
)

// argosTurnEnds is when podsweep may signal a container that Argo may have signalled. It is zero for any other.
func (s situation) argosTurnEnds(c argo.Container, why trigger) time.Time {
	switch {
	case !s.settings.Claims || s.settings.Stop != Enforce || s.demand().AtOnce || !s.managed():
		return time.Time{}
	case c.Role == argo.Wait || c.Stop != nil:
		// An uploader takes no harm from a second TERM.
		return time.Time{}
	case c.Role == argo.Sidecar && c.Wrapped:
		// Its own argoexec signals it, whatever is claimed.
	case s.claimedInTime(c) || s.Claiming.Hidden:
		return time.Time{}
	}

	cause := s.dueSince(why.since)
	if s.mainsExited() && !s.nodeEnded() {
		cause = lastExit(s.mains())
	}
	if why.reason == WorkflowShutDown {
		// With no node to say when Argo acted, the claim is the best guess.
		cause = latest(cause, s.Claiming.Sent)
	}
	return cause.Add(s.argosTurn())
}

// argosTurn is a grace period, unless the uploader shows that Argo has skipped the pod. Argo signals all of
// a pod's containers or, if they are claimed or the pod is labelled, none; and TERM makes the uploader exit.
func (s situation) argosTurn() time.Duration {
	switch uploader := s.running(argo.Wait); {
	case s.mainsEnded() || len(uploader) == 0:
		return s.Pod.Grace
	case s.settings.Unclaiming && s.shutDown() && (!s.Claiming.Sent.IsZero() || held(uploader[0])):
		// podsweep is about to go, and Argo does not come back to a step that it has skipped.
		return 0
	case uploader[0].Stop != nil || (s.claimOf(uploader[0]) == sidecar.Unclaimed && !s.Pod.LabelledCompleted()):
		return s.Pod.Grace
	case s.Pod.Uploads:
		return min(s.Pod.Grace, busyUploaderExits)
	}
	return min(s.Pod.Grace, idleUploaderExits)
}

func (s situation) claimedInTime(c argo.Container) bool {
	switch claim := s.claimOf(c); {
	case claim == sidecar.Claimed:
		return true
	case claim == sidecar.Unclaimed || s.takes(c):
		return false
	}
	sent := s.Claiming.Sent
	argoCameLater := s.shutDown() && s.node().Ended && !sent.IsZero() && s.nodeEnd().After(sent.Add(clockMargin))
	// A shutdown's claims are made together. Once the mains have had podsweep's TERM, Argo's turn is over for all.
	turnIsOver := s.shutDown() && slices.ContainsFunc(s.mains(), func(main argo.Container) bool { return main.Stop != nil })
	return argoCameLater || turnIsOver
}

// claimOf takes a claim that is due for made, since that write goes first.
func (s situation) claimOf(c argo.Container) sidecar.Claim {
	if s.takes(c) {
		return s.newClaim()
	}
	return c.Claim
}
