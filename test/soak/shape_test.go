//go:build e2e

package soak

import (
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
)

const (
	// unreachable is the shape whose every exec is swallowed.
	unreachable = "unreachable"
	// retried is the shape that fails, and is then retried under the same pod name.
	retried = "retried"

	ok     = wfv1.NodeSucceeded
	failed = wfv1.NodeFailed
)

// steps holds the phase of each pod and container node, by its display name less the workflow's name.
type steps map[string]wfv1.NodePhase

// shape is a kind of workflow, and how it must end.
type shape struct {
	name string
	// entrypoint is a template of shapes.yaml. It defaults to the name.
	entrypoint, onExit, script string

	phase wfv1.WorkflowPhase
	steps steps
}

// injected is the cheapest shape that needs an exec.
var injected = shape{name: "injected", phase: wfv1.WorkflowSucceeded, steps: steps{"": ok}}

var shapes = []shape{
	injected,
	{name: "plain", script: "sleep 2", phase: wfv1.WorkflowSucceeded, steps: steps{"": ok}},
	{name: "failing", phase: wfv1.WorkflowFailed, steps: steps{"": failed}},
	{name: "declared", phase: wfv1.WorkflowSucceeded, steps: steps{"": ok}},
	{name: "deaf", phase: wfv1.WorkflowSucceeded, steps: steps{"": ok}},
	{name: "shell-less", phase: wfv1.WorkflowSucceeded, steps: steps{"": ok}},
	{name: unreachable, entrypoint: "injected", phase: wfv1.WorkflowSucceeded, steps: steps{"": ok}},
	{name: retried, entrypoint: "injected", script: "exit 3", phase: wfv1.WorkflowSucceeded, steps: steps{"": ok}},
	{name: "second-try", phase: wfv1.WorkflowSucceeded, steps: steps{"(0)": failed, "(1)": ok}},
	{name: "exit-handler", entrypoint: "failing", onExit: "injected", phase: wfv1.WorkflowFailed, steps: steps{"": failed, ".onExit": ok}},
	{name: "steps", phase: wfv1.WorkflowSucceeded, steps: steps{"first": ok, "second": ok}},
	{name: "large", phase: wfv1.WorkflowSucceeded, steps: steps{"first": ok, "second": ok}},
	{name: "dag", phase: wfv1.WorkflowFailed, steps: steps{"first": ok, "second": failed}},
	{name: "container-set", phase: wfv1.WorkflowSucceeded, steps: steps{"": ok, "first": ok, "second": ok}},
	{name: "failing-set", phase: wfv1.WorkflowFailed, steps: steps{"": failed, "endless": failed, "failing": failed}},
	{name: "daemon", script: "sleep 1", phase: wfv1.WorkflowSucceeded, steps: steps{"server": ok, "client": ok}},
	{name: "deaf-daemon", script: "sleep 1", phase: wfv1.WorkflowSucceeded, steps: steps{"server": ok, "client": ok}},
}

var strategies = []wfv1.PodGCStrategy{
	wfv1.PodGCOnPodNone, wfv1.PodGCOnPodCompletion, wfv1.PodGCOnPodSuccess, wfv1.PodGCOnWorkflowCompletion, wfv1.PodGCOnWorkflowSuccess,
}

// collects is Argo's definition of podGC.
func collects(w *wfv1.Workflow, podSucceeded bool) bool {
	switch w.Spec.PodGC.GetStrategy() {
	case wfv1.PodGCOnPodCompletion, wfv1.PodGCOnWorkflowCompletion:
		return true
	case wfv1.PodGCOnPodSuccess:
		return podSucceeded
	case wfv1.PodGCOnWorkflowSuccess:
		return w.Status.Successful()
	default:
		return false
	}
}

// podName puts the template's name before the hash in the node's ID, as Argo does.
func podName(w *wfv1.Workflow, node *wfv1.NodeStatus) string {
	if node.ID == w.Name {
		return w.Name
	}
	return w.Name + "-" + node.TemplateName + strings.TrimPrefix(node.ID, w.Name)
}
