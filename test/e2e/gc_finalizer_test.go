//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func gcReleased(pod *corev1.Pod) bool {
	return !slices.Contains(pod.Finalizers, common.FinalizerPodStatus)
}

func TestGCRemovesOnlyArgosFinalizerAndSparesAConcurrentEdit(t *testing.T) {
	e := parallel(t)
	steps := e.CreateSteps(testenv.StepOptions{Name: "w", Pod: gcFinalizers(common.FinalizerPodStatus, gcOtherFinalizer, "podsweep.test/brief")})
	require.NoError(t, e.Pods.Delete(t.Context(), "w-0", metav1.DeleteOptions{}))
	podsweep := e.StartPodsweep()
	gcAwaitPods(t, e, podsweep, nil, []string{"w-0"})
	require.Empty(t, podsweep.Proxy.Requests(podWrites), "the result is not recorded")

	gate, open := apiproxy.Gate()
	held := podsweep.Proxy.On(podPatches, gate)
	steps.Record(wfv1.WorkflowRunning)
	e.Await("the patch to be on its way", func() bool { return held.Held() > 0 })
	edited := e.Pod("w-0")
	edited.Finalizers, edited.Labels["edited"] = edited.Finalizers[:2], "true"
	_, err := e.Pods.Update(t.Context(), edited, metav1.UpdateOptions{})
	require.NoError(t, err)
	open()

	pod := e.AwaitPod("w-0", gcReleased)
	assert.Equal(t, []string{gcOtherFinalizer}, pod.Finalizers)
	assert.Equal(t, "true", pod.Labels["edited"])
}

func TestGCRemovesTheFinalizerOfPodsThatStayWaitOrGo(t *testing.T) {
	e := parallel(t)
	for name, rule := range map[string]*wfv1.PodGC{"stays": nil, "waits": gcRule(wfv1.PodGCOnWorkflowCompletion, "0s"), "goes": gcAtOnce()} {
		e.CreateSteps(testenv.StepOptions{Name: name, PodGC: rule, Pod: gcFinalizers(common.FinalizerPodStatus)}).Record(wfv1.WorkflowRunning)
	}
	podsweep := e.StartPodsweep()
	e.AwaitPod("waits-0", gcReleased)
	gcAwaitPods(t, e, podsweep, []string{"stays-0"}, []string{"waits-0"})
	assert.Empty(t, e.Pod("stays-0").Finalizers)
	assert.Len(t, podsweep.Proxy.Requests(podWrites.Named("stays")), 1, "the label and the finalizer share a write")
}

func TestGCRemovesTheFinalizerOnlyOnceALiveReadShowsTheWorkflowGone(t *testing.T) {
	e := parallel(t)
	reads := apiproxy.Is("get", "workflows")
	create := func(name string) {
		e.CreateSteps(testenv.StepOptions{Name: name, Pod: gcFinalizers(common.FinalizerPodStatus)})
	}
	remove := func(name string) {
		require.NoError(t, e.Workflows.Delete(t.Context(), name, metav1.DeleteOptions{}))
		e.AwaitPod(name+"-0", terminating)
	}

	// These go while podsweep is down. One name is then taken again.
	for _, name := range []string{"gone", "replaced"} {
		create(name)
		remove(name)
	}
	e.CreateSteps(testenv.StepOptions{Name: "replaced", Pod: func(_ int, pod *corev1.Pod) { pod.Name = "namesake" }})
	create("unanswered")
	podsweep := e.StartPodsweep()
	gcAwaitPods(t, e, podsweep, nil, []string{"namesake", "unanswered-0"})

	// The watch says gone, but the read gets a 404 that is not the API server's word on this workflow.
	refusal := podsweep.Proxy.On(reads.Named("unanswered"), apiproxy.Refuse(http.StatusNotFound))
	remove("unanswered")
	e.Await("the read to be retried", func() bool { return refusal.Hits() >= 2 })
	assert.Empty(t, podsweep.Proxy.Requests(podWrites.Named("unanswered")))
	refusal.Remove()
	e.AwaitPodGone("unanswered-0")

	// The cache has no such workflow, but the server has.
	defer podsweep.Proxy.HoldWatches("workflows")()
	create("unseen")
	e.Await("a live read", func() bool { return len(podsweep.Proxy.Requests(reads.Named("unseen"))) > 0 })
	gcAwaitPods(t, e, podsweep, nil, []string{"namesake", "unseen-0"})
	assert.Empty(t, podsweep.Proxy.Requests(podWrites.Named("unseen")))
}

func TestGCLetsAForegroundDeleteOfARunningWorkflowEnd(t *testing.T) {
	e := parallel(t)
	e.CreateSteps(testenv.StepOptions{Name: "w", Pod: gcFinalizers(common.FinalizerPodStatus)})
	e.StartPodsweep()
	// kubectl waits for the workflow, which waits for the pod, whose node never ends.
	e.Kubectl("delete", "workflow", "w", "--cascade=foreground")
	assert.Nil(t, e.Pod("w-0"))
}
