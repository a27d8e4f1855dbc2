//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/testenv"
)

// chartState is the name of the release's state ConfigMap.
const chartState = chartRelease + "-state"

// asOperator runs podsweep as the admin in the Env's namespace, expects success and returns its output.
func asOperator(t *testing.T, e *testenv.Env, args ...string) string {
	t.Helper()
	result := e.Run("podsweep", append(args, "--namespace", e.Namespace)...)
	require.NoError(t, result.Err())
	return result.Stdout
}

// failedSteps makes a workflow that has failed, whose pods only a retention period deletes.
func failedSteps(e *testenv.Env, name string, count int) {
	e.CreateSteps(testenv.StepOptions{Name: name, Count: count, Small: true}).Record(wfv1.WorkflowFailed)
}

func stateOf(t *testing.T, e *testenv.Env, name string) map[string]string {
	t.Helper()
	object, err := e.Cluster.Kube.CoreV1().ConfigMaps(e.Namespace).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return object.Data
}

// deletesOnRecord sums the pods of a workflow's Events.
func deletesOnRecord(events []corev1.Event) (pods int) {
	for _, event := range events {
		if event.Reason != "CapReached" {
			pods += int(event.Count)
		}
	}
	return pods
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
