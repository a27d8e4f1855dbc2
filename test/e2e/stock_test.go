//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestFourSwallowedExecsFreezeStockArgo(t *testing.T) {
	e := parallel(t)
	argo := e.StartArgo()
	swallowed := argo.Proxy.On(apiproxy.Execs.Named("stalled"), apiproxy.Swallow)

	control := e.Submit(meshed)
	e.AwaitPhase(control, wfv1.WorkflowSucceeded)

	for i := range cleanupWorkers {
		e.Submit(meshed, testenv.Named(fmt.Sprint("stalled-", i)))
	}
	e.Await("every cleanup worker to be held", func() bool { return swallowed.Held() == cleanupWorkers })

	healthy := e.Submit(meshed)
	e.AwaitPod(healthy, testenv.Terminated("main"), testenv.Terminated(testenv.Uploader()))
	proxy := e.ContainerProcess(healthy, "proxy")
	e.Consistently("the healthy workflow and its sidecar run on", 10*time.Second, func() bool {
		return proxy.Alive() && e.Workflow(healthy).Status.Phase == wfv1.WorkflowRunning
	})
	assert.Empty(t, argo.Proxy.Requests(apiproxy.Execs.Named(healthy)))
	assert.Equal(t, cleanupWorkers, swallowed.Held())
}
