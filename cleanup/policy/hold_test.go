package policy

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/settings"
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
	if oneIn(4) {
		w.Pause.Teams = sets.New(w.Pod.Namespace)
	}
	if w.Pod = clone(w.Pod); w.Pod.Phase == corev1.PodPending && oneIn(2) {
		w.Pod.HeldBy = &argo.Holdup{
			Stage: pick(r, argo.Queued, argo.Unplaced, argo.Preparing, argo.Pulling, argo.Creating, argo.Creating, argo.NativeStart),
			Since: w.Now.Add(-pick(r, time.Second, 3*time.Minute, time.Hour)), Stripped: oneIn(8),
		}
		w.Complaint = argo.Complaint{Read: pick(r, time.Time{}, w.Now), Lasting: oneIn(2), Code: "FailedMount"}
		w.FailUnstartableAfter = pick(r, nil, ptr.To(30*time.Second), ptr.To(10*time.Minute))
		if oneIn(2) {
			w.Pod.DeleteBy, w.Pod.Containers = time.Time{}, []argo.Container{{Name: "main", Role: argo.Main, State: argo.NotStarted}}
		}
	}
	return w.underItsDemand()
}

// unheld takes away every hold that the operator or a fault can bring about.
func unheld(w world) world {
	w.Pause, w.Doubt, w.NamespaceDenied = Pause{}, "", false
	if w.Stop == settings.Observe && w.GC == settings.Observe {
		w.Stop, w.GC = settings.Enforce, settings.Enforce
	}
	return w
}

// gist is what people are told of a plan: its action, its reason and its time.
type gist struct {
	action Action
	reason Reason
	detail string
	due    time.Time
}

func gistOf(d Decision) gist { return gist{cmp.Or(d.Then, d.Action), d.Reason, d.Detail, d.Due} }

func TestAHoldChangesNoPlansActionReasonOrTime(t *testing.T) {
	met := map[Hold]map[Action]int{}
	for seed, c := range worlds() {
		w := varied(c.world, seed)
		free := unheld(w)
		s, without := justRead(w.Facts, w.Setup, w.Now), justRead(free.Facts, free.Setup, w.Now)
		held, want := s.decide(), without.decide()
		switch {
		case (held.Stopping || want.Stopping) && s.Workflow != nil && s.labelWouldHide() != without.labelWouldHide():
			// That is the one rule that knows of holds.
			continue
		case held.Stopping && held.Stuck && s.setup.GC == settings.Observe:
			// A stuck stop is told ahead of a delete that would end it, and that will never be made.
			continue
		case w.Stop != free.Stop && (without.setup.Stop != settings.Enforce || without.setup.GC != settings.Enforce):
			// A team has one half observed, and the other half's work then comes first.
			continue
		}
		require.Equal(t, gistOf(want), gistOf(held), "seed %d: under %d", seed, held.Hold)

		told, toldFree := Foresee(w.Facts, w.Setup, w.Now), Foresee(free.Facts, free.Setup, w.Now)
		// What needs the kubelet's word says so, but only once podsweep may ask for it.
		if !want.Action.writes() || !without.trustsPendingStatus(want.Plan) {
			require.Equal(t, gistOf(toldFree), gistOf(told), "seed %d: status under %d", seed, told.Hold)
		}
		if met[held.Hold] == nil {
			met[held.Hold] = map[Action]int{}
		}
		met[held.Hold][held.Action]++
	}
	for hold, actions := range map[Hold][]Action{
		HoldObserve: writes, HoldPause: writes, HoldCap: {Delete, ForceDelete, Deadline},
		HoldArgoUnknown: {Delete, ForceDelete}, HoldNamespaceUnknown: {Delete, ForceDelete, Deadline},
	} {
		for _, action := range actions {
			assert.Positive(t, met[hold][action], "%s under hold %d", action, hold)
		}
	}
}

func TestAPlanThatIsDelayedIsNotCarriedOut(t *testing.T) {
	var waits, meanwhile int
	for seed, c := range worlds() {
		w := varied(c.world, seed)
		plan, d := newSituation(w.Facts, w.Setup, w.Now).decide(), Decide(w.Facts, w.Setup, w.Now)
		require.Empty(t, d.meanwhile)
		if plan.Hold == HoldNamespaceUnknown && w.GC != settings.Observe && w.Stop != settings.Observe && !w.TeamSettings {
			require.True(t, d.Action != None || !d.Next.IsZero(), "seed %d: the Namespace is asked for again", seed)
		}
		switch {
		case !plan.Delayed():
		case d.Delayed():
			waits++
			require.False(t, d.Action.writes(), "seed %d: %+v", seed, d)
			require.Equal(t, gistOf(plan), gistOf(d), "seed %d", seed)
		case isWrite(d):
			meanwhile++
			require.True(t, d.Action == Label || (d.Action == Delete && !d.Capped()), "seed %d: %+v in place of %+v", seed, d, plan)
		}
	}
	assert.Greater(t, min(waits, meanwhile), 5)
}

func TestANamespacesCapHoldsOnlyWhatItsTeamHasAskedFor(t *testing.T) {
	met := map[bool]int{}
	for seed, c := range worlds() {
		w := unheld(varied(c.world, seed))
		free := Foresee(w.Facts, w.Setup, w.Now)
		if !free.Capped() || free.Hold != 0 {
			continue
		}
		met[free.ByTeam]++
		w.Pause.Teams = sets.New("another")
		require.Zero(t, Foresee(w.Facts, w.Setup, w.Now).Hold, "seed %d", seed)
		w.Pause.Teams = sets.New(w.Pod.Namespace)
		require.Equal(t, free.ByTeam, Foresee(w.Facts, w.Setup, w.Now).Hold == HoldCap, "seed %d", seed)
		w.Pause = Pause{Cap: true}
		require.Equal(t, HoldCap, Foresee(w.Facts, w.Setup, w.Now).Hold, "seed %d: the shared cap holds all", seed)
	}
	assert.Greater(t, min(met[true], met[false]), 10)
}

func TestThePreviewOfAResumeHasEachDeleteThatFollowsIt(t *testing.T) {
	var listed, behindTheFinalizer int
	for seed, c := range worlds() {
		w := varied(c.world, seed)
		w.Pause.Stop, w.Pause.GC = true, true
		preview, due := OnResume(w.Facts, w.Setup, Pause{}, w.Now)
		w.Pause, w.WorkflowRead, w.NamespaceRead = Pause{}, w.Now.Add(time.Nanosecond), w.Now
		d := Decide(w.Facts, w.Setup, w.Now)
		if isWrite(d) && d.Action == RemoveFinalizer {
			w.Pod.Finalizers = nil
			if d = Decide(w.Facts, w.Setup, w.Now); d.Action == Delete {
				behindTheFinalizer++
			}
		}
		deletes := d.Hold == 0 && (d.Action == Delete || (d.Action.IsRead() && d.Then == Delete) || (d.Action == Label && preview.Action == Delete))
		require.Equal(t, deletes, due && preview.Action == Delete, "seed %d: %+v after %+v", seed, d, preview)
		if deletes {
			listed++
		}
	}
	assert.Greater(t, min(listed, behindTheFinalizer), 10)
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
