//go:build e2e

package e2e

import (
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func stopExecs(p *testenv.Process, pod, container string) []apiproxy.Request {
	return p.Proxy.Requests(func(r apiproxy.Request) bool {
		return apiproxy.Execs(r) && r.Name == pod && r.Query.Get("container") == container
	})
}

// startWithoutEphemeral leaves podsweep no way to a container but exec and the kubelet.
func startWithoutEphemeral(e *testenv.Env, args ...string) *testenv.Process {
	return e.StartPodsweepWith(testenv.Options{Args: args, Account: e.NewAccount(testenv.PodsweepRules().Without("pods/ephemeralcontainers"))})
}

// stopOpenGate lets a step end that waits for /tmp/go.
func stopOpenGate(e *testenv.Env, pod string) { stopOpenGateOf(e, pod, "main") }

func stopOpenGateOf(e *testenv.Env, pod, container string) {
	e.AwaitPod(pod, testenv.Running(container))
	// The exec may die with the container.
	e.Run("kubectl", "--namespace", e.Namespace, "exec", pod, "-c", container, "--", "busybox", "touch", "/tmp/go")
}

func stopAwaitWork(e *testenv.Env, pod string) { e.AwaitLog(pod, "main", "up") }

func stopAllNodesSucceeded(t *testing.T, w *wfv1.Workflow) {
	t.Helper()
	require.NotEmpty(t, w.Status.Nodes)
	for _, node := range w.Status.Nodes {
		assert.Equal(t, wfv1.NodeSucceeded, node.Phase, "%s: %s", node.Name, node.Message)
	}
}

func stopPodEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
