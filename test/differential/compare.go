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
	// reports names the nodes whose late sidecar reported.
	reports sets.Set[string]
	// pods has the pods that remain, and is true for those that have not ended.
	pods map[string]bool
}

type node struct {
	phase   wfv1.NodePhase
	outputs map[string]string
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

// verdict is how a run with podsweep compares with the run under Argo alone.
type verdict struct {
	// worse has a sentence for each harm. Any harm outweighs better.
	worse  []string
	better bool
}

func (v *verdict) harm(format string, args ...any) {
	v.worse = append(v.worse, fmt.Sprintf(format, args...))
}

// compare judges got against stock. Where a sidecar hangs Argo alone, stock says nothing of the steps that it never reached.
// Then undisturbed, Argo's run with no sidecar, says what they should do. It is nil if there is no such run to go by.
func compare(stock, got outcome, undisturbed *outcome) (v verdict) {
	if stock.phase.Completed() && rank(wfv1.NodePhase(got.phase)) < rank(wfv1.NodePhase(stock.phase)) {
		v.harm("the workflow is %q, and %s under Argo alone", got.phase, stock.phase)
	}
	v.better = stock.hung() && !got.hung() || rank(wfv1.NodePhase(got.phase)) > rank(wfv1.NodePhase(stock.phase))
	v.compareNodes(stock, got)
	for name, want := range stock.commands {
		if runs := got.commands[name].runs; runs < want.runs && !want.cancelled {
			v.harm("command %s ran %d times, and %d under Argo alone", name, runs, want.runs)
		}
	}
	for name := range stock.reports.Difference(got.reports) {
		v.harm("the report of the late sidecar of %s is lost", name)
	}
	v.comparePods(stock, got)
	switch {
	case stock.phase.Completed():
		v.limitRuns(stock, got, "under Argo alone")
	case undisturbed != nil && undisturbed.phase.Completed():
		v.limitRuns(*undisturbed, got, "with no sidecar")
		v.compareWithUndisturbed(*undisturbed, got)
	}
	slices.Sort(v.worse)
	return v
}

// rank orders the phases of nodes and workflows. One that has not ended, or is missing, is the worst.
func rank(phase wfv1.NodePhase) int {
	return slices.Index([]wfv1.NodePhase{wfv1.NodeError, wfv1.NodeFailed, wfv1.NodeOmitted, wfv1.NodeSkipped, wfv1.NodeSucceeded}, phase)
}

func (v *verdict) compareNodes(stock, got outcome) {
	for name, want := range stock.nodes {
		have := got.nodes[name]
		if rank(have.phase) < rank(want.phase) {
			v.harm("node %s is %q, and %s under Argo alone", name, have.phase, want.phase)
			continue
		}
		// The exit code of a step that did better is rightly another.
		improved := rank(have.phase) > rank(want.phase)
		v.better = v.better || improved
		for output, value := range want.outputs {
			if other, found := have.outputs[output]; !found {
				v.harm("node %s lacks %s", name, output)
			} else if other != value && !improved {
				v.harm("%s of node %s is not %.200q, as it is under Argo alone", output, name, value)
			}
		}
	}
}

func (v *verdict) comparePods(stock, got outcome) {
	for name, stockRuns := range stock.pods {
		switch runs, stays := got.pods[name]; {
		case stockRuns:
		case runs:
			v.harm("the pod of %s still runs, and has ended under Argo alone", name)
		case !stays && stock.phase.Completed():
			v.harm("the pod of %s is gone, and Argo alone keeps it", name)
		}
	}
	for name := range got.pods {
		_, kept := stock.pods[name]
		if !kept && (stock.phase.Completed() || rank(stock.nodes[name].phase) >= 0) {
			v.harm("the pod of %s stays, and is gone under Argo alone", name)
		}
	}
}

func (v *verdict) limitRuns(limit, got outcome, where string) {
	for name, have := range got.commands {
		if want := limit.commands[name].runs; have.runs > want {
			v.harm("command %s ran %d times, and %d %s", name, have.runs, want, where)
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
			v.harm("node %s is %q, and %s with no sidecar", name, have.phase, want.phase)
			continue
		}
		for output := range want.outputs {
			if _, found := have.outputs[output]; !found {
				v.harm("node %s lacks %s, which it has with no sidecar", name, output)
			}
		}
	}
}

// rounds is how often in a row a harm must show before it counts.
const rounds = 4

// confirm plays rounds for as long as some harm has shown in each of them, and returns those harms.
// A value that changes between Argo's own runs is in the harm's sentence, so it never counts.
func confirm(play func(round int) (harms []string)) (confirmed []string, played int) {
	lasting := sets.New(play(0)...)
	for played = 1; played < rounds && len(lasting) > 0; played++ {
		lasting = lasting.Intersection(sets.New(play(played)...))
	}
	return sets.List(lasting), played
}
