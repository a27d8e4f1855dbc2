//go:build e2e

package e2e

import (
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
)

func TestChartServesItsOwnNamespace(t *testing.T) {
	e := parallel(t)
	e.StartArgo("--pod-cleanup-workers=0")
	installChart(t, e, "singleNamespace=true", "plugin.enabled=true", "plugin.namespaces={"+e.Namespace+"}")
	e.AwaitPhase(e.Submit("testdata/meshed.yaml"), wfv1.WorkflowSucceeded)
}
