package testenv

import (
	"fmt"
	"regexp"
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Submit creates the Workflow in a YAML file, after the changes, and returns its name.
func (e *Env) Submit(path string, changes ...func(*wfv1.Workflow)) string {
	e.t.Helper()
	created, err := e.Workflows.Create(e.t.Context(), decodeFile(e, path, changes...), metav1.CreateOptions{})
	e.must(err)
	return created.Name
}

// Named is a change for Submit. The names of a workflow's pods start with its own.
func Named(name string) func(*wfv1.Workflow) {
	return func(workflow *wfv1.Workflow) { workflow.Name, workflow.GenerateName = name, "" }
}

// Workflow reads a workflow.
func (e *Env) Workflow(name string) *wfv1.Workflow {
	e.t.Helper()
	workflow, err := e.Workflows.Get(e.t.Context(), name, metav1.GetOptions{})
	e.must(err)
	return workflow
}

// Shutdown does what `argo stop` or `argo terminate` does.
func (e *Env) Shutdown(name string, strategy wfv1.ShutdownStrategy) {
	e.t.Helper()
	_, err := e.Workflows.Patch(e.t.Context(), name, types.MergePatchType, fmt.Appendf(nil, `{"spec": {"shutdown": %q}}`, strategy), metav1.PatchOptions{})
	e.must(err)
}

// AwaitWorkflow waits until the workflow meets the condition, and returns it.
func (e *Env) AwaitWorkflow(name string, condition func(*wfv1.Workflow) bool) (workflow *wfv1.Workflow) {
	e.t.Helper()
	e.poll("workflow "+name, func() (ok bool, err error) {
		workflow, err = e.Workflows.Get(e.t.Context(), name, metav1.GetOptions{})
		return err == nil && condition(workflow), err
	})
	return workflow
}

// AwaitPhase waits until the workflow is in that phase. It fails at once if the workflow ends in another.
func (e *Env) AwaitPhase(name string, phase wfv1.WorkflowPhase) *wfv1.Workflow {
	e.t.Helper()
	workflow := e.AwaitWorkflow(name, func(w *wfv1.Workflow) bool { return w.Status.Phase == phase || w.Status.Phase.Completed() })
	if workflow.Status.Phase != phase {
		e.t.Fatalf("workflow %s is %s, not %s: %s", name, workflow.Status.Phase, phase, workflow.Status.Message)
	}
	return workflow
}

// WorkflowPods lists the pods that carry the workflow's label.
func (e *Env) WorkflowPods(workflow string) []corev1.Pod {
	e.t.Helper()
	list, err := e.Pods.List(e.t.Context(), metav1.ListOptions{LabelSelector: common.LabelKeyWorkflow + "=" + workflow})
	e.must(err)
	return list.Items
}

// AwaitSteps waits until that many pods of the workflow are Running and their mains have logged "up", and returns their names.
func (e *Env) AwaitSteps(workflow string, count int) (names []string) {
	e.t.Helper()
	e.Await(fmt.Sprintf("%d pods of workflow %s", count, workflow), func() bool { return len(e.WorkflowPods(workflow)) == count })
	for _, pod := range e.WorkflowPods(workflow) {
		e.AwaitPod(pod.Name, Running("main"), Running(Uploader()))
		e.AwaitLog(pod.Name, "main", "up")
		names = append(names, pod.Name)
	}
	return names
}

// StepPod waits for a pod of the workflow to run the template, and returns its name.
// An entrypoint that is itself a container needs no look-up: its pod has the workflow's name.
func (e *Env) StepPod(workflow, template string) (name string) {
	e.t.Helper()
	e.Await(fmt.Sprintf("a pod of workflow %s for template %s", workflow, template), func() bool {
		pods := e.WorkflowPods(workflow)
		// Argo appends a hash, in decimal.
		pattern := regexp.MustCompile("^" + regexp.QuoteMeta(workflow+"-"+template) + `-\d+$`)
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pattern.MatchString(pod.Name) })
		if i >= 0 {
			name = pods[i].Name
		}
		return i >= 0
	})
	return name
}
