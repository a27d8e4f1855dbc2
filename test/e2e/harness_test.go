//go:build e2e

package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// These tests show that the harness's faults are real. A fault that did nothing would let other tests pass for no reason.

func TestHarnessSurvivesAnAPIServerRestartAndAPausedKubelet(t *testing.T) {
	e := alone(t)
	e.Cluster.StopAPIServer()
	_, err := e.Pods.List(t.Context(), metav1.ListOptions{})
	assert.ErrorContains(t, err, "connection refused")
	require.NoError(t, e.Cluster.StartAPIServer(t.Context()))

	e.Cluster.PauseKubelet()
	pod := e.CreatePod("testdata/deaf-pod.yaml")
	e.AwaitPod(pod, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == cluster.Node })
	e.Consistently("the kubelet reports nothing", 2*time.Second, func() bool { return len(e.Pod(pod).Status.ContainerStatuses) == 0 })
	require.NoError(t, e.Cluster.ResumeKubelet(t.Context()))
	e.AwaitPod(pod, testenv.Running("main"))
}

func TestHarnessStoresAndCollectsArtifacts(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	release := e.Bucket.Hold()
	name := e.Submit("testdata/artifact-gc.yaml")
	e.Await("an upload", func() bool { return e.Bucket.Waiting() == 1 })
	assert.Empty(t, e.Bucket.Keys())
	release()

	e.AwaitPhase(name, wfv1.WorkflowSucceeded)
	assertLogSaved(t, e, name, name, "working")
	e.Await("an artifact-GC pod with a sidecar to delete the artifact", func() bool {
		return !slices.Contains(e.Bucket.Keys(), "answer.txt") && slices.ContainsFunc(e.WorkflowPods(name), func(pod corev1.Pod) bool {
			return strings.Contains(pod.Name, "artgc") && testenv.Terminated("main")(&pod) && testenv.Running("proxy")(&pod)
		})
	})
}

func TestHarnessUploadsThroughAMeshProxyAndOffloadsNodes(t *testing.T) {
	e := parallel(t)
	argo := e.StartArgoWith(testenv.ArgoOptions{ThroughMesh: true, Offload: true, Options: testenv.Options{Args: []string{noArgoCleanup}}})
	name := e.Submit(meshed, withArchivedLogs)
	e.AwaitPod(name, testenv.Terminated(testenv.Uploader()))
	assert.Equal(t, []string{name + "/" + name + "/main.log"}, e.Bucket.Keys())

	argo.Restart()
	sent := time.Now()
	e.Run("kubectl", "--namespace", e.Namespace, "exec", name, "-c", "proxy", "--", "/sidecar", "-signal", "15")
	assert.WithinRange(t, e.AwaitTERM(name, "proxy"), sent, time.Now())
	assert.True(t, e.AwaitPhase(name, wfv1.WorkflowSucceeded).Status.IsOffloadNodeStatus())
	assert.Positive(t, argo.Metric("argo_workflows_total_count", "phase=Succeeded"))
}

func TestHarnessFollowsAProcessAfterItsPodIsGone(t *testing.T) {
	e := parallel(t)
	pod := e.CreatePod("testdata/deaf-pod.yaml", func(pod *corev1.Pod) { *pod.Spec.TerminationGracePeriodSeconds = 3 })
	process := e.ContainerProcess(pod, "main")
	assert.True(t, process.Alive())
	e.Kubectl("delete", "pod", pod, "--force")
	assert.Nil(t, e.Pod(pod))
	e.Await("the process to end", func() bool { return !process.Alive() })
}

func TestHarnessEnforcesMemoryLimits(t *testing.T) {
	e := parallel(t)
	pod := e.CreatePod("testdata/deaf-pod.yaml", func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Args = []string{"-eat-mib=256"}
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")}
	})
	assert.EqualValues(t, 137, testenv.Status(e.AwaitPod(pod, testenv.Terminated("main")), "main").State.Terminated.ExitCode)
}

func TestHarnessHookRefusesAndRewritesUpdates(t *testing.T) {
	e := parallel(t)
	pod := finishedPod(e, "hooked").Name
	e.OnPodUpdate(func(_, pod *corev1.Pod) error {
		if pod.Spec.Containers[0].Image == "forbidden" {
			return errors.New("not that image")
		}
		pod.Spec.Containers[0].Image = "rewritten"
		return nil
	})
	assert.Contains(t, e.Run("kubectl", "--namespace", e.Namespace, "set", "image", "pod/"+pod, "main=forbidden").Stderr, "not that image")
	e.Kubectl("set", "image", "pod/"+pod, "main=other")
	assert.Equal(t, "rewritten", e.Pod(pod).Spec.Containers[0].Image)
}
