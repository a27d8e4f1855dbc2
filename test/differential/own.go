package differential

import (
	"embed"
	"fmt"
	"maps"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

// ownRounds is the least number of rounds for the trials below in a full run. Each is alone in its kind, so no pool helps it.
const ownRounds = 10

//go:embed testdata/lagging-status.yaml testdata/patched-pod.yaml testdata/second-term.yaml
var ownWorkflows embed.FS

// deleter is a controller that deletes a pod whose image changes.
type deleter string

const (
	// kueue marks its pods, so podsweep can know it beforehand.
	kueue   deleter = "Kueue"
	unknown deleter = "an unknown controller"

	// deleterLabel selects the pods of the test's stand-in for both. It means nothing to podsweep.
	deleterLabel = "example.test/strict"
)

func (d deleter) labels() map[string]string {
	labels := map[string]string{deleterLabel: "true"}
	if d == kueue {
		labels["kueue.x-k8s.io/managed"] = "true"
	}
	return labels
}

// ownTrials need a workflow of a known shape, and so use none of Argo's.
func ownTrials(rounds int) ([]trial, error) {
	upload, err := ownExample("testdata/lagging-status.yaml")
	if err != nil {
		return nil, err
	}
	retried, err := ownExample("testdata/patched-pod.yaml")
	if err != nil {
		return nil, err
	}
	cleaner, err := ownExample("testdata/second-term.yaml")
	if err != nil {
		return nil, err
	}
	cleanUp := trial{example: cleaner, kind: kindCleanUp, sidecars: []sidecar{polite}, ending: stop, moment: moment{"WORKFLOW", corev1.PodRunning}, extraRounds: rounds - 1}
	lag := func(name string, end ending) trial {
		return trial{example: upload, kind: name + " while the status lags", sidecars: []sidecar{lagging}, ending: end, extraRounds: rounds - 1}
	}
	beside := func(d deleter) trial {
		return trial{example: retried, kind: "beside " + string(d), sidecars: []sidecar{deaf, shellLess}, deleter: d, extraRounds: rounds - 1}
	}
	return []trial{beside(unknown), beside(kueue), lag("timeout", timeout), lag("stop", stop), lag("terminate", terminate), cleanUp}, nil
}

func ownExample(path string) (*example, error) {
	text, err := ownWorkflows.ReadFile(path)
	if err != nil {
		return nil, err
	}
	e := decode(path, string(text), nil)
	if e == nil || e.leftOut != "" {
		return nil, fmt.Errorf("%s is not a workflow", path)
	}
	e.survey = newSurvey(&e.spec, nil)
	return e, nil
}

// judge is compare, with what the trial allows and demands besides.
func (t trial) judge(stock, got outcome) verdict {
	v := compare(stock, got, t.undisturbed)
	allow := func(what string) { maps.DeleteFunc(v.worse, func(h harm, _ string) bool { return h.what == what }) }
	if t.lags() {
		// Argo deletes this pod only because it takes it for one that has not started. Had it known, it would have kept it too.
		allow(podStays)
	}
	if t.deleter != "" && got.patched > 0 {
		// Argo may have seen the exit code of a step that hangs, and not that of one whose pod was lost. limitLoss judges the loss.
		allow(outputMissing)
	}
	if t.deleter != "" {
		v.limitLoss(t.deleter, got)
		// A node that has ended ranks above one that hangs, but one that ended by losing its pod is no gain.
		v.better = v.better && !got.hung()
	}
	return v
}

// allowedPatches is how many unrecorded pods of a workflow with one step podsweep may patch, and so lose.
func (d deleter) allowedPatches() int {
	if d == unknown {
		return 1
	}
	return 0
}

// limitLoss holds a workflow of one step, which hangs under Argo alone, to what the deleter may cost it.
func (v *verdict) limitLoss(d deleter, got outcome) {
	allowed := d.allowedPatches()
	if got.patched > allowed {
		v.add(harm{what: "too many unrecorded pods are patched"}, "%d unrecorded pods were patched, and %d may be", got.patched, allowed)
	}
	runs := 0
	for _, c := range got.commands {
		runs += c.runs
	}
	if limit := 1 + min(got.patched, allowed); runs > limit {
		v.add(harm{what: runsMore}, "the step ran %d times, and may run %d", runs, limit)
	}
	switch {
	case got.phase.Completed() && got.phase != wfv1.WorkflowSucceeded:
		v.add(harm{what: worsePhase("the workflow", wfv1.NodePhase(got.phase))}, "the workflow is %q, though its step worked", got.phase)
	case !got.phase.Completed() && got.patched > 0 && got.patched <= allowed && !got.reportedStuck:
		v.add(harm{what: "a lost round is not reported"}, "a patched pod was deleted, and the next is not reported as stuck")
	}
}
