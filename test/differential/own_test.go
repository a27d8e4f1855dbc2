package differential

import (
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
)

func TestADeleterMayCostOneRoundUnlessItIsKueue(t *testing.T) {
	after := func(patched, runs int, reported bool) outcome {
		return finished(hangInFirstStep, func(o *outcome) {
			o.patched, o.reportedStuck = patched, reported
			// Argo may make the same node's pod again, or retry the step.
			o.commands["a(1)/main"] = command{runs: runs - 1}
		})
	}
	failed := after(1, 1, false)
	failed.phase = wfv1.WorkflowFailed
	for name, c := range map[string]struct {
		deleter deleter
		got     outcome
		want    string
	}{
		"Kueue's pod is left alone":            {kueue, after(0, 1, false), ""},
		"Kueue's pod is patched":               {kueue, after(1, 1, true), "1 unrecorded pods were patched, and 0 may be"},
		"Kueue's step runs twice":              {kueue, after(0, 2, true), "the step ran 2 times, and may run 1"},
		"one round is lost and reported":       {unknown, after(1, 2, true), ""},
		"one round is lost in silence":         {unknown, after(1, 2, false), "a patched pod was deleted, and the next is not reported as stuck"},
		"a later pod is patched":               {unknown, after(2, 2, true), "2 unrecorded pods were patched, and 1 may be"},
		"two rounds are lost":                  {unknown, after(1, 3, true), "the step ran 3 times, and may run 2"},
		"a round is lost, with no patch":       {unknown, after(0, 2, true), "the step ran 2 times, and may run 1"},
		"the workflow fails with retries left": {unknown, failed, `the workflow is "Failed", though its step worked`},
	} {
		assert.Equal(t, c.want, details(trial{deleter: c.deleter}.judge(finished(hangInFirstStep), c.got)), name)
	}
}

func TestOnlyALostPodTakesItsOutputsWithIt(t *testing.T) {
	stock := finished(hangInFirstStep, func(o *outcome) {
		o.nodes["a"] = node{phase: wfv1.NodeRunning, outputs: map[string]string{"the exit code": "0"}}
	})
	got, beside := finished(hangInFirstStep), trial{deleter: unknown}
	assert.Equal(t, "node a lacks the exit code", details(beside.judge(stock, got)))
	got.patched, got.reportedStuck = 1, true
	assert.Empty(t, beside.judge(stock, got).worse)
}

func TestALostRoundIsNoGain(t *testing.T) {
	beside := trial{deleter: unknown}
	lost := finished(hangInFirstStep, func(o *outcome) { o.nodes["a"] = node{phase: wfv1.NodeError} })
	assert.False(t, beside.judge(finished(hangInFirstStep), lost).better)
	assert.True(t, beside.judge(finished(hangInFirstStep), finished()).better)
}

func TestAPodWhoseStatusLaggedMayStayOnlyOnceItHasEnded(t *testing.T) {
	lag := trial{sidecars: []sidecar{lagging}}
	ended, running := finished(func(o *outcome) { o.pods["b"] = false }), finished(func(o *outcome) { o.pods["b"] = true })
	assert.Empty(t, lag.judge(finished(), ended).worse)
	assert.NotEmpty(t, lag.judge(finished(), running).worse)
	assert.NotEmpty(t, trial{}.judge(finished(), ended).worse)
}
