package policy

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

func TestWhatIsForeseenIsWhatIsDone(t *testing.T) {
	holds(t, func(t *testing.T, w world, d Decision) {
		seen := Foresee(w.Facts, w.Setup, w.Now)
		if seen.Delayed() {
			// What is done meanwhile is not told.
			return
		}
		assert.Equal(t, d.Action, seen.Action)
		assert.Equal(t, d.Reason, seen.Reason)
		assert.Equal(t, d.Observed(), seen.Observed())
		assert.False(t, seen.Due.After(w.Now))
	}, writes...)
}

func TestADaemonIsDueFromTheEndOfItsNode(t *testing.T) {
	s := newScene(node(argo.Node{Succeeded: true, Saved: true}), func(s *scene) {
		s.Pod.Daemon, s.Workflow.StatusWritten = true, stopEpoch
		s.Workflow.NodesEnded = map[string]time.Time{"node": stopEpoch.Add(-time.Hour)}
	})
	d := Foresee(s.Facts, s.Setup, stopEpoch)
	require.Equal(t, Label, d.Action)
	assert.Equal(t, stopEpoch.Add(-time.Hour), d.Due, "later writes to the workflow do not make it new")
}

func TestAStoppedStepIsDueFromTheEndOfItsNode(t *testing.T) {
	s := newScene(node(argo.Node{}), func(s *scene) {
		s.Workflow.Shutdown, s.Workflow.StatusWritten = wfv1.ShutdownStrategyStop, stopEpoch
		s.Workflow.NodesEnded = map[string]time.Time{"node": stopEpoch.Add(-time.Hour)}
	})
	d := Foresee(s.Facts, s.Setup, stopEpoch)
	require.Equal(t, Term, d.Action)
	assert.Equal(t, stopEpoch.Add(-time.Hour), d.Due)
}

func TestAPlannedDeleteShowsThatItWillNotHappen(t *testing.T) {
	planned := func(changes ...change) Decision {
		s := newScene(exit("main", 0), exit("wait", 0), exit("proxy", 0), node(argo.Node{Succeeded: true, Saved: true}), func(s *scene) {
			s.Pod.Phase, s.Pod.LastExit, s.Argo.DeleteDelay, s.Workflow.GC.Strategy = corev1.PodSucceeded, stopEpoch, time.Hour, wfv1.PodGCOnPodCompletion
		}, all(changes...))
		return Foresee(s.Facts, s.Setup, stopEpoch)
	}
	assert.Equal(t, Delete, planned().Then)
	assert.Equal(t, stopEpoch.Add(time.Hour), planned().Due)
	assert.True(t, planned(func(s *scene) { s.GC = settings.Observe }).Observed())
	assert.Equal(t, Decision{Plan: planned().Plan, Hold: HoldPause}, planned(func(s *scene) { s.Pause.GC = true }))
	assert.Zero(t, planned(func(s *scene) { s.Pause.Cap = true }).Hold)
}

func TestTheBurdenOfAPod(t *testing.T) {
	workDone := all(exit("main", 0), exit("wait", 0))
	ended := all(workDone, exit("proxy", 0), func(s *scene) { s.Pod.Phase, s.Pod.LastExit = corev1.PodSucceeded, stopEpoch })
	for name, c := range map[string]struct {
		given change
		want  Burden
	}{
		"a step at work is none":             {all(), Burden{}},
		"a sidecar holds up its step":        {workDone, Burden{Leftover: stopEpoch, HoldsUp: true}},
		"whether or not it may be stopped":   {all(workDone, func(s *scene) { s.Stop = settings.Off }), Burden{Leftover: stopEpoch, HoldsUp: true}},
		"an upload is work":                  {exit("main", 0), Burden{HoldsUp: true}},
		"so is that of a log shipper":        {all(workDone, on("proxy", func(c *argo.Container) { c.Traits = sidecar.Traits{Stop: executor.StopNever} })), Burden{HoldsUp: true}},
		"a recorded step only takes up room": {all(workDone, node(argo.Node{Saved: true})), Burden{Leftover: stopEpoch}},
		"a pod that is just ending is none":  {all(workDone, exit("proxy", 0)), Burden{}},
		"a result is waited for":             {ended, Burden{HoldsUp: true}},
		"a label is not":                     {all(ended, node(argo.Node{Saved: true})), Burden{}},
	} {
		s := newScene(c.given)
		now := stopEpoch.Add(time.Minute)
		assert.Equal(t, c.want, Weigh(s.Facts, Decide(s.Facts, s.Setup, now).Plan, now), name)
	}
}

func TestOnlyAStepThatAStopHasFailedIsSaidTo(t *testing.T) {
	stopped := func(code int32) change {
		return all(exit("main", 0), exit("wait", 0), exit("proxy", code), record("proxy", argo.StopRecord{}),
			func(s *scene) { s.Pod.Phase, s.Pod.LastExit = corev1.PodFailed, stopEpoch })
	}
	for name, c := range map[string]struct {
		given change
		want  bool
	}{
		"exit code 1":                  {stopped(1), true},
		"Argo forgives 143":            {stopped(143), false},
		"but not with no uploader":     {all(stopped(143), func(s *scene) { s.Pod.Containers = s.Pod.Containers[1:] }), true},
		"main had failed anyway":       {all(stopped(1), exit("main", 2)), false},
		"somebody else signalled it":   {all(stopped(1), on("proxy", func(c *argo.Container) { c.Stop = nil })), false},
		"an old failure is not dug up": {all(stopped(1), func(s *scene) { s.Pod.LastExit = stopEpoch.Add(-time.Hour) }), false},
	} {
		s := newScene(c.given)
		_, failed := FailedByStop(s.Facts, s.Setup, stopEpoch)
		assert.Equal(t, c.want, failed, name)
	}
}

func TestTheResultOfAPodThatStillRunsIsAwaitedFromTheEndOfItsNode(t *testing.T) {
	s := newScene(node(argo.Node{Succeeded: true}), exit("wait", 0))
	s.Pod.LastExit, s.Workflow.StatusWritten = stopEpoch.Add(-time.Hour), stopEpoch
	overdue := stopEpoch.Add(resultPatience)
	assert.Equal(t, NotRecorded, Decide(s.Facts, s.Setup, overdue.Add(-1)).Reason)
	assert.Equal(t, ResultOverdue, Decide(s.Facts, s.Setup, overdue).Reason)
}
