package policy

import (
	"slices"
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
)

// A second TERM cuts many a clean-up short. So where Argo's may have arrived, Argo has the first turn, and podsweep waits.
// Argo signals all of a pod's containers or, if they are claimed or the pod is labelled, none; and TERM makes the uploader exit.
// An uploader that runs on therefore shows that Argo has skipped the pod.

const (
	// An uploader that gets TERM exits within idleUploaderExits if it has nothing to save. The status says so within
	// idleUploaderShows, and within busyUploaderShows unless its upload is slow.
	idleUploaderExits = 2 * time.Second
	idleUploaderShows = 10 * time.Second
	busyUploaderShows = time.Minute
)

// Uploader is what a Probe found of the uploader of a claimed pod.
type Uploader uint8

// The findings.
const (
	UploaderUnasked Uploader = iota
	UploaderRuns
	UploaderGone
	UploaderUnreachable
)

// awaitArgo is the decision during Argo's turn.
func (s situation) awaitArgo(c argo.Container, why trigger) Plan {
	d := Plan{Reason: ArgoSignals, Stage: stageArgosTurn, Then: Term, Next: latest(s.argosTurnEnds(c, why), s.termDue(c, why))}
	if s.beginsWithKubelet(c) {
		d.Then = KubeletStop
	}
	uploader := s.running(argo.Wait)
	if !s.claims() || s.Pod.Uploads || s.mainsEnded() || len(uploader) == 0 || !claimed(uploader[0]) || s.Claiming.Sent.IsZero() || s.Claiming.Uploader != UploaderUnasked {
		return d
	}
	if due := s.Claiming.Sent.Add(idleUploaderExits); s.now.Before(due) {
		d.Next = earliest(d.Next, due)
	} else {
		d.Action = Probe
	}
	return d
}

// argosTurnEnds is when podsweep may signal a container that Argo may have signalled. It is zero for any other.
func (s situation) argosTurnEnds(c argo.Container, why trigger) time.Time {
	switch {
	case !s.setup.Claims || s.setup.Demand.AtOnce || !s.managed():
		return time.Time{}
	case c.Role == argo.Wait || c.Stop != nil:
		// An uploader takes no harm from a second TERM.
		return time.Time{}
	case c.Role == argo.Sidecar && c.Wrapped:
		// Its own argoexec signals it, whatever is claimed.
	case s.claimedInTime(c) || s.Claiming.Hidden:
		return time.Time{}
	case s.Pod.SharesProcesses && c.Command == nil:
		// Argo's signal goes to the pod's PID 1, and would have left nothing running.
		return time.Time{}
	}

	cause := s.dueSince(why.since)
	if s.mainsExited() && !s.nodeEnded() {
		cause = lastExit(s.mains())
	}
	return cause.Add(s.argosTurn())
}

// argosTurn is a grace period, unless the uploader shows that Argo has skipped the pod.
func (s situation) argosTurn() time.Duration {
	switch uploader := s.running(argo.Wait); {
	case s.mainsEnded() || len(uploader) == 0 || s.Claiming.Uploader == UploaderGone:
		return s.Pod.Grace
	case s.setup.Unclaiming && s.shutDown() && (claimed(uploader[0]) || s.Claiming.Sent.After(s.Workflow.ShutdownSet)):
		// podsweep is about to go, and Argo does not come back to a step that it has skipped.
		return 0
	case uploader[0].Stop != nil || (s.claimOf(uploader[0]) == sidecar.Unclaimed && !s.Pod.LabelledCompleted()):
		return s.Pod.Grace
	case s.Claiming.Uploader == UploaderRuns:
		return 0
	case s.Pod.Uploads:
		return min(s.Pod.Grace, busyUploaderShows)
	}
	return min(s.Pod.Grace, idleUploaderShows)
}

func (s situation) claimedInTime(c argo.Container) bool {
	switch claim := s.claimOf(c); {
	case claim == sidecar.Claimed:
		return true
	case claim == sidecar.Unclaimed || s.takes(c):
		return false
	}
	// A shutdown's claims are made together. Once the mains have had podsweep's TERM, Argo's turn is over for all.
	return s.shutDown() && slices.ContainsFunc(s.mains(), func(main argo.Container) bool { return main.Stop != nil })
}

// claimOf takes a claim that is due for made, since that write goes first.
func (s situation) claimOf(c argo.Container) sidecar.Claim {
	if s.takes(c) {
		return s.newClaim()
	}
	return c.Claim
}
