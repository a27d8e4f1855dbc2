//go:build e2e

// Package wide tests podsweep on two real nodes behind Konnectivity, and through real proxies.
package wide

import (
	"context"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	meshed        = "../testdata/meshed.yaml"
	noArgoCleanup = "--pod-cleanup-workers=0"
	execFailures  = "podsweep_exec_failures_total"
	// quiet is long enough for a podsweep that wrongly acted to have had its effect.
	quiet = 5 * time.Second
)

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	cluster.MainWide(func(c *cluster.Cluster) int {
		shared = c
		return m.Run()
	})
}

// restoreAfter lets the next test have a whole cluster, even if this one fails.
func restoreAfter(t *testing.T, e *testenv.Env, restore func(context.Context) error) {
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), e.Timeout)
		defer cancel()
		assert.NoError(t, restore(ctx))
	})
}

func on(node string) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) { w.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node} }
}

func shortGrace(w *wfv1.Workflow) { w.Spec.PodSpecPatch = "terminationGracePeriodSeconds: 5" }

func annotated(key, value string) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) { w.Spec.Templates[0].Metadata.Annotations[key] = value }
}

// succeeds waits for a workflow from meshed.yaml, checks its output, and returns how its sidecar was stopped.
func succeeds(t *testing.T, e *testenv.Env, name string) argo.StopRecord {
	t.Helper()
	outputs := e.AwaitPhase(name, wfv1.WorkflowSucceeded).Status.Nodes[name].Outputs
	require.NotNil(t, outputs, name)
	require.Len(t, outputs.Parameters, 1, name)
	assert.Equal(t, "42", outputs.Parameters[0].Value.String(), name)
	pod := e.AwaitPod(name, testenv.Terminated("proxy"))
	assert.Zero(t, testenv.Status(pod, "proxy").RestartCount, name)
	return argo.StopRecordOf(pod, "proxy")
}

func succeedsByExec(t *testing.T, e *testenv.Env, name string) argo.StopRecord {
	t.Helper()
	record := succeeds(t, e, name)
	assert.Empty(t, record.Undeliverable, name)
	assert.Zero(t, record.KubeletStop, name)
	assert.Contains(t, e.Logs(name, "proxy"), "got TERM", name)
	return record
}
