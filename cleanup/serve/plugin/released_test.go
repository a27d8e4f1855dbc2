package plugin

import (
	"context"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// Users keep these fields and outputs in their templates.
func TestReleasedFieldsAndOutputsOfAStep(t *testing.T) {
	steps := newSteps(func(_ context.Context, r request, report func(progress)) error {
		assert.Equal(t, "tier=scratch", r.selector.String())
		assert.Equal(t, []corev1.PodPhase{"Pending", "Running", "Succeeded", "Failed"}, r.phases)
		assert.Equal(t, time.Minute, r.timeout)
		report(progress{done: 1, skipped: 2, remaining: 3})
		return nil
	}, quiet())
	defer steps.close()
	a := &agent{t: t, handler: newHandler(Options{Token: token, AllowDelete: true}, steps, quiet())}

	for action, done := range map[string]string{"stop": "stopped", "delete": "deleted"} {
		node := a.call(`{"action": "` + action + `", "selector": "tier=scratch", "phases": ["Pending", "Running", "Succeeded", "Failed"], "timeout": "1m"}`).Node
		require.Equal(t, wfv1.NodeSucceeded, node.Phase, node.Message)
		for name, count := range map[string]int{done: 1, "skipped": 2, "remaining": 3} {
			assert.Contains(t, node.Outputs.Parameters, wfv1.Parameter{Name: name, Value: wfv1.AnyStringPtr(count)})
		}
	}
}
