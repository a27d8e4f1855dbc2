//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

var loadControllerImage = sync.OnceValue(func() error {
	return shared.LoadImage(context.Background(), cluster.Image{
		Name:  "podsweep.test/workflow-controller:1",
		Files: map[string]string{"/bin/workflow-controller": filepath.Join(shared.Programs.Argo, "workflow-controller")},
		User:  "8737",
	})
})

func TestChartSidecarInArgosNamespaceInstall(t *testing.T) {
	e := parallel(t)
	applyArgoWithSidecar(t, e, e.Cluster.Programs.Checkout, "namespace-install")
	e.AwaitPhase(e.Submit(meshed), wfv1.WorkflowSucceeded)
	followEmergencyPageInTheSidecar(t, e)
	e.Kubectl("auth", "can-i", "list", "events", "--as", "system:serviceaccount:"+e.Namespace+":argo")
}

func TestChartSidecarInArgosClusterInstall(t *testing.T) {
	e := alone(t)
	work := alone(t)
	applyArgoWithSidecar(t, e, e.Cluster.Programs.Checkout, "cluster-install")
	work.AwaitPhase(work.Submit(meshed), wfv1.WorkflowSucceeded)
	work.Kubectl("auth", "can-i", "list", "events", "--as", "system:serviceaccount:"+e.Namespace+":argo")
}

// argo-helm's chart is not at hand in a test, so its container is held to the one that the tests above run.
func TestChartSidecarIsTheSameForArgoHelm(t *testing.T) {
	t.Parallel()
	var values struct {
		Controller   struct{ ExtraContainers []corev1.Container }
		ExtraObjects []json.RawMessage
	}
	require.NoError(t, yaml.UnmarshalStrict(readFile(t, "../../charts/sidecar/argo-helm-values.yaml"), &values))
	var patch []struct{ Value corev1.Container }
	require.NoError(t, yaml.Unmarshal(readFile(t, "../../charts/sidecar/kustomize/cluster-install/container.yaml"), &patch))
	want := patch[0].Value
	want.Args = append(want.Args, "--leader-elect-name=podsweep-sidecar")
	assert.Equal(t, []corev1.Container{want}, values.Controller.ExtraContainers)
	assert.Contains(t, string(renderChart(t).one(t, "Deployment", chartRelease).Spec), strconv.Quote(want.Image), "the image is the chart's default")
}

// testdata/chart/argo-helm stands in for that chart: it has the same helpers, and templates extraObjects alike.
func TestChartSidecarGrantsWhatArgoHelmsRoleLacks(t *testing.T) {
	e := parallel(t)
	t.Cleanup(func() {
		assert.NoError(t, cluster.Run(exec.Command("helm", "--namespace", e.Namespace, "uninstall", e.Namespace)).Err())
	})
	may := func(args ...string) bool {
		return e.Run("kubectl", append([]string{"auth", "can-i", "--as", "system:serviceaccount:" + e.Namespace + ":controller"}, args...)...).Code == 0
	}
	for _, single := range []bool{true, false} {
		e.Helm("upgrade", "--install", e.Namespace, "testdata/chart/argo-helm",
			"--values", "../../charts/sidecar/argo-helm-values.yaml", "--set", "singleNamespace="+strconv.FormatBool(single))
		e.Await("the grants", func() bool {
			return may("get", "pods", "--subresource=exec", "--namespace", e.Namespace) &&
				may("get", "pods", "--subresource=exec", "--all-namespaces") == !single &&
				may("update", "leases/podsweep-sidecar", "--namespace", e.Namespace) &&
				may("update", "leases/podsweep-sidecar-state", "--namespace", e.Namespace) &&
				may("patch", "configmaps/podsweep-sidecar-state", "--namespace", e.Namespace)
		})
		assert.False(t, may("update", "leases/another", "--namespace", e.Namespace))
	}
}

func applyArgoWithSidecar(t *testing.T, e *testenv.Env, checkout, install string) {
	t.Helper()
	require.NoError(t, loadPodsweepImage())
	require.NoError(t, loadControllerImage())
	dir, programs := t.TempDir(), e.Cluster.Programs
	// Kustomize takes no absolute path.
	relative := func(path ...string) string {
		rel, err := filepath.Rel(dir, filepath.Join(path...))
		require.NoError(t, err)
		return rel
	}
	var stock appsv1.Deployment
	require.NoError(t, yaml.Unmarshal(readFile(t, programs.ArgoSource, "manifests/base/workflow-controller/workflow-controller-deployment.yaml"), &stock))
	image, _, _ := strings.Cut(stock.Spec.Template.Spec.Containers[0].Image, ":")
	kustomization := strings.NewReplacer(
		"${namespace}", e.Namespace, "${controllerImage}", image,
		"${manifests}", relative(programs.ArgoSource, "manifests", install),
		"${sidecar}", relative(checkout, "charts/sidecar/kustomize", install),
	).Replace(string(readFile(t, "testdata/chart/argo.yaml")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))

	t.Cleanup(func() {
		assert.NoError(t, cluster.Run(exec.Command("kubectl", "delete", "--wait=false", "--ignore-not-found", "-k", dir)).Err())
	})
	e.Kubectl("apply", "-k", dir)
	var pod string
	e.Await("the controller's pod", func() bool {
		for _, found := range listPods(t, e, "app=workflow-controller") {
			pod = found.Name
		}
		return pod != ""
	})
	e.AwaitLog(pod, "podsweep", "Read Argo's settings")
}
