package policy

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/podsweep/podsweep/cleanup/argo"
)

// world is any combination of facts and settings, whether a cluster could produce it or not.
type world struct {
	Facts
	Settings
	Now time.Time
}

// drawWorld expands one seed. rapid favours the first of a set of choices, which
// would leave the rare actions, those that need a dozen facts to line up, unreached.
func drawWorld(t *rapid.T) world {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "stream")))
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	moment := func() time.Time {
		return stopEpoch.Add(-pick(r, 0, time.Second, 15*time.Second, time.Minute, time.Hour))
	}
	sometimes := func(n int) time.Time {
		if oneIn(n) {
			return moment()
		}
		return time.Time{}
	}
	duration := func() *time.Duration {
		d := pick(r, 0, 10*time.Second, 24*time.Hour)
		return pick(r, nil, &d)
	}
	gc := func() argo.PodGC {
		return argo.PodGC{Delay: duration(), Strategy: pick(r, wfv1.PodGCOnPodNone,
			wfv1.PodGCOnPodCompletion, wfv1.PodGCOnPodSuccess, wfv1.PodGCOnWorkflowCompletion, wfv1.PodGCOnWorkflowSuccess)}
	}

	pod := &argo.Pod{
		Kind:        pick(r, argo.StepPod, argo.StepPod, argo.StepPod, argo.StepPod, argo.AgentPod, argo.ArtifactGCPod, argo.Foreign),
		WorkflowUID: pick[types.UID](r, "ours", "ours", "ours", "ours", ""),
		NodeID:      "node", Created: moment(), LastExit: moment(), DeleteBy: sometimes(4), Released: oneIn(4), Keep: oneIn(8), GC: gc(),
		Phase:      pick(r, corev1.PodRunning, corev1.PodRunning, corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed, corev1.PodUnknown),
		Grace:      pick(r, 0, 5*time.Second, 30*time.Second, 2*time.Hour),
		Labels:     map[string]string{argo.CompletedLabel: pick(r, "false", "false", "true")},
		Finalizers: pick(r, nil, []string{argo.StatusFinalizer}, []string{"example.com/other"}),
	}
	for i, role := range []argo.Role{argo.Main, argo.Wait, argo.Sidecar, pick(r, argo.Main, argo.PossibleMain, argo.Sidecar)}[:1+r.IntN(4)] {
		c := argo.Container{Name: string(rune('a' + i)), Role: role, State: pick(r, argo.Running, argo.Running, argo.Exited, argo.Exited, argo.NotStarted),
			Wrapped: oneIn(2), MayRestart: oneIn(8), NoExitFile: oneIn(3)}
		if c.State == argo.Exited {
			c.ExitCode, c.ExitedAt = pick[int32](r, 0, 0, 137), moment()
		}
		if oneIn(2) {
			c.Stop = &argo.StopRecord{Term: moment(), Undeliverable: pick(r, "", "no shell"), KubeletStop: sometimes(4), Refused: sometimes(4), Deadline: sometimes(12)}
		}
		pod.Containers = append(pod.Containers, c)
	}

	w := world{Now: stopEpoch, Facts: Facts{Pod: pod, Seen: moment(), WorkflowRead: pick(r, stopEpoch, stopEpoch, sometimes(2)), HostRead: sometimes(1), HostLost: oneIn(2)}}
	if !oneIn(6) {
		w.Workflow = &argo.Workflow{UID: pick[types.UID](r, "ours", "ours", "ours", "ours", "namesake"), Created: pick(r, time.Time{}, moment()), Instance: pick(r, "", "", "", "", "other")}
		if oneIn(8) {
			w.Workflow.Fault = "unreadable"
		} else {
			w.Workflow.Phase = pick(r, wfv1.WorkflowRunning, wfv1.WorkflowRunning, wfv1.WorkflowUnknown, wfv1.WorkflowSucceeded, wfv1.WorkflowFailed)
			w.Workflow.Finished, w.Workflow.Deadline, w.Workflow.GC, w.Workflow.Offloaded = moment(), sometimes(4), gc(), oneIn(5)
			w.Workflow.Shutdown = pick(r, "", "", wfv1.ShutdownStrategyStop, wfv1.ShutdownStrategyTerminate)
			if !w.Workflow.Offloaded && oneIn(2) {
				w.Workflow.Nodes = map[string]argo.Node{"node": {Ended: true, Succeeded: oneIn(2), Saved: !oneIn(3)}}
			}
		}
	}
	w.Settings = Settings{
		Stop: pick(r, Enforce, Enforce, Enforce, Observe, Off), GC: pick(r, Enforce, Enforce, Enforce, Observe, Off), KubeletStop: !oneIn(4),
		WaitTimeout: duration(), RetainSucceeded: duration(), RetainFailed: duration(), ForceDeleteLostAfter: duration(),
		Paused: pick(r, "", "", "", "no ConfigMap"), Argo: argo.Settings{DeleteGrace: duration()},
	}
	return w
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (w world) own() *argo.Workflow {
	if w.Workflow == nil || (w.Pod.WorkflowUID != "" && w.Pod.WorkflowUID != w.Workflow.UID) || (w.Pod.WorkflowUID == "" && w.Workflow.Created.After(w.Pod.Created)) {
		return nil
	}
	return w.Workflow
}

func (w world) confirmed() bool { return w.WorkflowRead.After(w.Seen) }

func (w world) completed() bool { return w.own() != nil && w.own().Phase.Completed() }

func (w world) runs(roles ...argo.Role) bool {
	return slices.ContainsFunc(w.Pod.Containers, func(c argo.Container) bool { return c.State == argo.Running && slices.Contains(roles, c.Role) })
}

func (w world) targets(d Decision) []argo.Container {
	return slices.DeleteFunc(slices.Clone(w.Pod.Containers), func(c argo.Container) bool { return !slices.Contains(d.Containers, c.Name) })
}

// holds checks a property on each of the given actions, over the same seeded worlds in every
// run, and fails if an action never came up: the property would then be true of it for no reason.
func holds(t *testing.T, property func(*testing.T, world, Decision), actions ...Action) {
	t.Helper()
	worlds, reached := rapid.Custom(drawWorld), map[Action]int{}
	for seed := range 40_000 {
		w := worlds.Example(seed)
		d := Decide(w.Facts, w.Settings, w.Now)
		if !slices.Contains(actions, d.Action) {
			continue
		}
		reached[d.Action]++
		if property(t, w, d); t.Failed() {
			t.Fatalf("seed %d: %+v\nfor %+v\nin %+v\nwith %+v", seed, d, *w.Pod, w.Workflow, w.Settings)
		}
	}
	for _, action := range actions {
		require.GreaterOrEqual(t, reached[action], 10, "worlds that lead to %q", action)
	}
}

var writes = []Action{Term, KubeletStop, Deadline, Label, RemoveFinalizer, Delete, ForceDelete}

func TestNoWorkIsLost(t *testing.T) {
	holds(t, func(t *testing.T, w world, d Decision) {
		own := w.own()
		switch d.Action {
		case Term, KubeletStop:
			for _, c := range w.targets(d) {
				assert.False(t, c.Role == argo.Sidecar && w.runs(argo.Main, argo.PossibleMain, argo.Wait), "a sidecar outlives the mains and wait")
				if c.Role == argo.Wait && d.Action == KubeletStop && w.WaitTimeout == nil {
					assert.NotEmpty(t, c.Stop.Undeliverable, "a wait that got TERM may be uploading")
				}
			}
			return
		case Delete:
			if w.Pod.Kind == argo.StepPod && !w.Pod.Terminal() {
				assert.False(t, w.runs(argo.Wait), "a delete waits for wait")
				assert.True(t, w.completed() || own.Nodes["node"].Ended || own.Offloaded, "Argo would run the step again")
			}
		case Deadline:
			assert.True(t, w.Pod.LabelledCompleted(), "Argo would fail the node")
		}
		assert.True(t, own == nil || w.completed() || own.Nodes["node"].Saved || w.Pod.LabelledCompleted(), "recorded, or the workflow is gone")
	}, writes...)
}

func TestOnlyTheRightPodIsTouched(t *testing.T) {
	holds(t, func(t *testing.T, w world, d Decision) {
		assert.NotEqual(t, argo.Foreign, w.Pod.Kind)
		if own := w.own(); own != nil {
			assert.Empty(t, own.Instance)
		} else {
			w.Workflow = nil
			assert.Equal(t, Decide(w.Facts, w.Settings, w.Now), d, "a namesake of the workflow has no say")
		}
		signal := d.Action == Term || d.Action == KubeletStop
		assert.False(t, w.Pod.Kind == argo.AgentPod && d.Stopping, "an agent is never stopped")
		assert.False(t, w.Pod.Kind == argo.ArtifactGCPod && !signal, "an artifact-GC pod is Argo's to remove")
		assert.False(t, w.Pod.Keep && !d.Stopping && (d.Action == Delete || d.Action == ForceDelete))
		mode := w.GC
		if d.Stopping {
			mode = w.Stop
		}
		assert.NotEqual(t, Off, mode)
		assert.Equal(t, mode == Observe, d.Observed)
	}, writes...)
}

func TestNothingHarsherThanTERMComesBeforeTheGraceIsOver(t *testing.T) {
	holds(t, func(t *testing.T, w world, d Decision) {
		switch d.Action {
		case Delete:
			assert.False(t, w.Pod.Terminating(), "a second delete could shorten the first")
			assert.True(t, d.Grace == w.Pod.Grace || (!d.Stopping && d.Grace == *w.Argo.DeleteGrace))
		case ForceDelete:
			assert.True(t, w.HostLost)
			assert.False(t, w.Now.Before(w.Pod.DeleteBy.Add(*w.ForceDeleteLostAfter)))
		default:
			assert.NotEmpty(t, d.Containers)
			assert.False(t, w.Pod.Terminating())
			for _, c := range w.targets(d) {
				require.NotNil(t, c.Stop, "TERM comes first")
				// Both steps begin with the kubelet's own TERM and grace, so they may stand in for an exec.
				assert.True(t, c.Stop.Undeliverable != "" || !w.Now.Before(c.Stop.Term.Add(w.Pod.Grace)) || !c.Stop.KubeletStop.IsZero())
				assert.Equal(t, argo.Running, c.State)
				assert.False(t, d.Action == KubeletStop && (c.MayRestart || !w.KubeletStop))
			}
		}
	}, KubeletStop, Deadline, Delete, ForceDelete)
}

func TestDoubtMeansWait(t *testing.T) {
	holds(t, func(t *testing.T, w world, d Decision) {
		byPodAlone := (d.Action == Term || d.Action == KubeletStop) &&
			slices.ContainsFunc(w.Pod.Containers, func(c argo.Container) bool { return c.Role == argo.Main && c.State == argo.Exited })
		assert.True(t, w.confirmed() || byPodAlone, "the cache alone never shows a workflow ended or gone")
		if own := w.own(); own != nil && own.Fault != "" {
			assert.True(t, byPodAlone || w.Pod.LabelledCompleted(), "an unreadable workflow has not ended")
		}
		assert.False(t, w.Paused != "" && !d.Stopping && (d.Action == Delete || d.Action == ForceDelete), "unknown settings pause deletion")
	}, writes...)
}

func TestEveryDecisionHasAReasonAndNeverSpins(t *testing.T) {
	holds(t, func(t *testing.T, w world, d Decision) {
		assert.NotEmpty(t, d.Reason.Message())
		assert.True(t, d.Next.IsZero() || d.Next.After(w.Now))
	}, append([]Action{None, ReadWorkflow, ReadHost}, writes...)...)
}
