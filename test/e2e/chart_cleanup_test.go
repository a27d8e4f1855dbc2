//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestChartLosesNothingWhenTheLeaderIsKilledInABacklog(t *testing.T) {
	const collected, kept = 60, 5
	e := parallel(t)
	steps := e.CreateSteps(testenv.StepOptions{
		Count: collected + kept, Small: true, Age: time.Hour, PodGC: &wfv1.PodGC{Strategy: wfv1.PodGCOnPodSuccess},
		Pod: func(i int, pod *corev1.Pod) {
			if i >= collected {
				testenv.FailStep(pod)
			}
		},
	})
	left := func() int { return len(e.WorkflowPods(steps.Workflow.Name)) }
	// The finished pods need a few requests each, so this rate leaves ample time to strike.
	installChart(t, e, "singleNamespace=true", "replicas=2", "config.qps=8", "config.burst=1", "config.argoConfigMap="+testenv.ArgoConfigMap)
	require.Len(t, chartPods(t, e, "controller"), 2)
	leader, _, _ := strings.Cut(awaitLeaseHolder(t, e, chartRelease), "_")
	process := e.ContainerProcess(leader, "podsweep")

	steps.Record(wfv1.WorkflowRunning)
	e.Await("the leader to start on the backlog", func() bool { return left() < collected+kept })
	require.NoError(t, syscall.Kill(process.PID, syscall.SIGKILL))
	require.Greater(t, left(), kept, "the backlog was gone before the kill")
	require.NoError(t, e.Pods.Delete(t.Context(), leader, *metav1.NewDeleteOptions(0)))

	e.Await("the next leader to finish the backlog", func() bool { return left() <= kept })
	for _, pod := range steps.Pods[collected:] {
		e.AwaitPod(pod.Name, testenv.LabelledCompleted)
	}
	assert.NotContains(t, awaitLeaseHolder(t, e, chartRelease), leader)
}

func TestChartAsSoleSignallerLetsAMeshProxyOutliveTheUpload(t *testing.T) {
	const grace = 2
	e := parallel(t)
	argo := e.StartArgoWith(testenv.ArgoOptions{ThroughMesh: true, Options: testenv.Options{Account: e.NewAccount(e.ArgoRules().Without("pods/exec"))}})
	installChart(t, e, "singleNamespace=true")
	release := e.Bucket.Hold()
	name := e.Submit(meshed, withArchivedLogs, withGrace(grace))
	proxy := e.ContainerProcess(name, "proxy")
	e.Await("the upload, and Argo's own try at a signal", func() bool {
		return e.Bucket.Waiting() > 0 && len(argo.Proxy.Requests(apiproxy.Execs)) > 0
	})
	e.Consistently("the proxy lives", 2*grace*time.Second, proxy.Alive)
	release()

	e.AwaitPhase(name, wfv1.WorkflowSucceeded)
	waitExited := testenv.Status(e.Pod(name), testenv.Uploader()).State.Terminated.FinishedAt.Time
	assert.False(t, e.AwaitTERM(name, "proxy").Before(waitExited), "the proxy got TERM before wait had exited")
	assertLogSaved(t, e, name, name, "working")
}

func TestChartRunsTheNodeAgent(t *testing.T) {
	e := parallel(t)
	pod := e.CreatePod("testdata/deaf-pod.yaml", func(pod *corev1.Pod) {
		pod.Labels = map[string]string{"covered": "true"}
		pod.Spec.TerminationGracePeriodSeconds = ptr.To[int64](3600)
	})
	installChart(t, e, "singleNamespace=true", "controller.enabled=false", "nodeAgent.enabled=true", "nodeAgent.selector=covered")
	assert.Empty(t, e.Kubectl("get", "deployments", "--output", "name"))
	e.AwaitPod(chartPod(t, e, "node"), testenv.Running("podsweep"))
	process := e.ContainerProcess(pod, "main")

	// Once the kubelet has begun on the hour, it ignores a shorter grace.
	require.NoError(t, e.Pods.Delete(t.Context(), pod, metav1.DeleteOptions{}))
	e.AwaitTERM(pod, "main")
	require.NoError(t, e.Pods.Delete(t.Context(), pod, *metav1.NewDeleteOptions(1)))
	e.Await("the process to end", func() bool { return !process.Alive() })
	e.Await("an Event from the agent", func() bool {
		return slices.ContainsFunc(e.Events(pod), func(event corev1.Event) bool { return strings.HasPrefix(event.Source.Component, "podsweep") })
	})
}
