package policy

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/settings"
)

func after(d time.Duration) team.Period { return team.Period{Given: true, After: d} }

var retainedForEver = team.Period{Given: true, Off: true}

func onNamespace(asked team.Settings) gcChange {
	return func(s *situation) { s.Namespace = &team.Namespace{Selected: true, Team: &asked} }
}
func onWorkflow(asked team.Settings) gcChange { return func(s *situation) { s.Workflow.Team = &asked } }
func onPod(asked team.Settings) gcChange      { return func(s *situation) { s.Pod.Team = &asked } }
func capped(s *situation)                     { s.setup.Pause.Cap = true }
func withTeams(s *situation)                  { s.setup.TeamSettings = true }
func retainFailedNoTime(s *situation)         { s.setup.RetainFailed = ptr.To[time.Duration](0) }

func retained(due time.Time, detail string) Plan {
	d := gcDelete(Retention, due)
	d.Detail = "a retention period of " + detail
	return d
}

func TestTheNearestSettingWins(t *testing.T) {
	failed := func(changes ...gcChange) []gcChange {
		return append(gcGiven(withTeams, gcWorkflowFailed, gcLabelled, retainFailedNoTime), changes...)
	}
	day, minute := team.Settings{RetainFailed: after(24 * time.Hour)}, team.Settings{RetainFailed: after(time.Minute)}
	atOnce := retained(gcFinished, "0s, set by the operator")
	observed := gcDecide(failed(onNamespace(team.Settings{GC: "off"}), onWorkflow(team.Settings{GC: "observe"}))...)
	assert.Equal(t, atOnce, told(observed))
	assert.True(t, observed.Observed(), "a mode")
	gcRun(t, []gcCase{
		{"the operator's, with none", failed(), atOnce},
		{"the Namespace's", failed(onNamespace(day)), gcLater(retained(gcFinished.Add(24*time.Hour), "1d, set by the Namespace"))},
		{"the Workflow's", failed(onNamespace(day), onWorkflow(minute)), retained(gcFinished.Add(time.Minute), "1m, set by the Workflow")},
		{"that of a pod that itself succeeded", failed(onWorkflow(minute), onPod(day)), gcLater(retained(gcFinished.Add(24*time.Hour), "1d, set by the pod"))},
		{"off", failed(onNamespace(team.Settings{RetainFailed: retainedForEver})), Plan{Reason: Kept}},
		{"not that for the other outcome", failed(onWorkflow(team.Settings{RetainSucceeded: retainedForEver})), atOnce},
		{"none when they are turned off", failed(onNamespace(day), onPod(team.Settings{GC: "off"}), func(s *situation) { s.setup.TeamSettings = false }), atOnce},
		{"but keep", failed(onNamespace(team.Settings{Keep: true}), func(s *situation) { s.setup.TeamSettings = false }), Plan{Reason: KeepRequested}},
		{"none in a namespace that is not selected", failed(func(s *situation) { s.Namespace = &team.Namespace{} }), Plan{Reason: NamespaceNotSelected}},
	})
}

func TestAPodsOwnPeriodCountsFromItsOwnEnd(t *testing.T) {
	soon := onPod(team.Settings{RetainSucceeded: after(time.Minute)})
	early := retained(gcExit.Add(time.Minute), "1m, set by the pod")
	exited := func(sidecar int32) gcChange {
		return func(s *situation) {
			s.Pod.Containers = []argo.Container{{Role: argo.Main, State: argo.Exited}, {Role: argo.Sidecar, State: argo.Exited, ExitCode: sidecar}}
		}
	}
	gcRun(t, []gcCase{
		{"while its workflow runs", gcGiven(withTeams, soon), early},
		{"and no sooner", gcGiven(withTeams, soon, gcLabelled, gcAt(early.Due.Add(-time.Second))), gcLater(early)},
		{"ahead of a podGC that waits for the workflow", gcGiven(withTeams, soon, gcOnWorkflowSuccess), early},
		{"but it does not put podGC off", gcGiven(withTeams, gcOnPodCompletion, onPod(team.Settings{RetainSucceeded: after(24 * time.Hour)})), gcWantAfterPod},
		{"with a sidecar that was killed", gcGiven(withTeams, soon, gcFailed, exited(137)), early},
		{"not with one that failed", gcGiven(withTeams, soon, gcFailed, exited(1)), gcWantLabel},
		{"not before its result is recorded", gcGiven(withTeams, soon, gcUnrecorded, gcAt(early.Due)), Plan{Reason: NotRecorded, Next: gcExit.Add(resultPatience)}},
		{"under the cap, it is labelled meanwhile", gcGiven(withTeams, soon, capped), gcWantLabel},
		{"and podGC still has its time", gcGiven(withTeams, soon, capped, gcOnWorkflowCompletion, gcWorkflowFailed, gcAt(gcFinished)), gcLater(gcWantAfterWorkflow)},
		{"not if it is kept", gcGiven(withTeams, soon, gcLabelled, onNamespace(team.Settings{Keep: true})), Plan{Reason: KeepRequested}},
	})
}

// withRandomTeams puts annotations on a world's Namespace, Workflow and pod.
func withRandomTeams(w world, seed int) world {
	r := rand.New(rand.NewPCG(uint64(seed), 0))
	draw := func() *team.Settings {
		mode := func() string { return pick(r, "", "", "", "observe", "off") }
		period := func() team.Period {
			return pick(r, team.Period{}, team.Period{}, retainedForEver, after(0), after(24*time.Hour))
		}
		return pick(r, nil, &team.Settings{Stop: mode(), GC: mode(), RetainSucceeded: period(), RetainFailed: period()})
	}
	w.TeamSettings, w.Namespace, w.Pod, w.Workflow = true, &team.Namespace{Selected: true, Team: draw()}, clone(w.Pod), clone(w.Workflow)
	if w.Pod.Team = draw(); w.Workflow != nil {
		w.Workflow.Team = draw()
	}
	return w.underItsDemand()
}

func isWrite(d Decision) bool { return slices.Contains(writes, d.Action) && !d.Observed() }

func TestATeamNeverStrengthensAMode(t *testing.T) {
	var written, softened int
	for seed, c := range worlds() {
		w := withRandomTeams(c.world, seed)
		d := Decide(w.Facts, w.Setup, w.Now)
		require.True(t, d.Next.IsZero() || d.Next.After(w.Now), "seed %d spins", seed)
		mode, asked := w.GC, func(s *team.Settings) string { return s.GC }
		if d.Stopping {
			mode, asked = w.Stop, func(s *team.Settings) string { return s.Stop }
		}
		require.False(t, mode == settings.Off && slices.Contains(writes, d.Action), "seed %d: %+v", seed, d)
		if !isWrite(d) {
			if isWrite(c.Decision) {
				softened++
			}
			continue
		}
		written++
		require.Equal(t, settings.Enforce, mode, "seed %d: %+v", seed, d)
		for _, s := range []*team.Settings{w.Namespace.Team, ptr.Deref(w.own(), argo.Workflow{}).Team, w.Pod.Team} {
			require.True(t, s == nil || asked(s) == "" || w.demanded, "seed %d: %+v against the team's wish", seed, d)
		}
	}
	assert.Greater(t, min(written, softened), 1000)
}

func TestAPodThatAsksToGoAtOnceLosesNoWork(t *testing.T) {
	early := 0
	for seed, c := range worlds() {
		w := c.world
		w.TeamSettings, w.Pod = true, clone(w.Pod)
		w.Pod.Team = &team.Settings{RetainSucceeded: after(0), RetainFailed: after(0)}
		w = w.underItsDemand()
		if d := Decide(w.Facts, w.Setup, w.Now); d.Action == Delete && d.Reason == Retention {
			recorded := w.completed() || w.node().Saved || w.Pod.LabelledCompleted()
			require.True(t, recorded && w.confirmed() && !w.Pod.Keep && w.Doubt == "", "seed %d: %+v", seed, d)
			if !w.completed() {
				require.True(t, w.Pod.Terminal(), "seed %d", seed)
				early++
			}
		}
	}
	assert.GreaterOrEqual(t, early, 10)
}

func TestNothingIsWrittenUnderAPause(t *testing.T) {
	held := map[Action]int{}
	for seed, c := range worlds() {
		w := c.world
		if seed%2 == 0 {
			w = withRandomTeams(w, seed)
		}
		w.NamespaceRead, w.NamespaceDenied = w.Now, false
		free := Decide(w.Facts, w.Setup, w.Now)
		for _, w.Pause = range []Pause{{Stop: true, GC: true}, {Stop: true}, {GC: true}, {Cap: true}} {
			d := Decide(w.Facts, w.Setup, w.Now)
			beyondArgo := d.Action == ForceDelete || (d.Action == Delete && !d.Stopping && !slices.Contains([]Reason{PodGC, AgentIdle, StepRestarting, Requested}, d.Reason))
			forbidden := (w.Pause.Stop && d.Stopping) || (w.Pause.GC && (!d.Stopping || d.Action == Delete)) || (w.Pause.Cap && beyondArgo)
			require.False(t, isWrite(d) && forbidden, "seed %d: %+v under %+v", seed, d, w.Pause)
			if told := Foresee(w.Facts, w.Setup, w.Now); told.Paused() {
				held[told.Action]++
			}
			if w.Pause.Cap && !free.Capped() {
				require.Equal(t, free, d, "seed %d: the cap holds back nothing else", seed)
			}
		}
	}
	for _, action := range writes {
		assert.GreaterOrEqual(t, held[action], 10, action)
	}
}

func TestNoLabelHidesAPodFromArgoWhileGCIsPaused(t *testing.T) {
	changed := 0
	for seed, c := range worlds() {
		if own := c.own(); own == nil || own.GC.Strategy == "" || own.GC.Selector != nil || c.Stop != settings.Enforce || c.forced() {
			continue
		}
		w := c.world
		w.Pause.GC = true
		d := Decide(w.Facts, w.Setup, w.Now)
		require.False(t, d.Action == Label && !d.Observed(), "seed %d: %+v", seed, d)
		if c.Action == Label && c.Stopping {
			changed++
		}
	}
	assert.GreaterOrEqual(t, changed, 10)
}
