package policy

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/executor"
)

// A claim keeps Argo from signalling a container. These rules say which claims podsweep holds; turn.go says what follows for its own TERM.

const (
	// promptClaim is how soon after the status that shows the mains' end a claim still counts as ahead of Argo, which takes up to 10 s.
	promptClaim = 5 * time.Second
	// argosRound is how long Argo's workers get to reach a stopped step. It ends before the 10 s after which they would signal it again.
	argosRound = 8 * time.Second
	// A claim that fails is tried again at gaps that double between these. The stop goes on meanwhile.
	firstClaimRetry   = time.Second
	longestClaimRetry = 5 * time.Minute
)

// Claiming is what this podsweep has done about a pod's claims. Without it, some TERMs come later.
type Claiming struct {
	// Sent is when its last request for a claim ended, and Failures how many in a row have failed.
	Sent     time.Time
	Failures int
	// GaveBack is true if it has given all claims back since.
	GaveBack bool
	// Served is true once the pod has had a claim in a namespace that this podsweep serves.
	Served bool
	// Hidden is true if it was labelled completed while Pending. Argo signals no Pending pod, and reads no labelled one.
	Hidden bool
	// Uploader was found after the last claim.
	Uploader Uploader
}

// Seeing adds what these facts show, and later ones may not.
func (c Claiming) Seeing(facts Facts) Claiming {
	c.Served = c.Served || (facts.inSelectedNamespace() && slices.ContainsFunc(facts.Pod.Containers, claimed))
	c.Hidden = c.Hidden || (facts.Pod.Phase == corev1.PodPending && facts.Pod.LabelledCompleted())
	return c
}

// othersToClaim is true for a pod whose claims are those of the podsweep that serves its Argo instance or its namespace.
func (f Facts) othersToClaim(setup Setup) bool {
	neverServed := !f.inSelectedNamespace() && !f.Claiming.Served && f.Claiming.Sent.IsZero()
	return neverServed || !setup.servesInstance(f)
}

// retryAt is zero unless the last claim has failed. The bound on the shift keeps it from overflowing.
func (c Claiming) retryAt() time.Time {
	if c.Failures == 0 {
		return time.Time{}
	}
	return c.Sent.Add(min(firstClaimRetry<<min(c.Failures-1, 16), longestClaimRetry))
}

// Claims is the change that is due to a pod's claims. It is one write, and goes before the pod's Decision.
type Claims struct {
	// Take are to be claimed, As that.
	Take     []argo.Container
	As       sidecar.Claim
	GiveBack []argo.Container
	// All is true if they are given back because podsweep does not enforce.
	All bool
	// Next is when to ask again if nothing changes first, or zero.
	Next time.Time
}

// Due reports whether there is anything to write.
func (c Claims) Due() bool { return len(c.Take)+len(c.GiveBack) > 0 }

// DecideClaims is Decide for a pod's claims.
func DecideClaims(facts Facts, setup Setup, now time.Time) Claims {
	if !mayBeSignalled(facts.Pod) || !setup.Writes() {
		return Claims{}
	}
	s := newSituation(facts, setup, now)
	switch {
	case s.othersToClaim(setup):
		return Claims{}
	case !s.claims():
		// Another podsweep may enforce where this one does not. Giving back only once keeps the two from writing in turns.
		if s.setup.ownClaimsOnly || s.Claiming.GaveBack {
			return Claims{}
		}
		return AllClaims(s.Pod)
	case s.Workflow == nil:
		return Claims{}
	}

	plan := Claims{As: s.newClaim(), Take: s.containers(s.takes)}
	plan.GiveBack = s.containers(func(c argo.Container) bool {
		return claimed(c) && (s.cannotEnd(c) || (!s.wantsClaim(c) && !s.setup.ownClaimsOnly))
	})
	if retry := s.Claiming.retryAt(); now.Before(retry) {
		plan.Next = retry
	} else if due, ever := s.shutdownClaimDue(); ever && now.Before(due) {
		plan.Next = due
	}
	return plan
}

// AllClaims gives back whatever could keep Argo from ending one of the pod's containers.
func AllClaims(pod *argo.Pod) (plan Claims) {
	if mayBeSignalled(pod) {
		plan.GiveBack, plan.All = situation{Facts: Facts{Pod: pod}}.containers(claimed), true
	}
	return plan
}

// AnswersForClaims reports whether the pod may have claims that a podsweep which enforces stops must settle when it ends. A demand answers only for its own.
func AnswersForClaims(facts Facts, setup Setup) bool {
	if facts.Pod.Terminal() || facts.Pod.Terminating() {
		return false
	}
	inherited := !setup.ownClaimsOnly && !facts.othersToClaim(setup) && slices.ContainsFunc(facts.Pod.Containers, claimed)
	return inherited || !facts.Claiming.Sent.IsZero()
}

func claimed(c argo.Container) bool { return c.Claim != sidecar.Unclaimed && !c.Over() }

// mayBeSignalled is false for a pod that Argo has no more signals for.
func mayBeSignalled(pod *argo.Pod) bool {
	return pod.Kind == argo.StepPod && !pod.Terminal() && !pod.Terminating() && !pod.LabelledCompleted()
}

// claims is true while podsweep can be counted on to signal what it claims.
func (s situation) claims() bool { return s.wouldClaim() && s.stopsGoAhead() }

func (s situation) wouldClaim() bool {
	return s.setup.Claims && !s.setup.Unclaiming && s.inSelectedNamespace()
}

// takes is true for a container that is claimed as soon as stops go ahead.
func (s situation) takes(c argo.Container) bool {
	named := s.setup.Demand.Containers
	switch {
	case !s.wouldClaim() || !mayBeSignalled(s.Pod) || c.Claim != sidecar.Unclaimed || c.Over() || c.Traits.Unclaimable:
		return false
	case s.now.Before(s.Claiming.retryAt()):
		return false
	case len(named) > 0 && !slices.Contains(named, c.Name):
		return false
	case c.OwnPolicy && !s.RulesRead && c.Traits.Stop != executor.StopNever:
		return false
	}
	return s.wantsClaim(c) && !s.cannotEnd(c)
}

// wantsClaim keeps claims few and short, since a claimed container waits for podsweep if that is killed.
func (s situation) wantsClaim(c argo.Container) bool {
	switch {
	case !s.managed():
		return false
	case s.Pod.SharesProcesses:
		// The uploader keeps its claim when the sidecars have gone.
		return slices.ContainsFunc(s.Pod.Containers, s.needsClaim) || (claimed(c) && s.mainsEnded())
	}
	return s.needsClaim(c)
}

func (s situation) needsClaim(c argo.Container) bool {
	switch {
	case c.Over():
		return false
	case c.Traits.Stop == executor.StopNever:
		return true
	case s.Pod.Phase != corev1.PodRunning:
		// Argo deletes such a pod, and signals nothing in it.
		return false
	case s.shutDown() && claimed(c):
		return true
	}
	if due, ever := s.shutdownClaimDue(); ever && !s.now.Before(due) {
		return true
	}
	return c.Role != argo.Wait && (c.Role != argo.Sidecar || c.Injected()) && s.mainsEnded()
}

// shutdownClaimDue lets Argo send the first TERM, and keeps it from sending a second. Argo closes a stopped step's result
// at its next look, so a step that it skips, and that then waits out Argo's turn, would lose its exit code and its outputs.
func (s situation) shutdownClaimDue() (due time.Time, ever bool) {
	w := s.Workflow
	switch {
	case !s.shutDown():
		return time.Time{}, false
	case s.Pod.SharesProcesses || s.setup.Demand.AtOnce:
		// There is no turn to wait out.
		return time.Time{}, true
	case !s.writtenOff() && (!w.Offloaded || w.StatusWritten.Before(w.ShutdownSet)):
		// Argo has yet to act.
		return time.Time{}, false
	case !s.Pod.Uploads || len(s.running(argo.Wait)) == 0 || s.recorded():
		// A probe soon tells whether Argo has been here, or the status has, or there is no result left to lose.
		return time.Time{}, true
	}
	return s.nodeEnd().Add(min(argosRound, s.Pod.Grace)), true
}

// cannotEnd is true when Argo's signal may do what podsweep's has not.
func (s situation) cannotEnd(c argo.Container) bool {
	switch {
	case s.stillFinishing(c):
		return false
	case s.Pod.UnknownContainer != "" || slices.Contains(s.Ruled, c.Name):
		return true
	case c.Stop == nil:
		return false
	}
	why, _ := s.trigger()
	d := s.step(c, why)
	if d.Stuck && d.Stage != stageUpload {
		return true
	}
	// Where processes are shared, Argo's signal would not be TERM but the end of them all.
	onlyOursFails := c.Stop.Undeliverable != "" && !c.Stop.NoShell && !s.Pod.SharesProcesses
	return onlyOursFails && (d.Stage == stageArgosTurn || d.Stage == StageStranger || d.Stage == stageUpload) && d.Action != KubeletStop
}

// newClaim says whether a claim that is made now comes before Argo's signal. Argo can act on a shutdown within milliseconds.
func (s situation) newClaim() sidecar.Claim {
	// The uploader's exit makes an old status new. A cluster node's clock counts only for a pod that podsweep has not watched all along.
	missed := s.Seen.Sub(s.Pod.Created) > promptClaim && s.Seen.Sub(lastExit(s.mains())) > promptClaim
	if s.shutDown() || s.writtenOff() || (s.mainsEnded() && (missed || s.now.Sub(s.Pod.StatusWritten) > promptClaim)) {
		return sidecar.ClaimedLate
	}
	return sidecar.Claimed
}

// shutDown is true once argo stop or argo terminate is about this pod.
func (s situation) shutDown() bool {
	return s.managed() && !s.Workflow.Shutdown.ShouldExecute(s.Pod.ExitHandler())
}

// mainsEnded is Argo's cause to signal a pod whose step nobody has cut off.
func (s situation) mainsEnded() bool { return s.mainsExited() || len(s.failedMains()) > 0 }
