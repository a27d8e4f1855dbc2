package differential

import (
	"fmt"
	"maps"
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// outcome is how one run of a workflow ended. Its keys start with a node's name, less the workflow's.
type outcome struct {
	phase wfv1.WorkflowPhase
	nodes map[string]node
	// commands has an entry for each container whose command ran.
	commands map[string]command
	// reports names the nodes whose late sidecar reported, or whose clean-up ran to its end.
	reports sets.Set[string]
	// pods has the pods that remain, and is true for those that have not ended.
	pods map[string]bool
	// uploads names what reached the object store, in the trials that hold an upload.
	uploads sets.Set[string]
	// patched counts the pods whose image changed before their result was recorded.
	patched int
	// reportedStuck is true if podsweep said so of a pod that remains.
	reportedStuck bool
}

type node struct {
	phase   wfv1.NodePhase
	outputs map[string]string
	daemon  bool
}

type command struct {
	runs int
	// cancelled means that a shutdown was meant to end it, so it need not have started.
	cancelled bool
}

// hung is true if the workflow or one of its pods never ended.
func (o outcome) hung() bool {
	return !o.phase.Completed() || slices.Contains(slices.Collect(maps.Values(o.pods)), true)
}

// harm is one way in which a run is worse than another. It leaves out counts and phases, so that it recurs from round to round.
type harm struct {
	// what reads the same in every workflow, so that it can be counted over all the trials of a kind.
	what string
	// where is the node or the command, if there is one.
	where string
}

func (h harm) String() string {
	if h.where == "" {
		return h.what
	}
	return h.what + " at " + h.where
}

const (
	exitCode      = "the exit code"
	runsMore      = "a command runs more often"
	outputMissing = "an output is missing"
	podStays      = "an ended pod stays"
)

// A failure is kept apart from a hang, or the hangs that podsweep cures would cancel the failures that it causes.
func worsePhase(of string, phase wfv1.NodePhase) string {
	if rank(phase) < 0 {
		return of + " does not end"
	}
	return of + " ends in a worse phase"
}

func lacks(node, output string) harm { return harm{outputMissing, node + ", " + output} }

// The value is part of the harm: two runs always differ from each other equally often, but not from one value.
func otherValue(node, output, value string) harm {
	return harm{fmt.Sprintf("%s is not %.200q", output, value), node}
}

// values names each of the run's outputs by the harm of having another.
func (o outcome) values() (all []harm) {
	for name, n := range o.nodes {
		for output, value := range n.outputs {
			all = append(all, otherValue(name, output, value))
		}
	}
	return all
}

// verdict is how one run compares with another.
type verdict struct {
	// worse has the details of each harm. Any harm outweighs better.
	worse  map[harm]string
	better bool
}

func (v *verdict) add(h harm, format string, args ...any) {
	if v.worse == nil {
		v.worse = map[harm]string{}
	}
	v.worse[h] = fmt.Sprintf(format, args...)
}

// compare judges got against stock. Where a sidecar hangs Argo alone, stock says nothing of the steps that it never reached.
// Then undisturbed, Argo's run with no sidecar, says what they should do. It is nil if there is no such run to go by.
func compare(stock, got outcome, undisturbed *outcome) (v verdict) {
	if stock.phase.Completed() && rank(wfv1.NodePhase(got.phase)) < rank(wfv1.NodePhase(stock.phase)) {
		v.add(harm{what: worsePhase("the workflow", wfv1.NodePhase(got.phase))}, "the workflow is %q, and %s under Argo alone", got.phase, stock.phase)
	}
	v.better = stock.hung() && !got.hung() || rank(wfv1.NodePhase(got.phase)) > rank(wfv1.NodePhase(stock.phase))
	v.better = v.better || got.reports.Difference(stock.reports).Len() > 0
	v.compareNodes(stock, got, !stock.phase.Completed() && undisturbed != nil && undisturbed.phase.Completed())
	for name, want := range stock.commands {
		if runs := got.commands[name].runs; runs < want.runs && !want.cancelled {
			v.add(harm{"a command runs less often", name}, "command %s ran %d times, and %d under Argo alone", name, runs, want.runs)
		}
	}
	for name := range stock.reports.Difference(got.reports) {
		v.add(harm{"a report is lost", name}, "the report of the late sidecar or the clean-up of %s is lost", name)
	}
	for name := range stock.uploads.Difference(got.uploads) {
		v.add(harm{"an upload is lost", name}, "the upload of %s is lost", name)
	}
	v.comparePods(stock, got)
	switch {
	case stock.phase.Completed():
		v.limitRuns(stock, got, "under Argo alone")
	case undisturbed != nil && undisturbed.phase.Completed():
		v.limitRuns(*undisturbed, got, "with no sidecar")
		v.compareWithUndisturbed(*undisturbed, got)
	}
	return v
}

// rank orders the phases of nodes and workflows. One that has not ended, or is missing, is the worst.
func rank(phase wfv1.NodePhase) int {
	return slices.Index([]wfv1.NodePhase{wfv1.NodeError, wfv1.NodeFailed, wfv1.NodeOmitted, wfv1.NodeSkipped, wfv1.NodeSucceeded}, phase)
}

// compareNodes leaves a daemon's exit code to compareWithUndisturbed if Argo alone is held up. Only the hang has then let the daemon run to its end.
func (v *verdict) compareNodes(stock, got outcome, heldUp bool) {
	for name, want := range stock.nodes {
		have := got.nodes[name]
		if rank(have.phase) < rank(want.phase) {
			v.add(harm{worsePhase("a node", have.phase), name}, "node %s is %q, and %s under Argo alone", name, have.phase, want.phase)
			continue
		}
		// The exit code of a step that did better is rightly another.
		improved := rank(have.phase) > rank(want.phase)
		v.better = v.better || improved
		for output, value := range want.outputs {
			if heldUp && want.daemon && output == exitCode {
				continue
			}
			if other, found := have.outputs[output]; !found {
				v.add(lacks(name, output), "node %s lacks %s", name, output)
			} else if other != value && !improved {
				v.add(otherValue(name, output, value), "%s of node %s is %.200q, and %.200q under Argo alone", output, name, other, value)
			}
		}
	}
}

func (v *verdict) comparePods(stock, got outcome) {
	for name, stockRuns := range stock.pods {
		switch runs, stays := got.pods[name]; {
		case stockRuns:
		case runs:
			v.add(harm{"a pod still runs", name}, "the pod of %s still runs, and has ended under Argo alone", name)
		case !stays && stock.phase.Completed():
			v.add(harm{"a pod is gone", name}, "the pod of %s is gone, and Argo alone keeps it", name)
		}
	}
	for name, runs := range got.pods {
		_, kept := stock.pods[name]
		if !kept && (stock.phase.Completed() || rank(stock.nodes[name].phase) >= 0) {
			what := podStays
			if runs {
				what = "a pod stays and runs"
			}
			v.add(harm{what, name}, "the pod of %s stays, and is gone under Argo alone", name)
		}
	}
}

func (v *verdict) limitRuns(limit, got outcome, where string) {
	for name, have := range got.commands {
		if want := limit.commands[name].runs; have.runs > want {
			v.add(harm{runsMore, name}, "command %s ran %d times, and %d %s", name, have.runs, want, where)
		}
	}
}

// compareWithUndisturbed lets a step hang as it does under Argo alone, but not fail or lose outputs. Values may hold a run's own names.
func (v *verdict) compareWithUndisturbed(undisturbed, got outcome) {
	for name, want := range undisturbed.nodes {
		have := got.nodes[name]
		if want.phase != wfv1.NodeSucceeded || rank(have.phase) < 0 && !got.phase.Completed() {
			continue
		}
		if have.phase != want.phase {
			v.add(harm{worsePhase("a node", have.phase), name}, "node %s is %q, and %s with no sidecar", name, have.phase, want.phase)
			continue
		}
		for output := range want.outputs {
			if _, found := have.outputs[output]; !found {
				v.add(lacks(name, output), "node %s lacks %s, which it has with no sidecar", name, output)
			}
		}
	}
}
