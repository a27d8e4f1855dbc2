//go:build e2e

package wide

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// besideContainerd2 starts a test that keeps to its own namespace, and fails it unless the second node runs containerd 2.
func besideContainerd2(t *testing.T) *testenv.Env {
	t.Helper()
	t.Parallel()
	node, err := shared.Kube.CoreV1().Nodes().Get(t.Context(), cluster.SecondNode, metav1.GetOptions{})
	require.NoError(t, err)
	require.Regexp(t, `^containerd://v?2\.`, node.Status.NodeInfo.ContainerRuntimeVersion)
	return testenv.New(t, shared)
}

func TestTheKubeletStopsSidecarsOnContainerd2(t *testing.T) {
	for name, sidecar := range map[string]struct {
		container, undeliverable string
		exitCode                 int32
	}{
		"no-shell": {container: `{name: proxy, image: "` + cluster.SidecarImage + `"}`, undeliverable: "no such file"},
		"deaf":     {container: `{name: proxy, image: "` + cluster.BusyboxImage + `", command: [/sidecar, -ignore-term]}`, undeliverable: "^$", exitCode: 137},
	} {
		t.Run(name, func(t *testing.T) {
			e := besideContainerd2(t)
			e.StartArgo(noArgoCleanup)
			e.StartPodsweep("--unknown-sidecar-wait=0s")
			e.Submit(meshed, testenv.Named(name), on(cluster.SecondNode), annotated(cluster.InjectAnnotation, sidecar.container), shortGrace)

			record := succeeds(t, e, name)
			assert.NotZero(t, record.KubeletStop)
			assert.Regexp(t, sidecar.undeliverable, record.Undeliverable)
			assert.Equal(t, record.Undeliverable != "", record.Permanent, "podsweep knows this runtime's words for a missing shell")
			assert.Equal(t, sidecar.exitCode, testenv.Status(e.Pod(name), "proxy").State.Terminated.ExitCode)
		})
	}
}

func TestTheNodeAgentEndsProcessesOnContainerd2(t *testing.T) {
	e := besideContainerd2(t)
	processes := map[string]cluster.ContainerProcess{}
	for name, node := range map[string]string{
		"shortened": cluster.SecondNode, "forced": cluster.SecondNode, "in-grace": cluster.SecondNode, "elsewhere": cluster.Node,
	} {
		e.CreatePod("../testdata/node/deaf.yaml", func(pod *corev1.Pod) { pod.Name, pod.Spec.NodeName = name, node })
		processes[name] = e.ContainerProcess(name, "main")
		e.AwaitLog(name, "main", "up")
		e.Kubectl("delete", "pod", name, "--wait=false")
		e.AwaitTERM(name, "main")
	}
	survive := func(names ...string) {
		t.Helper()
		e.Consistently("the processes run", quiet, func() bool {
			return !slices.ContainsFunc(names, func(name string) bool { return !processes[name].Alive() })
		})
	}

	// Each kubelet is now waiting out 300 s of grace, and takes no notice of these.
	e.Kubectl("delete", "pod", "shortened", "--wait=false", "--grace-period=1")
	e.Kubectl("delete", "pod", "forced", "elsewhere", "--wait=false", "--grace-period=0", "--force")
	survive("shortened", "forced")

	address := shared.Address("127.0.0.1")
	agent := e.SpawnPodsweep(testenv.Options{
		Account: e.NewAccount(testenv.Rules{testenv.Allow("pods", "get", "list", "watch"), testenv.Allow("events", "create")}),
		Args: []string{
			"node", "--node-name", cluster.SecondNode, "--runtime-endpoint", "unix://" + shared.Second.ContainerdSocket(),
			"--namespace", e.Namespace, "--listen", address,
		},
	})
	agent.Address = address
	for name, reason := range map[string]string{"shortened": "GraceOverrun", "forced": "PodGone"} {
		assert.Contains(t, e.AwaitEvent(name, reason).Message, "Stopped main")
		assert.False(t, processes[name].Alive(), name)
	}
	e.AwaitPodGone("shortened")
	survive("in-grace", "elsewhere")
	assert.Zero(t, agent.Metric("podsweep_node_stops_total", "outcome=failed"))
}
