package policy

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// varied adds to a world what few tests need: teams, a pod that cannot start, and any pause.
func varied(w world, seed int) world {
	r := rand.New(rand.NewPCG(uint64(seed), 1))
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	if oneIn(2) {
		w = withRandomTeams(w, seed)
		w.Namespace.Selected = !oneIn(20)
	}
	w.Pause = Pause{Stop: oneIn(4), GC: oneIn(4), Cap: oneIn(4)}
	if w.Pod = clone(w.Pod); w.Pod.Phase == corev1.PodPending && oneIn(2) {
		w.Pod.HeldBy = &argo.Holdup{
			Stage: pick(r, argo.Queued, argo.Unplaced, argo.Preparing, argo.Pulling, argo.Creating, argo.Creating, argo.NativeStart),
			Since: w.Now.Add(-pick(r, time.Second, 3*time.Minute, time.Hour)), Stripped: oneIn(8),
		}
		w.Complaint = argo.Complaint{Read: pick(r, time.Time{}, w.Now), Lasting: oneIn(2), Code: "FailedMount"}
		w.FailUnstartableAfter = pick(r, nil, ptr.To(30*time.Second), ptr.To(10*time.Minute))
	}
	return w.underItsDemand()
}

func TestADecisionSaysWhichHoldItWas(t *testing.T) {
	reasons := map[Hold]Reason{HoldPause: Paused, HoldCap: CapReached, HoldArgoUnknown: DeletionPaused, HoldNamespaceUnknown: NamespaceUnread}
	met := map[Hold]int{}
	for seed, c := range worlds() {
		w := varied(c.world, seed)
		d := Decide(w.Facts, w.Setup, w.Now)
		met[d.Hold]++
		for hold, reason := range reasons {
			require.Equal(t, d.Reason == reason, d.Hold == hold, "seed %d: %+v", seed, d)
		}
		require.True(t, d.Hold == 0 || d.Action.writes() == d.Observed(), "seed %d: %+v", seed, d)
		require.Empty(t, d.alternatives)
	}
	for _, hold := range []Hold{HoldObserve, HoldPause, HoldCap, HoldArgoUnknown, HoldNamespaceUnknown} {
		assert.GreaterOrEqual(t, met[hold], 10, hold)
	}
}

func TestStagesAndMarksAgreeWithWhatPeopleAreTold(t *testing.T) {
	met := map[string]int{}
	for seed, c := range worlds() {
		w := varied(c.world, seed)
		d := Decide(w.Facts, w.Setup, w.Now)
		agree := func(what string, got, given bool, reasons ...Reason) {
			if got != (given && slices.Contains(reasons, d.Reason)) {
				require.FailNow(t, what, "seed %d: %+v", seed, d)
			} else if got {
				met[what]++
			}
		}
		agree("capped", d.Capped(), d.Action == Delete || d.Action == ForceDelete || d.Action == Deadline, Retention, WorkflowGone, HostLost, Unstartable)
		agree("spared", d.Spares(), d.Stopping, LeftToFinish, NotFinishing, NoShell, StopWouldFailStep, UnknownLayout, AwaitingWorkflowEnd)
		agree("hung", d.Hang(), d.Stuck, CannotStart, Unschedulable, NativeNotStarting, NativeStripped, ArtifactGCFailed, ResultOverdue)
		agree("out of scope", d.OutOfScope(), true, OtherInstance, NamespaceNotSelected)
		agree("a stranger", d.Stage == StageStranger, true, NoShell)
		agree("making way", d.Stage == StageMakingWay, true, StepRestarting)
		agree("ownerless", d.Stage == StageOwnerless, true, WorkflowGone)
		agree("leaving", d.Stage == StageLeaving, true, Terminating, TerminatingOverdue, HeldByFinalizer)
	}
	assert.Len(t, met, 8, "each came up: %v", met)
}
