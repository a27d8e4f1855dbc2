//go:build e2e

package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestExecutorClassesTheAnswersOfARealCluster(t *testing.T) {
	e := parallel(t)
	name := e.CreatePod("testdata/deaf-pod.yaml", func(pod *corev1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers,
			corev1.Container{Name: "shell", Image: cluster.BusyboxImage, Command: []string{"/sidecar"}},
			corev1.Container{Name: "exited", Image: cluster.BusyboxImage, Command: []string{"true"}})
	})
	pod := e.AwaitPod(name, testenv.Running("main"), testenv.Running("shell"), testenv.Terminated("exited"))
	stranger, err := clientcmd.BuildConfigFromFlags("", e.NewAccount(nil).Kubeconfig(nil))
	require.NoError(t, err)

	for _, protocol := range []executor.Protocol{executor.SPDY, executor.WebSocket} {
		exec, err := executor.New(e.Cluster.Config, executor.Options{Protocol: protocol, Timeout: e.Timeout})
		require.NoError(t, err)
		forbidden, err := executor.New(stranger, executor.Options{Protocol: protocol, Timeout: e.Timeout})
		require.NoError(t, err)
		failure := func(exec *executor.Executor, pod, container string, command ...string) *executor.Error {
			_, err := exec.Exec(t.Context(), executor.Target{Namespace: e.Namespace, Pod: pod, Container: container}, command)
			var failure *executor.Error
			require.ErrorAs(t, err, &failure, "%s %s/%s", protocol, pod, container)
			return failure
		}

		result, err := exec.Exec(t.Context(), executor.Target{Namespace: e.Namespace, Pod: name, Container: "shell"}, []string{"echo", "a b; $(c)"})
		require.NoError(t, err, protocol)
		assert.Equal(t, "a b; $(c)\n", result.Stdout)
		assert.Equal(t, 3, failure(exec, name, "shell", "sh", "-c", "exit 3").ExitCode)
		for class, failures := range map[executor.Class][]*executor.Error{
			executor.Permanent: {failure(exec, name, "main", "/bin/sh", "-c", "true"), failure(forbidden, name, "shell", "true")},
			executor.Gone:      {failure(exec, name, "exited", "true"), failure(exec, "no-such-pod", "main", "true")},
		} {
			for _, failure := range failures {
				assert.Equal(t, class, failure.Class, failure.Error())
			}
		}
	}

	require.NoError(t, executor.SignalContainer(t.Context(), e.Cluster.Config, pod, "shell", syscall.SIGTERM))
	e.AwaitPod(name, testenv.Terminated("shell"))
}
