//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/testenv"
)

// These tests write what other releases of Argo write, so that they run whichever one the cluster has.

func TestGCIgnoresSettingsOfOtherReleases(t *testing.T) {
	e := parallel(t)
	gcConfigure(t, e, testenv.ArgoConfigMap, map[string]string{
		"config": "instanceID: blue\nfailedPodRestart: {enabled: false}\nworkflowDefaults: {spec: {podPriority: 1}}\n",
	})
	gcCreateForInstance(e, "blue", "blue")
	gcCreateForInstance(e, "unclaimed", "")
	gcAwaitPods(t, e, e.StartPodsweep(), nil, []string{"unclaimed-0"})
}

func TestGCFindsArgoHelmsConfigMapByItsLabels(t *testing.T) {
	e := parallel(t)
	gcConfigure(t, e, testenv.ArgoConfigMap, nil)
	_, err := e.Cluster.Kube.CoreV1().ConfigMaps(e.Namespace).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name:   "data-platform-production-argo-workflows-workflow-controller-con",
			Labels: map[string]string{"app.kubernetes.io/part-of": "argo-workflows", "app.kubernetes.io/name": "argo-workflows-cm"},
		},
		Data: map[string]string{"config": "instanceID: blue"},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	gcCreateForInstance(e, "blue", "blue")
	gcAwaitPods(t, e, e.StartPodsweep(), nil, nil)
}

func TestGCKeepsAPodWhoseDelayOnlyArgoKnows(t *testing.T) {
	e := parallel(t)
	podsweep := e.StartPodsweep("--gc-delete-delay=0s")
	e.CreateSteps(testenv.StepOptions{Name: "w", PodGC: gcRule(wfv1.PodGCOnPodCompletion, "{{workflow.parameters.delay}}"), Pod: func(_ int, pod *corev1.Pod) {
		delete(pod.Annotations, common.AnnotationKeyPodGCStrategy)
	}}).Record(wfv1.WorkflowSucceeded)

	e.AwaitEvent("w-0", "DelayUnknown")
	gcAwaitPods(t, e, podsweep, nil, []string{"w-0"})
}

func TestGCTreatsUnreadableNodesLikeOffloadedOnes(t *testing.T) {
	e := parallel(t)
	podsweep := e.StartPodsweep("--log-level=debug")
	garbled := func(w *wfv1.Workflow) { w.Status.Nodes, w.Status.CompressedNodes = nil, "bm9kZXM=" }
	steps := e.CreateSteps(testenv.StepOptions{Name: "w", PodGC: gcAtOnce()}).Record(wfv1.WorkflowRunning, garbled)
	podsweep.AwaitOutput("w-0", "NodesOffloaded", "status.compressedNodes")
	gcAwaitPods(t, e, podsweep, nil, []string{"w-0"})

	steps.Record(wfv1.WorkflowSucceeded, garbled)
	gcAwaitPods(t, e, podsweep, nil, nil)
}

func TestGCDeletesOnlyThePodThatArgoIsRestarting(t *testing.T) {
	e := parallel(t)
	steps := e.CreateSteps(testenv.StepOptions{Name: "w", Count: 2, Pod: func(_ int, pod *corev1.Pod) {
		pod.Finalizers, pod.Status = []string{common.FinalizerPodStatus}, corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted"}
	}})
	e.Kubectl("patch", "workflow", "w", "--type=merge", "--patch", fmt.Sprintf(`{"status": {"nodes": {
		"w-0": {"type": "Pod", "phase": "Pending", "restartingPodUID": %q},
		"w-1": {"type": "Pod", "phase": "Pending", "restartingPodUID": "an-earlier-pod"}}}}`, steps.Pods[0].UID))

	podsweep := e.StartPodsweep()
	gcAwaitPods(t, e, podsweep, nil, []string{"w-1"})
	assert.Equal(t, steps.Pods[0].UID, *gcDeleteOptions(t, podsweep.Proxy.Requests(podDeletes)[0]).Preconditions.UID)
}
