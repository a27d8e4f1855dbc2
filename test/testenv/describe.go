package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/argoproj/argo-workflows/v3/workflow/common"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/cluster"
)

// shownLines bounds each part of a failed test's output. The files in the log directory are whole.
const shownLines = 40

// describe tells what a person would look up first, and saves the whole objects beside the logs.
func (e *Env) describe(ctx context.Context) string {
	var text strings.Builder
	section := func(title string, lines []string, err error) {
		if err != nil {
			lines = []string{err.Error()}
		}
		fmt.Fprintf(&text, "--- %s\n%s\n", title, strings.Join(lines[max(0, len(lines)-shownLines):], "\n"))
	}
	workflows, err := e.describeWorkflows(ctx)
	section("workflows", workflows, err)
	pods, err := e.describePods(ctx)
	section("pods", pods, err)
	events, err := e.describeEvents(ctx)
	section("events, without the routine ones", events, err)
	for _, process := range e.processes {
		if process.name != argoProgram {
			section(process.name, []string{process.Tail(shownLines)}, nil)
		}
	}
	objects := cluster.Run(exec.CommandContext(ctx, "kubectl", "--namespace", e.Namespace, "get", "workflows,pods,events", "-o", "yaml"))
	err = os.WriteFile(filepath.Join(e.logs, "objects.yaml"), []byte(objects.Stdout+objects.Stderr), 0o644)
	section("whole logs and objects", []string{e.logs}, err)
	return "namespace " + e.Namespace + "\n" + text.String()
}

func (e *Env) describeWorkflows(ctx context.Context) (lines []string, err error) {
	list, err := e.Workflows.List(ctx, metav1.ListOptions{Limit: shownLines})
	if err != nil {
		return nil, err
	}
	for _, workflow := range list.Items {
		lines = append(lines, fmt.Sprintf("%s %s %s", workflow.Name, workflow.Status.Phase, workflow.Status.Message))
		for _, node := range workflow.Status.Nodes {
			lines = append(lines, fmt.Sprintf("  %s %s %s %s", node.Type, node.DisplayName, node.Phase, node.Message))
		}
	}
	return lines, nil
}

func (e *Env) describePods(ctx context.Context) (lines []string, err error) {
	list, err := e.Pods.List(ctx, metav1.ListOptions{Limit: shownLines})
	if err != nil {
		return nil, err
	}
	for _, pod := range list.Items {
		line := fmt.Sprintf("%s %s terminating=%t completed=%s", pod.Name, pod.Status.Phase, pod.DeletionTimestamp != nil, pod.Labels[common.LabelKeyCompleted])
		for _, status := range statuses(&pod) {
			line += fmt.Sprintf(" %s:%s", status.Name, describeState(status.State))
		}
		lines = append(lines, line+" "+pod.Status.Message)
	}
	return lines, nil
}

func describeState(state corev1.ContainerState) string {
	switch {
	case state.Terminated != nil:
		return fmt.Sprintf("%s(%d)", state.Terminated.Reason, state.Terminated.ExitCode)
	case state.Waiting != nil:
		return state.Waiting.Reason
	default:
		return "Running"
	}
}

func (e *Env) describeEvents(ctx context.Context) (lines []string, err error) {
	list, err := e.Cluster.Kube.CoreV1().Events(e.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	routine := []string{"Scheduled", "Pulled", "Created", "Started", "WorkflowRunning", "WorkflowNodeRunning"}
	for _, event := range list.Items {
		if !slices.Contains(routine, event.Reason) {
			lines = append(lines, fmt.Sprintf("%s %s %s: %s", event.LastTimestamp.Format("15:04:05"), event.InvolvedObject.Name, event.Reason, event.Message))
		}
	}
	slices.Sort(lines)
	return lines, nil
}
