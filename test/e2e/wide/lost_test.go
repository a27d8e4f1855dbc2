//go:build e2e

package wide

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const lostAfter = 2 * time.Second

func TestAPodOnAPoweredOffNodeIsForcedOnlyByOptIn(t *testing.T) {
	e := testenv.New(t, shared)
	name, _ := startEndless(e)
	plain := startWithNodes(e)

	require.NoError(t, shared.Second.PowerOff(t.Context()))
	restoreAfter(t, e, shared.Second.PowerOn)
	awaitEviction(e, name)
	e.Shutdown(name, wfv1.ShutdownStrategyStop)
	e.AwaitPhase(name, wfv1.WorkflowFailed)
	assert.Contains(t, e.AwaitEvent(name, "TerminatingOverdue").Message, "--force-delete-lost-after")
	e.Consistently("the pod stays without the flag", quiet, func() bool { return e.Pod(name) != nil })
	plain.Kill()

	startWithNodes(e, "--force-delete-lost-after", lostAfter.String())
	e.AwaitPodGone(name)
	e.AwaitEvent(name, "HostLost")
}

func TestAPodOnACutOffNodeIsForcedOnceRecordedAndRunsUntilTheNodeIsBack(t *testing.T) {
	e := testenv.New(t, shared)
	name, process := startEndless(e)
	startWithNodes(e, "--force-delete-lost-after", lostAfter.String())

	require.NoError(t, shared.Second.Disconnect(t.Context()))
	restoreAfter(t, e, shared.Second.Reconnect)
	due := awaitEviction(e, name).DeletionTimestamp.Add(lostAfter)
	e.Consistently("the pod stays while its step is Running", max(time.Until(due), 0)+quiet, func() bool { return e.Pod(name) != nil })

	e.Shutdown(name, wfv1.ShutdownStrategyStop)
	e.AwaitPodGone(name)
	e.AwaitEvent(name, "HostLost")
	e.AwaitPhase(name, wfv1.WorkflowFailed)
	assert.True(t, process.Alive(), "a force delete ends no process")

	require.NoError(t, shared.Second.Reconnect(t.Context()))
	e.Await("the kubelet to end the process", func() bool { return !process.Alive() })
}

// startEndless returns once Argo knows that the step runs on the second node.
func startEndless(e *testenv.Env) (name string, main cluster.ContainerProcess) {
	e.StartArgo(noArgoCleanup)
	name = e.Submit("testdata/endless.yaml", on(cluster.SecondNode))
	e.AwaitWorkflow(name, func(w *wfv1.Workflow) bool { return w.Status.Nodes[name].Phase == wfv1.NodeRunning })
	return name, e.ContainerProcess(name, "main")
}

// startWithNodes starts a podsweep that may read nodes.
func startWithNodes(e *testenv.Env, args ...string) *testenv.Process {
	account := e.NewAccount(testenv.PodsweepRules())
	account.Grant(metav1.NamespaceAll, testenv.Rules{testenv.Allow("nodes", "get")})
	return e.StartPodsweepWith(testenv.Options{Account: account, Args: args})
}

func awaitEviction(e *testenv.Env, name string) *corev1.Pod {
	return e.AwaitPod(name, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}
