package policy

import (
	"slices"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

var writes = []Action{Term, EphemeralTerm, KubeletStop, Deadline, Label, RemoveFinalizer, Delete, ForceDelete}

func TestNoWorkIsLost(t *testing.T) {
	holds(t, func(t *testing.T, w world, d Decision) {
		own := w.own()
		switch d.Action {
		case Term, EphemeralTerm, KubeletStop:
			for _, c := range w.targets(d) {
				if w.named() {
					assert.Contains(t, w.Demand.Containers, c.Name)
					continue
				}
				assert.False(t, c.Role == argo.Sidecar && (w.mainIs(argo.Running) || w.uploading()), "a sidecar outlives main and the uploader")
				if isUploader(c) && d.Action == KubeletStop && w.WaitTimeout == nil {
					assert.True(t, c.Stop.Undeliverable != "", "an uploader that got TERM may be uploading")
				}
			}
			return
		case Delete:
			if w.Pod.Kind == argo.StepPod && !w.Pod.Terminal() {
				assert.False(t, w.uploading(), "a delete waits for the uploader")
				assert.True(t, w.completed() || own.Nodes["node"].Ended || own.Offloaded, "Argo would run the step again")
			}
		case Deadline:
			assert.True(t, w.Pod.LabelledCompleted() || w.completed(), "Argo would fail the node")
		case None, ReadWorkflow, ReadHost, ReadEvents, ReadNamespace, ReadRules, WatchEvents, Probe, Claim, Unclaim, Label, RemoveFinalizer, ForceDelete:
		}
		gone := own == nil || (own.AwaitsPods && w.Pod.Released && d.Action == RemoveFinalizer)
		replaced := own != nil && slices.Contains(own.Restarting, w.Pod.UID) && w.Pod.Terminal() && d.Action != Label
		assert.True(t, gone || replaced || w.completed() || w.node().Saved || w.Pod.LabelledCompleted(), "recorded, or the workflow is gone")
	}, writes...)
}

func TestOnlyTheRightPodIsTouched(t *testing.T) {
	holds(t, func(t *testing.T, w world, d Decision) {
		assert.NotEqual(t, argo.Foreign, w.Pod.Kind)
		if own := w.own(); own != nil {
			assert.True(t, own.Instance == "" || w.demanded)
		} else {
			w.Workflow = nil
			assert.Equal(t, Decide(w.Facts, w.Setup, w.Now), d, "a namesake of the workflow has no say")
		}
		assert.False(t, w.Pod.Kind == argo.AgentPod && d.Stopping, "an agent is never stopped")
		assert.False(t, w.Pod.Kind == argo.ArtifactGCPod && !isSignal(d.Plan), "an artifact-GC pod is Argo's to remove")
		assert.False(t, w.Pod.Keep && (d.Action == Delete || d.Action == ForceDelete))
		mode := w.GC
		if d.Stopping {
			mode = w.Stop
		}
		assert.NotEqual(t, settings.Off, mode)
		assert.Equal(t, mode == settings.Observe, d.Observed())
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
		case None, ReadWorkflow, ReadHost, ReadEvents, ReadNamespace, ReadRules, WatchEvents, Probe, Claim, Unclaim, Term, EphemeralTerm, Label, RemoveFinalizer:
		case KubeletStop, Deadline:
			assert.NotEmpty(t, d.Containers)
			assert.False(t, w.Pod.Terminating())
			for _, c := range w.targets(d) {
				// Both steps begin with the kubelet's own TERM and grace, so they may stand in for an exec.
				switch {
				case slices.Contains(w.Ruled, c.Name):
					assert.Equal(t, Deadline, d.Action, "the only stop that sets off no rule")
				case c.Stop == nil:
					assert.Equal(t, executor.StopByKubelet, c.Traits.Stop, "TERM comes first")
				default:
					assert.True(t, c.Stop.Undeliverable != "" || !w.Now.Before(c.Stop.Term.Add(w.Pod.Grace)) || !c.Stop.KubeletStop.IsZero())
				}
				assert.Equal(t, argo.Running, c.State)
				assert.False(t, d.Action == KubeletStop && (c.MayRestart || !w.KubeletStop))
			}
		}
	}, KubeletStop, Deadline, Delete, ForceDelete)
}

func TestDoubtMeansWait(t *testing.T) {
	holds(t, func(t *testing.T, w world, d Decision) {
		byPodAlone := isSignal(d.Plan) &&
			(w.forced() || w.has(func(c argo.Container) bool { return c.Role == argo.Main && c.State == argo.Exited }))
		assert.True(t, w.confirmed() || byPodAlone, "the cache alone never shows a workflow ended or gone")
		if own := w.own(); own != nil && own.Fault != "" {
			assert.True(t, byPodAlone || w.Pod.LabelledCompleted() || (own.AwaitsPods && w.Pod.Released), "an unreadable workflow has not ended")
		}
		assert.False(t, w.Doubt != "" && !d.Stopping && (d.Action == Delete || d.Action == ForceDelete), "unknown settings pause deletion")
	}, writes...)
}

func TestWorkThatArgoLetsFinishIsLeftAlone(t *testing.T) {
	atWork := func(w world) bool {
		failed := w.has(func(c argo.Container) bool { return c.Role == argo.Main && c.ExitCode != 0 })
		return w.Pod.Kind == argo.StepPod && w.own() != nil && !w.Pod.Terminal() && !w.Pod.Terminating() && w.Pod.WorkflowUID != "" &&
			!w.mainIs(argo.Exited) && !failed && !w.Pod.Daemon && !w.node().Succeeded && !w.forced()
	}
	t.Run("an exit handler", func(t *testing.T) {
		never(t, func(w world) bool { return atWork(w) && w.Pod.ExitHandler() && !w.terminated() }, writes...)
	})
	t.Run("a step that Argo has not ended", func(t *testing.T) {
		never(t, func(w world) bool {
			return atWork(w) && !w.node().Ended && !w.Pod.LabelledCompleted() && w.own().Shutdown == "" && w.own().Deadline.IsZero()
		}, writes...)
	})
	t.Run("a step that began although it had timed out", func(t *testing.T) {
		never(t, func(w world) bool {
			return atWork(w) && w.node().Ended && w.mainIs(argo.Running) && w.own().Shutdown == "" && w.own().Deadline.IsZero()
		}, writes...)
	})
	t.Run("a pod of an unknown layout", func(t *testing.T) {
		never(t, func(w world) bool {
			return w.Pod.UnknownContainer != "" && w.Pod.Kind == argo.StepPod && !w.Pod.Terminal()
		}, Term, EphemeralTerm, KubeletStop, Deadline, Delete)
	})
}

func TestSidecarsGetTheirTime(t *testing.T) {
	unasked := func(w world) bool { return !w.forced() && !w.named() }
	holdsWhere(t, unasked, func(t *testing.T, w world, d Decision) {
		hit := w.targets(d)
		if d.Action == Deadline {
			hit = w.Pod.Containers
		}
		for _, c := range hit {
			if c.State != argo.Running {
				continue
			}
			assert.False(t, c.Traits.Stop == executor.StopNever && !w.terminated(), "%s is to finish by itself", c.Name)
			if d.Action == Deadline && isUploader(c) && !slices.Contains(w.Ruled, c.Name) {
				require.NotNil(t, c.Stop, "the uploader gets TERM before a deadline")
				assert.True(t, w.WaitTimeout != nil || c.Stop.Undeliverable != "" || !c.Stop.KubeletStop.IsZero(), "and its time")
			}
			if d.Action != Term && c.Stranger != nil && c.Stop != nil && c.Stop.NoShell && c.Stop.KubeletStop.IsZero() && c.Stop.Ephemeral.IsZero() && !w.terminated() && !slices.Contains(w.Ruled, c.Name) {
				habits := w.Kinds[w.Pod.KindOf(c)]
				assert.False(t, habits.Finishes && c.Stop.Deadline.IsZero(), "%s finishes by itself", c.Name)
				require.NotNil(t, w.UnknownSidecarWait)
				waited := w.Now.Sub(earliest(c.Stop.Term, latest(w.Pod.LastExit, w.Pod.StatusWritten)))
				if c.Stranger.Listens {
					waited = max(waited, time.Duration(habits.OutlivedSeconds)*time.Second)
				}
				assert.True(t, waited >= *w.UnknownSidecarWait || (c.Stranger.Listens && waited >= 10*time.Minute), "%s may still be at work", c.Name)
			}
		}
	}, Term, EphemeralTerm, KubeletStop, Deadline)
}

func TestAStepThatWorkedIsNotMadeToRunAgain(t *testing.T) {
	worked := func(w world) bool {
		return w.Pod.Kind == argo.StepPod && w.own() != nil && w.Pod.WorkflowUID != "" && !w.has(isUploader) && w.mainIs(argo.Exited) && w.Pod.Containers[0].ExitCode == 0 &&
			w.Pod.Retryable && !w.node().Ended && !w.completed() && !w.Pod.LabelledCompleted() && !w.terminated() && !w.forced()
	}
	never(t, worked, Deadline)
	holdsWhere(t, worked, func(t *testing.T, w world, d Decision) {
		for _, c := range w.targets(d) {
			assert.Equal(t, sidecar.ExitsZero, c.Traits.OnTerm)
		}
	}, KubeletStop)
}

func TestNoLabelHidesAPodThatOnlyArgoWouldDelete(t *testing.T) {
	never(t, func(w world) bool {
		own := w.own()
		return own != nil && own.GC.Strategy != wfv1.PodGCOnPodNone && (own.GC.Selector == nil || w.Pod.Labels["collect"] == "true") &&
			w.Stop == settings.Enforce && (w.GC == settings.Off || (w.GC == settings.Observe && !w.Pod.Keep && own.GC.Strategy == wfv1.PodGCOnWorkflowCompletion)) && !w.forced() && !w.Pod.Terminating()
	}, Label)
}

func TestPodGCDeletesOnlyWhatItSelectsAndNeverEarly(t *testing.T) {
	byPodGC := func(w world) bool { return Decide(w.Facts, w.Setup, w.Now).Reason == PodGC }
	holdsWhere(t, byPodGC, func(t *testing.T, w world, _ Decision) {
		gc, ended := w.own().GC, w.Pod.StatusWritten
		assert.True(t, gc.Selector == nil || w.Pod.Labels["collect"] == "true")
		if gc.ByWorkflow() {
			ended = w.own().StatusWritten
		}
		delay := gc.Delay
		if gc.DelayOnPods {
			delay = w.Pod.GC.Delay
			require.NotNil(t, delay, "only Argo knows the delay")
		}
		assert.True(t, delay == nil || !w.Now.Before(ended.Add(*delay)))
	}, Delete)
}

func TestEveryDecisionHasAReasonAndNeverSpins(t *testing.T) {
	holds(t, func(t *testing.T, w world, d Decision) {
		assert.NotEmpty(t, d.Reason.Message())
		assert.True(t, d.Next.IsZero() || d.Next.After(w.Now))
	}, append([]Action{None, ReadWorkflow, ReadHost, ReadNamespace, ReadRules, WatchEvents, Probe}, writes...)...)
}
