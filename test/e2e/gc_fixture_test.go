//go:build e2e

package e2e

import (
	"slices"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const gcOtherFinalizer = "podsweep.test/other"

func gcRule(strategy wfv1.PodGCStrategy, delay string) *wfv1.PodGC {
	return &wfv1.PodGC{Strategy: strategy, DeleteDelayDuration: delay}
}

func gcAtOnce() *wfv1.PodGC { return gcRule(wfv1.PodGCOnPodCompletion, "0s") }

func gcFinalizers(names ...string) func(int, *corev1.Pod) {
	return func(_ int, pod *corev1.Pod) { pod.Finalizers = names }
}

// gcOutliveOwner stalls Kubernetes' garbage collector, which cannot look up an owner of an unknown version.
// It would otherwise delete the pod the moment its workflow is gone.
func gcOutliveOwner(pod *corev1.Pod) { pod.OwnerReferences[0].APIVersion = "argoproj.io/v0" }

// gcSeemRunning gives a pod that no kubelet runs the status of one whose main container works on.
func gcSeemRunning(pod *corev1.Pod) {
	pod.Status.Phase = corev1.PodRunning
	for i, status := range pod.Status.ContainerStatuses {
		if status.Name == common.MainContainerName {
			pod.Status.ContainerStatuses[i].State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
		}
	}
}

// gcReallyRun hands a Small pod to the kubelet, with the test sidecar as its one container.
func gcReallyRun(pod *corev1.Pod, args ...string) {
	pod.Spec.NodeName, pod.Status = cluster.Node, corev1.PodStatus{}
	pod.Spec.Containers = []corev1.Container{{Name: common.MainContainerName, Image: cluster.BusyboxImage, Command: []string{"/sidecar"}, Args: args}}
}

func gcAsAgent(_ int, pod *corev1.Pod) {
	pod.Name += "-agent"
	pod.Labels[common.LabelKeyComponent], pod.Annotations = "agent", nil
	pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	gcSeemRunning(pod)
}

// gcPods returns the namespace's pods in order of name, split by Argo's completed label.
func gcPods(t *testing.T, e *testenv.Env) (labelled, others []string) {
	t.Helper()
	for _, pod := range listPods(t, e, "") {
		if testenv.LabelledCompleted(&pod) {
			labelled = append(labelled, pod.Name)
		} else {
			others = append(others, pod.Name)
		}
	}
	return labelled, others
}

// gcAwaitPods waits for exactly these pods, and for podsweep to leave it at that.
func gcAwaitPods(t *testing.T, e *testenv.Env, podsweep *testenv.Process, labelled, others []string) {
	t.Helper()
	slices.Sort(labelled)
	slices.Sort(others)
	reached := func() bool {
		gotLabelled, gotOthers := gcPods(t, e)
		return slices.Equal(labelled, gotLabelled) && slices.Equal(others, gotOthers)
	}
	e.Await("the expected pods to remain", reached)
	gcAwaitIdle(e, podsweep)
	e.Consistently("the expected pods remain", time.Second, reached)
}

func gcAwaitIdle(e *testenv.Env, podsweep *testenv.Process) {
	e.Await("podsweep to run out of work", func() bool {
		return podsweep.Metric("podsweep_queue_depth")+podsweep.Metric("podsweep_calls_in_flight") == 0
	})
}

func gcNames(requests []apiproxy.Request) (names []string) {
	for _, request := range requests {
		names = append(names, request.Name)
	}
	return names
}

func gcDeleteOptions(t *testing.T, request apiproxy.Request) metav1.DeleteOptions {
	t.Helper()
	options := deleteOptions(t, request)
	require.NotNil(t, options.GracePeriodSeconds, request)
	require.NotNil(t, options.Preconditions, request)
	require.NotNil(t, options.Preconditions.UID, request)
	return options
}

func gcGraceOf(t *testing.T, podsweep *testenv.Process, pod string) int64 {
	t.Helper()
	requests := podsweep.Proxy.Requests(podDeletes.Named(pod))
	require.Len(t, requests, 1)
	return *gcDeleteOptions(t, requests[0]).GracePeriodSeconds
}
