//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// It runs alone because it asserts a time, and covers all namespaces as the DaemonSet does.
func TestNodeAgentEndsTheProcessWithinFiveSeconds(t *testing.T) {
	const bound = 5 * time.Second
	e := alone(t)
	names := []string{"shortened", "forced", "control-shortened", "control-forced"}
	for _, name := range names {
		nodeCreate(e, name)
	}
	processes := nodeRunning(e, names...)
	nodeTerminate(e, names...)

	nodeDelete(e, 1, "control-shortened")
	nodeDelete(e, 0, "control-forced")
	nodeSurvive(e, processes, bound+time.Second, names...)

	account := e.NewAccount(nil)
	account.Grant("", nodeRules())
	agent := spawnListening(e, testenv.Options{Account: account, Args: []string{"node", "--node-name", cluster.Node, "--runtime-endpoint", nodeEndpoint}})
	awaitReady(e, agent)

	for name, grace := range map[string]int{"shortened": 1, "forced": 0} {
		require.True(t, processes[name].Alive(), "%s is inside its grace", name)
		nodeDelete(e, grace, name)
		deleted := time.Now()
		for processes[name].Alive() && time.Since(deleted) < bound {
			time.Sleep(10 * time.Millisecond)
		}
		require.False(t, processes[name].Alive(), "%s still runs %s after the delete", name, bound)
		t.Logf("%s: the process ended %s after kubectl returned", name, time.Since(deleted).Round(10*time.Millisecond))
	}
	e.AwaitPodGone("shortened")
	e.AwaitEvent("shortened", "GraceShortened")
	assert.Contains(t, e.AwaitEvent("forced", "PodGone").Message, "Stopped main")

	// The controls were shortened and forced while no agent ran.
	nodeAwaitEnd(e, processes, "control-shortened", "control-forced")
	e.AwaitEvent("control-shortened", "GraceOverrun")
	e.AwaitEvent("control-forced", "PodGone")
	assert.EqualValues(t, 1, agent.Metric("podsweep_node_stops_total", "reason=GraceShortened", "outcome=stopped"))
	assert.Zero(t, agent.Metric("podsweep_node_stops_total", "outcome=failed"))
}

func TestNodeAgentGivesTheShortenedGraceAndThenTERM(t *testing.T) {
	e := parallel(t)
	e.CreatePod("testdata/node/hooked.yaml")
	nodeCreate(e, "held", func(pod *corev1.Pod) { pod.Finalizers = []string{"podsweep.test/keep-status"} })
	nodeStart(e)
	processes := nodeRunning(e, "hooked", "held")
	processes["proxy"] = e.ContainerProcess("hooked", "proxy")
	nodeDelete(e, 300, "hooked")
	nodeTerminate(e, "held")
	e.AwaitEvent("hooked", "Killing")
	first := e.Pod("hooked").DeletionTimestamp.Add(-300 * time.Second)

	grace := int(time.Since(first).Seconds()) + 8
	nodeDelete(e, grace, "hooked")
	deadline := e.Pod("hooked").DeletionTimestamp.Time
	assert.False(t, deadline.Before(first.Add(time.Duration(grace)*time.Second)))
	nodeDelete(e, 200, "hooked")
	nodeDelete(e, 0, "held")

	nodeAwaitEnd(e, processes, "held", "hooked", "proxy")
	e.AwaitEvent("held", "PodForced")
	assert.Contains(t, e.AwaitEvent("hooked", "GraceShortened").Message, "main, proxy")
	pod := e.AwaitPod("hooked", testenv.Terminated("main"), testenv.Terminated("proxy"))
	for _, container := range []string{"main", "proxy"} {
		exit := testenv.Status(pod, container).State.Terminated
		assert.Zero(t, exit.ExitCode, "%s got TERM before any KILL", container)
		assert.False(t, exit.FinishedAt.Time.Before(deadline), "%s ended at %s, before its deadline %s", container, exit.FinishedAt, deadline)
	}
}

func TestNodeAgentSparesOtherPodsAndSuccessors(t *testing.T) {
	e := parallel(t)
	team := func(pod *corev1.Pod) { pod.Labels = map[string]string{"team": "data"} }
	for _, name := range []string{"replaced", "relabelled", "in-grace"} {
		nodeCreate(e, name, team)
	}
	nodeCreate(e, "ordinary", team, func(pod *corev1.Pod) { *pod.Spec.TerminationGracePeriodSeconds = 2 })
	nodeCreate(e, "argo")
	agent := nodeStart(e, "--selector", "team=data")
	processes := nodeRunning(e, "replaced", "relabelled", "in-grace", "ordinary", "argo")

	e.Kubectl("label", "pod", "relabelled", "team-")
	nodeTerminate(e, "replaced", "relabelled", "in-grace", "argo")
	nodeDelete(e, 1, "relabelled")
	nodeDelete(e, 250, "in-grace")
	e.Kubectl("delete", "pod", "ordinary", "--wait=false")

	// The agent is held up until the name has its successor.
	gate, open := apiproxy.Gate()
	agent.Proxy.On(apiproxy.Is("get", "pods").Named("replaced"), gate)
	nodeDelete(e, 0, "argo", "replaced")
	nodeCreate(e, "replaced", team)
	open()
	nodeAwaitEnd(e, processes, "replaced", "ordinary")
	e.AwaitEvent("replaced", "PodGone")

	processes["successor"] = e.ContainerProcess("replaced", "main")
	nodeSurvive(e, processes, nodeQuiet, "successor", "relabelled", "in-grace", "argo")
	assert.EqualValues(t, 1, agent.Metric("podsweep_node_runtime_calls_total", "method=StopContainer"))
}

func TestNodeAgentSparesAStaticPodAndItsMirror(t *testing.T) {
	const mirror = "deaf-" + cluster.Node
	e := parallel(t)
	text := readFile(t, "testdata/node/deaf.yaml")
	manifest := strings.NewReplacer("metadata:\n", "metadata:\n  namespace: "+e.Namespace+"\n", "Seconds: 300", "Seconds: 1").Replace(string(text))
	path := filepath.Join(cluster.StaticPods, e.Namespace+".yaml")
	require.NoError(t, os.WriteFile(path, []byte(manifest), 0o600))
	t.Cleanup(func() { assert.NoError(t, os.Remove(path)) })
	processes := map[string]cluster.ContainerProcess{mirror: e.ContainerProcess(mirror, "main")}

	agent := nodeStart(e)
	nodeDelete(e, 0, mirror)
	nodeSurvive(e, processes, nodeQuiet, mirror)
	assert.Zero(t, agent.Metric("podsweep_node_runtime_calls_total", "method=StopContainer"))
}

func TestNodeAgentWaitsForTheAPIServer(t *testing.T) {
	e := parallel(t)
	nodeCreate(e, "shortened")
	nodeCreate(e, "forced")
	agent := nodeStart(e)
	processes := nodeRunning(e, "shortened", "forced")
	nodeTerminate(e, "shortened", "forced")

	// The watch tells the agent of both deletes, and no read confirms them.
	reads := agent.Proxy.On(apiproxy.Is("get", "pods"), apiproxy.Refuse(http.StatusServiceUnavailable))
	nodeDelete(e, 1, "shortened")
	nodeDelete(e, 0, "forced")
	agent.AwaitOutput("Could not check or stop", "pod=shortened")
	agent.AwaitOutput("Could not check or stop", "pod=forced")
	agent.Proxy.Down()
	reads.Remove()
	nodeSurvive(e, processes, nodeQuiet, "shortened", "forced")
	assert.Zero(t, agent.Metric("podsweep_node_runtime_calls_total", "method=StopContainer"))
	assert.EqualValues(t, 2, agent.Metric("podsweep_node_overdue_pods"))

	require.NoError(t, agent.Proxy.Up())
	nodeAwaitEnd(e, processes, "shortened", "forced")
}

func TestNodeAgentDoesNotTakeALaggingCacheForGone(t *testing.T) {
	e := parallel(t)
	agent := nodeStart(e, "--log-level=debug")
	defer agent.Proxy.HoldWatches("pods")()
	nodeCreate(e, "unseen")
	processes := nodeRunning(e, "unseen")

	agent.AwaitOutput("Leaving the pod alone", "pod=unseen", "NotDeleted")
	assert.Zero(t, agent.Metric("podsweep_node_runtime_calls_total", "method=StopContainer"))
	assert.True(t, processes["unseen"].Alive())
}

func TestNodeAgentDryRunOnlyLogs(t *testing.T) {
	e := parallel(t)
	nodeCreate(e, "forced")
	processes := nodeRunning(e, "forced")
	nodeTerminate(e, "forced")
	nodeDelete(e, 0, "forced")

	agent := e.SpawnPodsweep(testenv.Options{Account: e.NewAccount(nodeRules().Without("events")), Args: nodeArgs(e, "--dry-run")})
	t.Log(agent.AwaitOutput("Would stop", "pod=forced", "PodGone"))
	nodeSurvive(e, processes, nodeQuiet, "forced")
	assert.Empty(t, agent.Proxy.Requests(apiproxy.Writes))

	nodeStart(e)
	nodeAwaitEnd(e, processes, "forced")
}
