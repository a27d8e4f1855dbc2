package plugin

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

type change func(*argo.Pod, *argo.Workflow)

func inPhase(phase corev1.PodPhase, sighting argo.State) change {
	return func(p *argo.Pod, _ *argo.Workflow) {
		p.Phase, p.Containers = phase, []argo.Container{{Name: "main", Role: argo.Main, State: sighting}, {Name: "wait", Role: argo.Wait, State: sighting}}
	}
}

var (
	pending   = inPhase(corev1.PodPending, argo.NotStarted)
	running   = inPhase(corev1.PodRunning, argo.Running)
	succeeded = inPhase(corev1.PodSucceeded, argo.Exited)
)

func recorded(_ *argo.Pod, w *argo.Workflow) {
	w.Nodes, w.Shutdown = map[string]argo.Node{"n": {Ended: true, Saved: true}}, wfv1.ShutdownStrategyStop
}
func offloaded(_ *argo.Pod, w *argo.Workflow)   { w.Offloaded = true }
func keepAll(_ *argo.Pod, w *argo.Workflow)     { w.Keep = true }
func finalized(p *argo.Pod, _ *argo.Workflow)   { p.Finalizers = []string{argo.StatusFinalizer} }
func terminating(p *argo.Pod, _ *argo.Workflow) { p.DeleteBy = time.Now() }

func byWorkflow(p *argo.Pod, _ *argo.Workflow) { p.GC.Strategy = wfv1.PodGCOnWorkflowSuccess }

func unstartable(p *argo.Pod, w *argo.Workflow) {
	inPhase(corev1.PodPending, argo.Exited)(p, w)
	p.Containers = append(p.Containers, argo.Container{Name: "proxy", Blocked: "ErrImagePull"})
}

func exitHandler(p *argo.Pod, _ *argo.Workflow) {
	p.Labels = map[string]string{"workflows.argoproj.io/on-exit": "true"}
}
func unknownLayout(p *argo.Pod, _ *argo.Workflow) { p.UnknownContainer = "wait" }

func collecting(p *argo.Pod, w *argo.Workflow) {
	inPhase(corev1.PodRunning, argo.Exited)(p, w)
	p.Containers = append(p.Containers, argo.Container{Name: "collector", State: argo.Running, Traits: sidecar.Traits{Stop: executor.StopNever}})
}

// decided asks the real policy.
func decided(a action, changes ...change) []sighting {
	pod := &argo.Pod{Name: "p", UID: "p1", Kind: argo.StepPod, WorkflowUID: "u1", NodeID: "n"}
	workflow := &argo.Workflow{UID: "u1", Phase: wfv1.WorkflowRunning}
	for _, apply := range changes {
		apply(pod, workflow)
	}
	facts, setup := policy.Facts{Pod: pod, Workflow: workflow, WorkflowRead: time.Now()}, a.demand(scope.Scope{Settings: settings.Settings{Policy: settings.Policy{}}}, settings.Observe).Setup()
	return []sighting{{pod: pod, decision: policy.Decide(facts, setup, time.Now()).Plan, choice: policy.Choose(facts, setup, time.Now())}}
}

func TestWhatAStepTakesOn(t *testing.T) {
	for name, c := range map[string]struct {
		action           action
		allowDelete      bool
		pod              []change
		targets, skipped int
	}{
		"stop ignores a working step":                   {stopAction, true, []change{running}, 0, 0},
		"stop ignores a step that has yet to run":       {stopAction, true, []change{pending}, 0, 0},
		"stop ignores a pod that has exited":            {stopAction, true, []change{succeeded, recorded}, 0, 0},
		"stop takes an ended step, even if kept":        {stopAction, false, []change{running, recorded, keepAll}, 1, 0},
		"stop takes a Pending pod with the right":       {stopAction, true, []change{pending, recorded}, 1, 0},
		"stop skips a Pending pod without it":           {stopAction, false, []change{pending, recorded}, 0, 1},
		"delete ignores a working step":                 {deleteAction, true, []change{running}, 0, 0},
		"delete ignores one that is offloaded":          {deleteAction, true, []change{running, offloaded}, 0, 0},
		"delete ignores one that is evicted":            {deleteAction, true, []change{running, terminating}, 0, 0},
		"delete takes a recorded pod":                   {deleteAction, true, []change{succeeded, recorded}, 1, 0},
		"delete takes one with a finalizer":             {deleteAction, true, []change{succeeded, recorded, finalized}, 1, 0},
		"delete awaits an exited pod's record":          {deleteAction, true, []change{succeeded}, 1, 0},
		"delete awaits an offloaded pod's label":        {deleteAction, true, []change{succeeded, offloaded}, 1, 0},
		"delete skips a pod whose wait runs":            {deleteAction, true, []change{running, recorded}, 0, 1},
		"delete skips one whose label would never come": {deleteAction, true, []change{succeeded, offloaded, byWorkflow}, 0, 1},
		"stop skips a pod that nothing may end":         {stopAction, true, []change{unstartable}, 0, 1},
		"stop ignores an exit handler that runs on":     {stopAction, true, []change{pending, recorded, exitHandler}, 0, 0},
		"so does delete":                                {deleteAction, true, []change{pending, recorded, exitHandler}, 0, 0},
		"stop skips a collector":                        {stopAction, true, []change{collecting}, 0, 1},
		"stop skips an unknown layout":                  {stopAction, true, []change{running, recorded, unknownLayout}, 0, 1},
		"delete skips a kept pod":                       {deleteAction, true, []change{succeeded, recorded, keepAll}, 0, 1},
	} {
		p := newPlan(c.action, c.allowDelete, decided(c.action, c.pod...))
		assert.Len(t, p.targets, c.targets, name)
		assert.Len(t, p.skipped, c.skipped, name)
	}
}

func TestAPodCountsOnlyOnceItsStatusSaysSo(t *testing.T) {
	counts := func(p progress) [3]int { return [3]int{p.done, p.skipped, p.remaining} }

	stop := newPlan(stopAction, true, decided(stopAction, running, recorded))
	assert.Equal(t, [3]int{0, 0, 1}, counts(stop.progress(decided(stopAction, running, recorded, terminating))))
	assert.Equal(t, [3]int{1, 0, 0}, counts(stop.progress(decided(stopAction, succeeded, recorded))))
	assert.Equal(t, [3]int{1, 0, 0}, counts(stop.progress(nil)))

	del := newPlan(deleteAction, true, decided(deleteAction, succeeded))
	assert.Equal(t, [3]int{0, 0, 1}, counts(del.progress(decided(deleteAction, succeeded, recorded, terminating))))
	assert.Equal(t, [3]int{0, 1, 0}, counts(del.progress(decided(deleteAction, succeeded, recorded, keepAll))))
	assert.Equal(t, [3]int{0, 0, 1}, counts(del.progress(decided(deleteAction, running, recorded))))
	assert.Equal(t, [3]int{1, 0, 0}, counts(del.progress(nil)))
}
