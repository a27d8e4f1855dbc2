//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

// gcCreateNode makes a node with no kubelet and no room, so that it draws no other test's pods.
// It repeats its Ready condition, or the controller manager would soon make that Unknown.
func gcCreateNode(t *testing.T, e *testenv.Env, suffix string, ready corev1.ConditionStatus) string {
	t.Helper()
	nodes, name := e.Cluster.Kube.CoreV1().Nodes(), e.Namespace+"-"+suffix
	_, err := nodes.Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "podsweep.test/no-kubelet", Effect: corev1.TaintEffectNoSchedule}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	var heartbeats sync.WaitGroup
	heartbeats.Go(func() {
		for t.Context().Err() == nil {
			status := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "status": %q, "lastHeartbeatTime": %q}]}}`, ready, time.Now().Format(time.RFC3339))
			_, _ = nodes.Patch(t.Context(), name, types.MergePatchType, status, metav1.PatchOptions{}, "status") // The test may have deleted it.
			select {
			case <-t.Context().Done():
			case <-time.After(3 * time.Second):
			}
		}
	})
	t.Cleanup(func() {
		heartbeats.Wait()
		_ = nodes.Delete(context.Background(), name, metav1.DeleteOptions{})
	})
	return name
}

func TestGCReportsOverduePodsAndForcesOnlyOnLostNodesByOptIn(t *testing.T) {
	e := parallel(t)
	ready, notReady := gcCreateNode(t, e, "ready", corev1.ConditionTrue), gcCreateNode(t, e, "not-ready", corev1.ConditionFalse)
	removed := gcCreateNode(t, e, "removed", corev1.ConditionTrue)
	steps := map[string]*testenv.Steps{}
	for name, node := range map[string]string{"healthy": ready, "lost": notReady, "unrecorded": notReady, "nodeless": removed} {
		steps[name] = e.CreateSteps(testenv.StepOptions{Name: name, Pod: func(_ int, pod *corev1.Pod) {
			gcSeemRunning(pod)
			pod.Spec.NodeName, pod.Spec.TerminationGracePeriodSeconds = node, ptr.To[int64](1)
		}})
		if name != "unrecorded" {
			steps[name].Record(wfv1.WorkflowRunning)
		}
	}
	e.CreateSteps(testenv.StepOptions{Name: "argos", Pod: gcFinalizers(common.FinalizerPodStatus)})
	e.CreateSteps(testenv.StepOptions{Name: "others", Pod: gcFinalizers(gcOtherFinalizer)})
	require.NoError(t, e.Pods.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))

	podsweep := e.StartPodsweep()
	for name := range steps {
		assert.Contains(t, e.AwaitEvent(name+"-0", "TerminatingOverdue").Message, "--force-delete-lost-after")
	}
	assert.Regexp(t, `lost-0 +Stuck .*TerminatingOverdue`, e.Podsweep("status", "--argo-namespace", e.Namespace).Stdout)
	e.AwaitEvent("argos-0", "HeldForResult")
	assert.Contains(t, e.AwaitEvent("others-0", "HeldByFinalizer").Message, gcOtherFinalizer)
	assert.EqualValues(t, len(steps), podsweep.Metric("podsweep_stuck_pods", "reason=TerminatingOverdue"))
	assert.Empty(t, podsweep.Proxy.Requests(podWrites))
	podsweep.Kill()

	// Kubernetes forces the pods of a node that is gone too, but only after 40 seconds. So the node
	// goes once podsweep is up, and the gate keeps podsweep from finding it Ready before that.
	account, proxy := e.NewAccount(testenv.PodsweepRules()), e.NewProxy()
	account.Grant(metav1.NamespaceAll, testenv.Rules{testenv.Allow("nodes", "get")})
	gate, open := apiproxy.Gate()
	proxy.On(apiproxy.Is("get", "nodes"), gate)
	podsweep = e.StartPodsweepWith(testenv.Options{Account: account, Proxy: proxy, Args: []string{"--force-delete-lost-after=30s"}})
	require.NoError(t, e.Cluster.Kube.CoreV1().Nodes().Delete(t.Context(), removed, metav1.DeleteOptions{}))
	open()
	gcAwaitPods(t, e, podsweep, nil, []string{"healthy-0", "unrecorded-0", "argos-0", "others-0"})
	assert.NotEmpty(t, proxy.Requests(apiproxy.Is("get", "nodes").Named(ready)))

	steps["unrecorded"].Record(wfv1.WorkflowRunning)
	gcAwaitPods(t, e, podsweep, nil, []string{"healthy-0", "argos-0", "others-0"})
	for _, name := range []string{"lost", "nodeless", "unrecorded"} {
		e.AwaitEvent(name+"-0", "HostLost")
		assert.Contains(t, awaitWorkflowEvent(e, name, "ForceDelete").Message, "Force-deleted pod "+name+"-0")
		assert.Zero(t, gcGraceOf(t, podsweep, name))
	}
}
