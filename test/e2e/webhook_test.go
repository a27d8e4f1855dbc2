//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	nativeKey      = "podsweep/native"
	movedKey       = "podsweep/moved"
	webhookReviews = "podsweep_webhook_reviews_total"
)

// withNoWayToSignal starts Argo, with its own cleanup, and podsweep, where every exec stalls and the image patch is refused.
func withNoWayToSignal(e *testenv.Env, options testenv.ArgoOptions) (podsweep *testenv.Process) {
	refuseImagePatches(e, "only signed images")
	e.StartArgoWith(options).Proxy.On(apiproxy.Execs, apiproxy.Swallow)
	podsweep = startWithoutEphemeral(e, "--exec-timeout=1s")
	podsweep.Proxy.On(apiproxy.Execs, apiproxy.Swallow)
	return podsweep
}

// watchDeletedPods returns a function that waits for a workflow's pod to be deleted, and returns it as it last was.
func watchDeletedPods(t *testing.T, e *testenv.Env) func(workflow string) *corev1.Pod {
	watcher, err := e.Pods.Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	t.Cleanup(watcher.Stop)
	var deleted sync.Map
	go func() {
		for event := range watcher.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && event.Type == watch.Deleted {
				deleted.Store(pod.Labels[argo.WorkflowLabel], pod)
			}
		}
	}()
	return func(workflow string) (pod *corev1.Pod) {
		e.Await("the pod of "+workflow+" to be deleted", func() bool {
			found, _ := deleted.Load(workflow)
			pod, _ = found.(*corev1.Pod)
			return pod != nil
		})
		return pod
	}
}

func TestWebhookEndsSidecarsThatNoSignalEndsWell(t *testing.T) {
	e := parallel(t)
	e.Kubectl("create", "role", "apply", "--verb=create,get", "--resource=configmaps")
	e.Kubectl("create", "rolebinding", "apply", "--role=apply", "--serviceaccount="+e.Namespace+":default")
	withNoWayToSignal(e, testenv.ArgoOptions{})
	webhook := e.StartWebhook("--config", "testdata/webhook/recipes.yaml")
	collected := func(w *wfv1.Workflow) {
		w.Spec.PodGC = gcRule(wfv1.PodGCOnPodSuccess, "0s")
		w.Spec.PodSpecPatch = "terminationGracePeriodSeconds: 2"
	}
	exits := func(code string) func(*wfv1.Workflow) {
		return withSidecars(`{name: proxy, image: "podsweep.test/busybox:1", command: [/sidecar, -exit-code=` + code + `]}`)
	}
	deleted := watchDeletedPods(t, e)
	codes := map[string]int32{
		e.Submit(meshed, collected, testenv.Named("exits-1"), exits("1")):                           1,
		e.Submit(meshed, collected, testenv.Named("deaf"), withSidecars(deafProxy)):                 137,
		e.Submit(meshed, collected, testenv.Named("no-shell"), withSidecars(noShellProxy)):          0,
		e.Submit("testdata/stop/resource.yaml", collected, testenv.Named("resource"), exits("143")): 143,
	}
	for name, code := range codes {
		stopAllNodesSucceeded(t, e.AwaitPhase(name, wfv1.WorkflowSucceeded))
		pod := deleted(name)
		assert.Equal(t, corev1.PodSucceeded, pod.Status.Phase, name)
		assert.Equal(t, "proxy", pod.Annotations[movedKey], name)
		proxy := testenv.Status(pod, "proxy")
		require.NotNil(t, proxy.State.Terminated, name)
		assert.Equal(t, code, proxy.State.Terminated.ExitCode, name)
		assert.Zero(t, proxy.RestartCount, name)
	}
	assert.Len(t, strings.Fields(e.Kubectl("get", "configmaps", "--selector=applied-by=resource", "--output=name")), 1)
	assert.GreaterOrEqual(t, webhook.Metric(webhookReviews, "outcome=moved"), float64(len(codes)))

	// Argo keeps its finalizer on the workflow until the pod that deletes its artifact has succeeded.
	w := e.AwaitWorkflow(e.Submit("testdata/artifact-gc.yaml"), func(w *wfv1.Workflow) bool { return w.Status.Fulfilled() && len(w.Finalizers) == 0 })
	assert.False(t, slices.ContainsFunc(w.Status.Conditions, func(c wfv1.Condition) bool { return c.Type == wfv1.ConditionTypeArtifactGCError }))
	assert.NotContains(t, e.Bucket.Keys(), "answer.txt")
}

// Argo reads a failed pod's init containers first. docs/reference/webhook.md states this limit.
func TestWebhookDoesNotHideThatMainFailed(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	e.StartWebhook("--config", "testdata/webhook/recipes.yaml")
	name := e.Submit(meshed, withSidecars(`{name: proxy, image: "podsweep.test/sidecar:1", args: [-exit-code=1]}`), func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Container.Command = []string{"sh", "-c", "touch /tmp/answer; exit 7"}
	})
	node := e.AwaitPhase(name, wfv1.WorkflowFailed).Status.Nodes[name]
	assert.Equal(t, "7", *node.Outputs.ExitCode)
	assert.Contains(t, node.Message, "(exit code 1)")
}

func TestWebhookKeepsTheMeshUpForTheUploadAndTheLastFlush(t *testing.T) {
	t.Parallel()
	options := testenv.ArgoOptions{ThroughMesh: true}
	for name, start := range map[string]func(*testenv.Env){
		"stalled": func(e *testenv.Env) { withNoWayToSignal(e, options) },
		// Here Argo's signal would reach the proxy as soon as main has exited.
		"healthy": func(e *testenv.Env) { e.StartArgoWith(options) },
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			start(e)
			e.StartWebhook()
			release := e.Bucket.Hold()
			name := e.Submit("testdata/webhook/shipper.yaml")
			e.Await("the upload to begin", func() bool { return e.Bucket.Waiting() > 0 })
			e.AwaitPod(name, testenv.Terminated("main"))
			e.Consistently("the proxy outlives the upload", 6*time.Second, e.ContainerProcess(name, "istio-proxy").Alive)

			release()
			e.AwaitPhase(name, wfv1.WorkflowSucceeded)
			pod := e.AwaitPod(name, stopPodEnded)
			assert.Equal(t, corev1.PodSucceeded, pod.Status.Phase)
			assert.Equal(t, "istio-proxy,shipper", pod.Annotations[movedKey])
			assertLogSaved(t, e, name, name, "working")
			assert.Equal(t, []string{"preStop", "working", "flushed"}, strings.Fields(e.Logs(name, "shipper")))
		})
	}
}

func TestWebhookThatIsSlowOrDownLeavesSidecarsToRun(t *testing.T) {
	e := parallel(t)
	e.StartArgo().Proxy.On(apiproxy.Execs, apiproxy.Swallow)
	podsweep := e.StartPodsweep("--exec-timeout=1s")
	podsweep.Proxy.On(apiproxy.Execs, apiproxy.Swallow)
	webhook := e.StartWebhook("--config", "testdata/webhook/recipes.yaml")
	e.Kubectl("patch", "mutatingwebhookconfiguration", e.WebhookConfiguration(), "--type=json",
		"--patch", `[{"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": 1}, {"op": "replace", "path": "/webhooks/1/timeoutSeconds", "value": 1}]`)

	webhook.Signal(syscall.SIGSTOP)
	slow := e.Submit(meshed)
	e.AwaitPod(slow)
	webhook.Kill()
	for _, name := range []string{slow, e.Submit(meshed)} {
		pod := meshedSucceeds(t, e, name)
		assert.NotContains(t, pod.Annotations, movedKey)
		assert.NotZero(t, argo.StopRecordOf(pod, "proxy").KubeletStop)
	}
}

func TestWebhookCuresWhatStatusSaysThatItCures(t *testing.T) {
	e := parallel(t)
	withNoWayToSignal(e, testenv.ArgoOptions{})
	u := newCLIUser(t, e, cliRules())
	stuck := e.Submit(meshed, withGrace(1))
	const remedy = `podsweep webhook .* podsweep/native: proxy\.`
	assert.Regexp(t, remedy, e.AwaitEvent(stuck, "KubeletStopRefused").Message)
	assert.Regexp(t, remedy, u.status()[stuck].Remedy)
	assert.Regexp(t, "pod/"+stuck+": "+remedy, u.run(0, "status").Stdout)

	e.StartWebhook()
	meshedSucceeds(t, e, e.Submit(meshed, withAnnotation(nativeKey, "proxy")))
}

func TestWebhookSidecarThatNeverStartsIsReported(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	podsweep := e.StartPodsweep()
	e.StartWebhook("--config", "testdata/webhook/recipes.yaml")
	u := newCLIUser(t, e, cliRules())
	unready := e.Submit(meshed, withSidecars(`{name: proxy, image: "podsweep.test/sidecar:1", startupProbe: {tcpSocket: {port: 1}, periodSeconds: 1, failureThreshold: 1}}`))

	e.AwaitEvent(unready, "NativeNotStarting")
	// Between two of its runs, a container may be neither running nor said to be blocked.
	e.Await("status to say so", func() bool {
		pod := u.status()[unready]
		return pod.State == "Stuck" && pod.Reason == "NativeNotStarting" && slices.Equal(pod.Containers, []string{"proxy"}) && pod.Detail != ""
	})
	assert.Nil(t, testenv.Status(e.Pod(unready), "main").State.Running)
	assert.Empty(t, podsweep.Proxy.Requests(podWrites))
	u.run(3, "stop", unready)

	e.Shutdown(unready, wfv1.ShutdownStrategyTerminate)
	e.AwaitPhase(unready, wfv1.WorkflowFailed)
	e.AwaitPodGone(unready)
}
