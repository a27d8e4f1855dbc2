package differential

import (
	"maps"
	"slices"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

// finished has two steps. The first one's pod is kept, and the second one's is deleted.
func finished(changes ...func(*outcome)) outcome {
	o := outcome{
		phase: wfv1.WorkflowSucceeded,
		nodes: map[string]node{
			"a": {phase: wfv1.NodeSucceeded, outputs: map[string]string{"the result": "1"}},
			"b": {phase: wfv1.NodeSucceeded},
		},
		commands: map[string]command{"a/main": {runs: 1}, "b/main": {runs: 1}},
		reports:  sets.New("a"),
		uploads:  sets.New("log"),
		pods:     map[string]bool{"a": false},
	}
	for _, change := range changes {
		change(&o)
	}
	return o
}

func hangInFirstStep(o *outcome) {
	*o = outcome{
		phase:    wfv1.WorkflowRunning,
		nodes:    map[string]node{"a": {phase: wfv1.NodeRunning}},
		commands: map[string]command{"a/main": {runs: 1}},
		pods:     map[string]bool{"a": true},
	}
}

func TestEachHarmIsWorse(t *testing.T) {
	for want, change := range map[string]func(*outcome){
		`the workflow is "Running"`:   func(o *outcome) { o.phase = wfv1.WorkflowRunning },
		`the workflow is "Failed"`:    func(o *outcome) { o.phase = wfv1.WorkflowFailed },
		`node b is "Error"`:           func(o *outcome) { o.nodes["b"] = node{phase: wfv1.NodeError} },
		`node b is ""`:                func(o *outcome) { delete(o.nodes, "b") },
		"node a lacks the result":     func(o *outcome) { clear(o.nodes["a"].outputs) },
		`the result of node a is "2"`: func(o *outcome) { o.nodes["a"].outputs["the result"] = "2" },
		"command a/main ran 3 times":  func(o *outcome) { o.commands["a/main"] = command{runs: 3} },
		"command b/main ran 0 times":  func(o *outcome) { delete(o.commands, "b/main") },
		"command c/main ran 1 times":  func(o *outcome) { o.commands["c/main"] = command{runs: 1} },
		"the clean-up of a is lost":   func(o *outcome) { o.reports.Clear() },
		"the upload of log is lost":   func(o *outcome) { o.uploads.Clear() },
		"the pod of a is gone":        func(o *outcome) { delete(o.pods, "a") },
		"the pod of a still runs":     func(o *outcome) { o.pods["a"] = true },
		"the pod of b stays":          func(o *outcome) { o.pods["b"] = false },
	} {
		if v := compare(finished(), finished(change), nil); assert.Len(t, v.worse, 1, want) {
			assert.Contains(t, details(v), want)
		}
	}
}

func TestEqualOutcomesAreTheSame(t *testing.T) {
	undisturbed := finished()
	assert.Zero(t, compare(finished(), finished(), nil))
	assert.Zero(t, compare(finished(hangInFirstStep), finished(hangInFirstStep), &undisturbed))
}

func TestACancelledCommandNeedNotRun(t *testing.T) {
	stock := finished(func(o *outcome) { o.commands["b/main"] = command{runs: 1, cancelled: true} })
	assert.Zero(t, compare(stock, finished(func(o *outcome) { delete(o.commands, "b/main") }), nil))
}

func TestFinishingWhereArgoHangsIsBetterOnlyIfTheStepsAreUnharmed(t *testing.T) {
	stock, undisturbed := finished(hangInFirstStep), finished()
	assert.Equal(t, verdict{better: true}, compare(stock, finished(), &undisturbed))
	for want, change := range map[string]func(*outcome){
		`node a is "Failed"`:         func(o *outcome) { o.nodes["a"] = node{phase: wfv1.NodeFailed} },
		"node a lacks the result":    func(o *outcome) { clear(o.nodes["a"].outputs) },
		"command a/main ran 3 times": func(o *outcome) { o.commands["a/main"] = command{runs: 3} },
	} {
		assert.Contains(t, details(compare(stock, finished(change), &undisturbed)), want)
	}
}

func TestADaemonNeedNotHaveTheExitCodeThatOnlyAHangGaveIt(t *testing.T) {
	third := func(daemon, exited bool) func(*outcome) {
		return func(o *outcome) {
			if o.nodes["c"] = (node{phase: wfv1.NodeSucceeded, outputs: map[string]string{}, daemon: daemon}); exited {
				o.nodes["c"].outputs[exitCode] = "0"
			}
		}
	}
	stopped, exited := finished(third(true, false)), finished(third(true, true))
	hung := finished(hangInFirstStep, third(true, true))
	assert.Equal(t, verdict{better: true}, compare(hung, stopped, &stopped))
	assert.NotEmpty(t, compare(hung, stopped, &exited).worse, "it has one with no sidecar")
	assert.NotEmpty(t, compare(exited, stopped, &stopped).worse, "Argo alone did not hang")
	assert.NotEmpty(t, compare(finished(hangInFirstStep, third(false, true)), stopped, &stopped).worse, "it is no daemon")
}

func TestAHangThatIsCuredDoesNotCancelAFailure(t *testing.T) {
	hung, undisturbed := finished(hangInFirstStep), finished()
	failed := finished(func(o *outcome) { o.nodes["a"] = node{phase: wfv1.NodeFailed} })
	caused, cured := compare(hung, failed, &undisturbed).worse, compare(failed, hung, &undisturbed).worse
	require.NotEmpty(t, caused)
	require.NotEmpty(t, cured)
	for h := range caused {
		assert.NotContains(t, cured, h)
	}
}

func details(v verdict) string { return strings.Join(slices.Sorted(maps.Values(v.worse)), "\n") }
