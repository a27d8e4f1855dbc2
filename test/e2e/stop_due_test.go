//go:build e2e

package e2e

import (
	"slices"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// It runs alone, since a wait that is starved of CPU for ten seconds rightly gets TERM.
func TestStopCostsAnOrdinaryStepNoExecAndOneWrite(t *testing.T) {
	e := alone(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	began := time.Now()
	name := e.Submit(meshed, func(w *wfv1.Workflow) { w.Spec.Templates[0].Metadata = wfv1.Metadata{} })

	meshedSucceeds(t, e, name)
	e.AwaitPod(name, testenv.LabelledCompleted)
	writes := podsweep.Proxy.Requests(func(r apiproxy.Request) bool {
		return apiproxy.Writes(r) && r.Namespace == e.Namespace && r.Time.After(began)
	})
	require.Len(t, writes, 1)
	assert.Equal(t, "patch", writes[0].Verb)
	podsweep.AwaitOutput(`"pod":"`+name, `"action":"Label"`, `"reason":"Kept"`)
}

func TestStopEndsDaemonsOnceTheyAreNotNeeded(t *testing.T) {
	e := parallel(t)
	e.Kubectl("create", "-f", "testdata/stop/daemon-template.yaml")
	startArgoWithFinalizer(e)
	podsweep := e.StartPodsweep("--gc=off")
	workflows := []string{
		e.Submit("testdata/stop/daemon.yaml", testenv.Named("inline")),
		e.Submit("testdata/stop/daemon.yaml", testenv.Named("by-reference"), func(w *wfv1.Workflow) {
			step := &w.GetTemplateByName("with-daemon").Steps[0].Steps[0]
			step.Template, step.TemplateRef = "", &wfv1.TemplateRef{Name: "daemons", Template: "server"}
		}),
	}

	daemons := map[string]cluster.ContainerProcess{}
	for _, name := range workflows {
		e.AwaitPod(e.StepPod(name, "client"), testenv.Running("main"))
		daemons[name] = e.ContainerProcess(e.StepPod(name, "server"), "main")
	}
	e.Consistently("the daemons are left alone", 3*time.Second, func() bool {
		return len(podsweep.Proxy.Requests(apiproxy.Writes.Named("server"))) == 0
	})
	for _, name := range workflows {
		stopOpenGate(e, e.StepPod(name, "client"))
	}
	for _, name := range workflows {
		daemon := e.AwaitPod(e.StepPod(name, "server"), stopPodEnded)
		assert.Empty(t, daemon.Finalizers, "Argo would never release a labelled pod")
		assert.False(t, daemons[name].Alive())
		assert.Equal(t, wfv1.WorkflowRunning, e.Workflow(name).Status.Phase)
		stopOpenGate(e, e.StepPod(name, "later"))
	}
	for _, name := range workflows {
		stopAllNodesSucceeded(t, e.AwaitPhase(name, wfv1.WorkflowSucceeded))
	}
}

func TestStopWaitsForAnUploadThroughTheMesh(t *testing.T) {
	e := parallel(t)
	e.StartArgoWith(testenv.ArgoOptions{ThroughMesh: true, Options: testenv.Options{Args: []string{noArgoCleanup}}})
	podsweep := e.StartPodsweep()
	release := e.Bucket.Hold()
	name := e.Submit(meshed, withArchivedLogs, withGrace(1))
	e.Await("the upload to begin", func() bool { return e.Bucket.Waiting() == 1 })
	wait, proxy := e.ContainerProcess(name, testenv.Uploader()), e.ContainerProcess(name, "proxy")

	// To wait, TERM only means that it need not wait for main any longer.
	e.AwaitPod(name, func(pod *corev1.Pod) bool { return !argo.StopRecordOf(pod, testenv.Uploader()).Term.IsZero() })
	e.Consistently("both outlive the grace", 5*time.Second, func() bool { return wait.Alive() && proxy.Alive() })
	assert.Empty(t, stopExecs(podsweep, name, "proxy"))

	release()
	assert.Zero(t, argo.StopRecordOf(meshedSucceeds(t, e, name), testenv.Uploader()).KubeletStop)
	assertLogSaved(t, e, name, name, "working")
}

func TestStopAfterAMainHasFailed(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	// An outage uses up the attempts at wait's TERM.
	outage := podsweep.Proxy.On(apiproxy.Execs.Named("oom"), apiproxy.Reset)
	oom := e.Submit("testdata/stop/oom.yaml")
	set := e.Submit("testdata/stop/container-set.yaml")

	e.AwaitPhase(set, wfv1.WorkflowFailed)
	assert.Contains(t, e.Logs(set, "endless"), "got TERM")
	podsweep.AwaitOutput(set, `"reason":"MainFailed"`, `"container":"endless"`)

	e.AwaitPod(oom, func(pod *corev1.Pod) bool { return argo.StopRecordOf(pod, testenv.Uploader()).Undeliverable != "" })
	outage.Remove()
	e.AwaitPhase(oom, wfv1.WorkflowFailed)
	pod := e.Pod(oom)
	assert.Equal(t, "OOMKilled", testenv.Status(pod, "main").State.Terminated.Reason)
	assert.Zero(t, argo.StopRecordOf(pod, testenv.Uploader()).KubeletStop)
	assert.Zero(t, testenv.Status(pod, testenv.Uploader()).State.Terminated.ExitCode)
	assertLogSaved(t, e, oom, oom, "working")
}

func TestStopFollowsArgoStopAndTerminate(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	stopped := e.Submit("testdata/stop/shutdown.yaml", testenv.Named("stopped"))
	terminated := e.Submit("testdata/stop/shutdown.yaml", testenv.Named("terminated"))

	running, unschedulable := map[string]string{}, map[string]string{}
	for _, name := range []string{stopped, terminated} {
		running[name], unschedulable[name] = e.StepPod(name, "running"), e.StepPod(name, "unschedulable")
		stopAwaitWork(e, running[name])
		e.Shutdown(name, wfv1.ShutdownStrategyStop)
	}
	for name := range running {
		e.AwaitPod(running[name], stopPodEnded)
		assertLogSaved(t, e, name, running[name], "got TERM")
		e.AwaitPodGone(unschedulable[name])
		e.AwaitPod(e.StepPod(name, "handler"), testenv.Running("main"))
	}
	assert.Empty(t, podsweep.Proxy.Requests(apiproxy.Writes.Named("handler")))

	stopOpenGate(e, e.StepPod(stopped, "handler"))
	nodes := e.AwaitPhase(stopped, wfv1.WorkflowFailed).Status.Nodes
	assert.Equal(t, wfv1.NodeSucceeded, nodes.FindByName(stopped+".onExit").Phase)
	assert.Equal(t, wfv1.NodeFailed, nodes.FindByDisplayName("running").Phase)

	e.Shutdown(terminated, wfv1.ShutdownStrategyTerminate)
	handler := e.AwaitPod(e.StepPod(terminated, "handler"), stopPodEnded)
	assert.EqualValues(t, 143, testenv.Status(handler, "main").State.Terminated.ExitCode)
	e.AwaitPhase(terminated, wfv1.WorkflowFailed)
}

func TestStopTerminatesAWorkflowWhoseNodesAreOffloaded(t *testing.T) {
	e := parallel(t)
	e.StartArgoWith(testenv.ArgoOptions{Offload: true, Options: testenv.Options{Args: []string{noArgoCleanup}}})
	podsweep := e.StartPodsweep()
	name := e.Submit("testdata/stop/shutdown.yaml")
	running, unschedulable := e.StepPod(name, "running"), e.StepPod(name, "unschedulable")
	stopAwaitWork(e, running)
	status := e.AwaitWorkflow(name, func(w *wfv1.Workflow) bool { return w.Status.IsOffloadNodeStatus() }).Status
	require.Empty(t, status.Nodes)
	assert.Empty(t, podsweep.Proxy.Requests(apiproxy.Execs))

	e.Shutdown(name, wfv1.ShutdownStrategyTerminate)
	e.AwaitPod(running, stopPodEnded)
	e.AwaitPodGone(unschedulable)
	e.AwaitPhase(name, wfv1.WorkflowFailed)
}

func TestStopLeavesAnArtifactGCPodForArgoToRead(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep("--retain-succeeded=0s")
	name := e.Submit("testdata/artifact-gc.yaml")

	w := e.AwaitWorkflow(name, func(w *wfv1.Workflow) bool { return w.Status.Fulfilled() && len(w.Finalizers) == 0 })
	assert.False(t, slices.ContainsFunc(w.Status.Conditions, func(c wfv1.Condition) bool { return c.Type == wfv1.ConditionTypeArtifactGCError }))
	assert.NotContains(t, e.Bucket.Keys(), "answer.txt")
	writes := podsweep.Proxy.Requests(apiproxy.Writes.Named("artgc"))
	require.NotEmpty(t, writes)
	assert.Equal(t, "proxy", writes[0].Query.Get("container"))
	for _, write := range writes[1:] {
		assert.NotEqual(t, "delete", write.Verb)
		assert.NotContains(t, string(write.Body), "labels")
	}
}

func TestStopReportsASidecarThatCannotStart(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	name := e.Submit(meshed, withSidecars(missingProxy))

	assert.Contains(t, e.AwaitEvent(name, "SidecarCannotStart").Message, "ErrImageNeverPull")
	uid := e.Pod(name).UID
	e.Consistently("the step does not run twice", 3*time.Second, func() bool { return e.Pod(name).UID == uid })
	assert.Empty(t, podsweep.Proxy.Requests(apiproxy.Writes.Named(name)))

	// The remedy that the Event names.
	e.Shutdown(name, wfv1.ShutdownStrategyStop)
	e.AwaitPhase(name, wfv1.WorkflowFailed)
	e.AwaitPodGone(name)
}

func TestStopSparesARetriedPodWhileTheWorkflowCacheLags(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	name := e.Submit("testdata/stop/endless.yaml")
	stopAwaitWork(e, name)
	e.Shutdown(name, wfv1.ShutdownStrategyTerminate)
	first := e.AwaitPod(name, stopPodEnded, testenv.LabelledCompleted)
	e.AwaitPhase(name, wfv1.WorkflowFailed)

	// podsweep's cache keeps showing the node as ended. The rest is what `argo retry` does.
	podsweep.Proxy.HoldWatches("workflows")
	require.NoError(t, e.Pods.Delete(t.Context(), name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}))
	e.AwaitPodGone(name)
	retried := time.Now()
	e.Kubectl("patch", "workflow", name, "--type=merge", "--patch", `{
		"metadata": {"labels": {"workflows.argoproj.io/completed": null, "workflows.argoproj.io/phase": "Running"}},
		"spec": {"shutdown": null},
		"status": {"phase": "Running", "finishedAt": null, "message": null, "nodes": null, "conditions": null}}`)

	second := e.AwaitPod(name, testenv.Running("main"))
	require.NotEqual(t, first.UID, second.UID)
	process := e.ContainerProcess(name, "main")
	e.Consistently("the new pod runs on", 3*time.Second, process.Alive)
	since := func(match apiproxy.Match) []apiproxy.Request {
		return podsweep.Proxy.Requests(func(r apiproxy.Request) bool { return match(r) && !signOfLife(r) && r.Time.After(retried) })
	}
	assert.NotEmpty(t, since(apiproxy.Is("get", "workflows")), "the stale cache must have called for an action")
	assert.Empty(t, since(apiproxy.Writes))
	assert.NotContains(t, e.Logs(name, "main"), "got TERM")
}
