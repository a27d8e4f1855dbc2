//go:build e2e

package e2e

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestPluginStopsAndDeletesOnlyItsWorkflowsFinishedPods(t *testing.T) {
	e := pluginInstalled(t, "plugin.allowDelete=true", "admissionPolicy.enabled=true")
	other := e.Submit("testdata/plugin/tidy.yaml", func(w *wfv1.Workflow) { w.Spec.Entrypoint, w.Spec.OnExit = "work", "" })
	e.AwaitPhase(other, wfv1.WorkflowSucceeded)
	otherDaemon := e.ContainerProcess(e.StepPod(other, "daemon"), "main")

	name := e.Submit("testdata/plugin/tidy.yaml")
	busy, pending := e.StepPod(name, "busy"), e.StepPod(name, "unschedulable")
	daemon, scratch, precious := e.StepPod(name, "daemon"), e.StepPod(name, "scratch"), e.StepPod(name, "precious")
	working := e.ContainerProcess(busy, "main")

	pluginEnds(t, e, name, "stop", wfv1.NodeSucceeded, "stopped=1", "skipped=0", "remaining=0")
	assert.EqualValues(t, 137, testenv.Status(e.Pod(daemon), "main").State.Terminated.ExitCode, "it ignores TERM")
	pluginEnds(t, e, name, "delete", wfv1.NodeSucceeded, "deleted=1", "skipped=0", "remaining=0")
	assert.Nil(t, e.Pod(scratch))
	pluginEnds(t, e, name, "again", wfv1.NodeSucceeded, "deleted=0", "skipped=0", "remaining=0")
	assert.NotNil(t, e.Pod(precious), "the selector spares it")
	assert.NotNil(t, e.Pod(daemon), "its phase spares it")
	assert.NotNil(t, e.Pod(pending), "its step has not ended")
	assert.True(t, working.Alive(), "its step still works")

	e.Shutdown(name, wfv1.ShutdownStrategyStop)
	pluginEnds(t, e, name, name+".onExit", wfv1.NodeSucceeded, "stopped=2", "skipped=0", "remaining=0")
	assert.False(t, working.Alive())
	assert.True(t, claimed("main")(e.Pod(busy)))
	e.AwaitPodGone(pending)
	nodes := e.AwaitPhase(name, wfv1.WorkflowFailed).Status.Nodes
	for _, step := range []string{"daemon", "scratch"} {
		assert.Equal(t, wfv1.NodeSucceeded, nodes.FindByDisplayName(step).Phase, step)
	}

	assert.True(t, otherDaemon.Alive())
	assert.NotContains(t, e.Logs(e.StepPod(other, "daemon"), "main"), "got TERM")
	pods := e.WorkflowPods(other)
	assert.Len(t, pods, 3)
	for _, pod := range pods {
		assert.Nil(t, pod.DeletionTimestamp, pod.Name)
		for _, writer := range pod.ManagedFields {
			assert.NotEqual(t, "podsweep", writer.Manager, pod.Name)
		}
	}
}

func TestPluginFailsAStepWithTheCause(t *testing.T) {
	e := pluginInstalled(t)
	name := e.Submit("testdata/plugin/refused.yaml")
	for step, cause := range map[string]string{
		"field":   `unknown field "selecter"`,
		"action":  `unknown action "purge"`,
		"delete":  "plugin.allowDelete",
		"foreign": "no plugin executed the template",
	} {
		assert.Contains(t, pluginEnds(t, e, name, step, wfv1.NodeFailed), cause)
	}

	message := pluginEnds(t, e, name, "impatient", wfv1.NodeFailed, "stopped=0", "skipped=0", "remaining=1")
	assert.Contains(t, message, "timed out after 20s")
	assert.Contains(t, message, e.StepPod(name, "daemon"))

	e.Shutdown(name, wfv1.ShutdownStrategyStop)
	assert.Contains(t, pluginEnds(t, e, name, name+".onExit", wfv1.NodeSucceeded, "stopped=0", "skipped=1", "remaining=0"), "plugin.allowDelete")
	assert.Equal(t, corev1.PodPending, e.Pod(e.StepPod(name, "unschedulable")).Status.Phase)
}

func TestPluginGoesByTheRecipesOfTheRunningPodsweep(t *testing.T) {
	e := pluginInstalled(t, "controller.enabled=true", "singleNamespace=true", "config.stop=off", "rbac.stateReaders=null",
		"config.recipes[0].container=collector", "config.recipes[0].stop=never")
	name := e.Submit("testdata/plugin/collector.yaml")
	assert.Contains(t, pluginEnds(t, e, name, "stop", wfv1.NodeSucceeded, "stopped=0", "skipped=1", "remaining=0"), "LeftToFinish")
	daemon := e.StepPod(name, "daemon")
	assert.Contains(t, e.Logs(daemon, "main"), "got TERM")
	assert.NotContains(t, e.Logs(daemon, "collector"), "got TERM")
}

func TestPluginStopsADaemonWhoseEndArgoIsSlowToSave(t *testing.T) {
	e := parallel(t)
	gate, save := apiproxy.Gate()
	pluginInstall(t, e).Proxy.On(func(r apiproxy.Request) bool {
		return apiproxy.Is("update", "workflows")(r) && bytes.Contains(r.Body, []byte(`"displayName":"second"`))
	}, gate)
	name := e.Submit("testdata/plugin/twice.yaml")
	pluginEnds(t, e, name, "first(0)", wfv1.NodeSucceeded, "stopped=0", "skipped=0", "remaining=0")

	// The plugin says so only once it has held a call for some seconds.
	e.Await("the second stop to wait for the save", func() bool {
		return strings.Contains(e.Kubectl("get", "workflowtaskset", name, "--output=jsonpath={.status}"), "waiting for Argo to save the workflow")
	})
	save()
	pluginEnds(t, e, name, "second(0)", wfv1.NodeSucceeded, "stopped=1", "skipped=0", "remaining=0")
	assert.Contains(t, e.Logs(e.StepPod(name, "daemon"), "main"), "got TERM")
	log := e.Kubectl("logs", "--all-containers", componentPod(e, "agent"))
	assert.Len(t, regexp.MustCompile(`update\W+saved`).FindAllString(log, -1), 2, "each stop knew its node, and did not wait for its time to be up")
}

// pluginInstalled leaves all cleanup to the plugin: Argo's own is off, and unless the values say so there is no podsweep run.
func pluginInstalled(t *testing.T, values ...string) *testenv.Env {
	t.Helper()
	e := parallel(t)
	pluginInstall(t, e, values...)
	return e
}

// pluginInstall returns Argo's controller.
func pluginInstall(t *testing.T, e *testenv.Env, values ...string) *testenv.Process {
	t.Helper()
	installChart(t, e, append([]string{"controller.enabled=false", "plugin.enabled=true", "plugin.namespaces={" + e.Namespace + "}"}, values...)...)
	// Argo's own Role lacks this right. Without it, Argo may not look at a workflow again after a plugin step has ended.
	account := e.NewAccount(append(e.ArgoRules(), testenv.Allow("workflowtasksets/status.argoproj.io", "patch")))
	argo := e.StartArgoWith(testenv.ArgoOptions{Options: testenv.Options{
		Account: account,
		Args:    []string{"--executor-plugins", noArgoCleanup},
		Env:     []string{"ARGO_AGENT_CPU_LIMIT=1"},
	}})
	argo.AwaitOutput("Executor plugin added")
	return argo
}

// pluginEnds waits for a step to end, checks its phase and outputs, and returns its message.
func pluginEnds(t *testing.T, e *testenv.Env, workflow, step string, phase wfv1.NodePhase, outputs ...string) string {
	t.Helper()
	var node *wfv1.NodeStatus
	e.AwaitWorkflow(workflow, func(w *wfv1.Workflow) bool {
		node = w.Status.Nodes.FindByDisplayName(step)
		return node != nil && node.Fulfilled()
	})
	var got []string
	if node.Outputs != nil {
		for _, parameter := range node.Outputs.Parameters {
			got = append(got, parameter.Name+"="+parameter.GetValue())
		}
	}
	assert.Equal(t, phase, node.Phase, "%s: %s", step, node.Message)
	assert.Equal(t, outputs, got, "%s: %s", step, node.Message)
	return node.Message
}
