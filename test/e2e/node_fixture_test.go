//go:build e2e

package e2e

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	nodeEndpoint = "unix://" + cluster.ContainerdSocket
	// nodeQuiet is long enough for an agent that wrongly acted to have sent its KILL.
	nodeQuiet = 4 * time.Second
)

func nodeRules() testenv.Rules {
	return testenv.Rules{testenv.Allow("pods", "get", "list", "watch"), testenv.Allow("events", "create")}
}

// nodeArgs are the right flags. Of a flag that more repeats, the later value counts.
func nodeArgs(e *testenv.Env, more ...string) []string {
	return append([]string{"node", "--node-name", cluster.Node, "--runtime-endpoint", nodeEndpoint, "--namespace", e.Namespace, "--listen="}, more...)
}

func nodeStart(e *testenv.Env, args ...string) *testenv.Process {
	agent := spawnListening(e, testenv.Options{Account: e.NewAccount(nodeRules()), Args: nodeArgs(e, args...)})
	awaitReady(e, agent)
	return agent
}

func nodeCreate(e *testenv.Env, name string, changes ...func(*corev1.Pod)) {
	e.CreatePod("testdata/node/deaf.yaml", append(changes, podNamed(name))...)
}

// nodeRunning waits until the pods' main processes have their signal handlers, and returns them by pod.
func nodeRunning(e *testenv.Env, names ...string) map[string]cluster.ContainerProcess {
	processes := map[string]cluster.ContainerProcess{}
	for _, name := range names {
		processes[name] = e.ContainerProcess(name, "main")
		e.AwaitLog(name, "main", "up")
	}
	return processes
}

func nodeDelete(e *testenv.Env, grace int, names ...string) {
	args := append([]string{"delete", "pod", "--wait=false", "--grace-period=" + strconv.Itoa(grace)}, names...)
	if grace == 0 {
		args = append(args, "--force")
	}
	e.Kubectl(args...)
}

// nodeTerminate deletes pods with 300 s of grace, and waits until the kubelet is in its stop call.
func nodeTerminate(e *testenv.Env, names ...string) {
	nodeDelete(e, 300, names...)
	for _, name := range names {
		e.AwaitTERM(name, "main")
	}
}

func nodeAwaitEnd(e *testenv.Env, processes map[string]cluster.ContainerProcess, names ...string) {
	for _, name := range names {
		e.Await("the process of "+name+" to end", func() bool { return !processes[name].Alive() })
	}
}

func nodeSurvive(e *testenv.Env, processes map[string]cluster.ContainerProcess, period time.Duration, names ...string) {
	e.Consistently("the processes run", period, func() bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !processes[name].Alive() })
	})
}
