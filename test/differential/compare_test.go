package differential

import (
	"fmt"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/sets"
)

// finished has two steps. The first one's pod is kept, and the second one's is deleted.
func finished(changes ...func(*outcome)) outcome {
	o := outcome{
		phase: wfv1.WorkflowSucceeded,
		nodes: map[string]node{
			"a": {wfv1.NodeSucceeded, map[string]string{"the result": "1"}},
			"b": {phase: wfv1.NodeSucceeded},
		},
		commands: map[string]command{"a/main": {runs: 1}, "b/main": {runs: 1}},
		reports:  sets.New("a"),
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
		`the workflow is "Running"`:       func(o *outcome) { o.phase = wfv1.WorkflowRunning },
		`the workflow is "Failed"`:        func(o *outcome) { o.phase = wfv1.WorkflowFailed },
		`node b is "Error"`:               func(o *outcome) { o.nodes["b"] = node{phase: wfv1.NodeError} },
		`node b is ""`:                    func(o *outcome) { delete(o.nodes, "b") },
		"node a lacks the result":         func(o *outcome) { clear(o.nodes["a"].outputs) },
		`the result of node a is not "1"`: func(o *outcome) { o.nodes["a"].outputs["the result"] = "2" },
		"command a/main ran 3 times":      func(o *outcome) { o.commands["a/main"] = command{runs: 3} },
		"command b/main ran 0 times":      func(o *outcome) { delete(o.commands, "b/main") },
		"command c/main ran 1 times":      func(o *outcome) { o.commands["c/main"] = command{runs: 1} },
		"late sidecar of a is lost":       func(o *outcome) { o.reports.Clear() },
		"the pod of a is gone":            func(o *outcome) { delete(o.pods, "a") },
		"the pod of a still runs":         func(o *outcome) { o.pods["a"] = true },
		"the pod of b stays":              func(o *outcome) { o.pods["b"] = false },
	} {
		if worse := compare(finished(), finished(change), nil).worse; assert.Len(t, worse, 1, want) {
			assert.Contains(t, worse[0], want)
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
		assert.Contains(t, strings.Join(compare(stock, finished(change), &undisturbed).worse, "\n"), want)
	}
}

func TestOnlyAHarmThatShowsInEveryRoundCounts(t *testing.T) {
	harms, played := confirm(func(int) []string { return nil })
	assert.Empty(t, harms)
	assert.Equal(t, 1, played)

	harms, played = confirm(func(round int) []string { return []string{fmt.Sprint("race ", round)} })
	assert.Empty(t, harms)
	assert.Equal(t, 2, played)

	harms, played = confirm(func(round int) []string { return []string{"lasting", fmt.Sprint("race ", round)} })
	assert.Equal(t, []string{"lasting"}, harms)
	assert.Equal(t, rounds, played)
}
