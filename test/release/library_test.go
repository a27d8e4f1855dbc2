//go:build e2e

package release

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	argosignal "github.com/argoproj/argo-workflows/v3/workflow/signal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

// The two can share a slice only if their types are identical.
var _ = append(sliceOf(argosignal.SignalContainer), executor.SignalContainer)

func sliceOf[T any](value T) []T { return []T{value} }

// TestFourSwallowedExecsFreezeStockArgo is the same situation without the swap.
func TestLibraryKeepsArgoWorkingBehindFourStalledExecs(t *testing.T) {
	const cleanupWorkers = 4
	swapped := os.Getenv("SWAPPED_ARGO")
	require.FileExists(t, filepath.Join(swapped, "workflow-controller"), "run this through make e2e-library")
	t.Setenv("PATH", swapped+":"+os.Getenv("PATH"))
	e := testenv.New(t, shared)
	argo := e.StartArgo()
	argo.Proxy.On(apiproxy.Execs.Named("stalled"), apiproxy.Swallow)

	var stalled []string
	for i := range cleanupWorkers {
		stalled = append(stalled, e.Submit(meshed, testenv.Named(fmt.Sprint("stalled-", i))))
	}
	for _, name := range stalled {
		e.Await("an exec into "+name, func() bool { return len(argo.Proxy.Requests(apiproxy.Execs.Named(name))) > 0 })
	}

	for _, healthy := range []string{e.Submit(meshed), e.Submit(meshed), e.Submit(meshed)} {
		e.AwaitPhase(healthy, wfv1.WorkflowSucceeded)
	}
	for _, name := range stalled {
		assert.Equal(t, wfv1.WorkflowRunning, e.Workflow(name).Status.Phase, "no exec reaches %s", name)
	}
}
