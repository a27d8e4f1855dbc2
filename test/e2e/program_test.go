//go:build e2e

package e2e

import (
	"net/http"
	"os/exec"
	"slices"
	"testing"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// noArgoCleanup leaves podsweep as the only one who could have stopped a container.
const noArgoCleanup = "--pod-cleanup-workers=0"

// cleanupWorkers is how many Argo has by default.
const cleanupWorkers = 4

// startArgoWithFinalizer starts an Argo that puts its finalizer on pods, and has no workers to take it off.
func startArgoWithFinalizer(e *testenv.Env) *testenv.Process {
	return e.StartArgoWith(testenv.ArgoOptions{Options: testenv.Options{Args: []string{noArgoCleanup}, Env: []string{testenv.StatusFinalizer}}})
}

// spawnListening starts podsweep at an address of its own, and does not wait.
func spawnListening(e *testenv.Env, options testenv.Options) *testenv.Process {
	address := e.Cluster.Address("127.0.0.1")
	options.Args = slices.Concat(options.Args, []string{"--listen", address})
	podsweep := e.SpawnPodsweep(options)
	podsweep.Address = address
	return podsweep
}

func awaitReady(e *testenv.Env, podsweep *testenv.Process) {
	e.Await("podsweep to be ready", func() bool {
		status, _ := podsweep.Get("/readyz")
		return status == http.StatusOK
	})
}

// runTool serves tests that need no namespace.
func runTool(t *testing.T, program string, args ...string) cluster.Result {
	return cluster.Run(exec.CommandContext(t.Context(), program, args...))
}
