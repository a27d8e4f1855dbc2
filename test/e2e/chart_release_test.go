//go:build e2e

package e2e

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	chartDir = "../../charts/podsweep"
	// chartRelease is also the name of the release's Deployment, account and Lease.
	chartRelease = "podsweep"
)

var loadPodsweepImage = sync.OnceValue(func() error {
	return shared.LoadImage(context.Background(), cluster.Image{
		Name:       "podsweep.test/podsweep:1",
		Files:      map[string]string{"/podsweep": filepath.Join(shared.Programs.Built, "podsweep")},
		Entrypoint: []string{"/podsweep"},
		User:       "65532:65532",
	})
})

// chartImage gives the node the built binary as an image, and returns the flags that make the chart use it.
func chartImage(t *testing.T) []string {
	t.Helper()
	require.NoError(t, loadPodsweepImage())
	return []string{"--set-string", "image.registry=podsweep.test,image.repository=podsweep,image.tag=1,image.pullPolicy=Never"}
}

// chartValues turns each key=value into a flag of helm.
func chartValues(values ...string) (flags []string) {
	for _, value := range values {
		flags = append(flags, "--set", value)
	}
	return flags
}

// installChart installs or upgrades the release in the Env's namespace, waits until it is ready and returns helm's output.
// Without singleNamespace=true or controller.enabled=false it acts on every test's pods.
func installChart(t *testing.T, e *testenv.Env, values ...string) string {
	t.Helper()
	return installChartFrom(t, e, chartDir, values...)
}

func installChartFrom(t *testing.T, e *testenv.Env, dir string, values ...string) string {
	t.Helper()
	// What lies outside the namespace would outlive it.
	t.Cleanup(func() {
		uninstall := exec.Command("helm", "--namespace", e.Namespace, "uninstall", chartRelease, "--ignore-not-found")
		assert.NoError(t, cluster.Run(uninstall).Err())
	})
	return e.Helm(slices.Concat([]string{"upgrade", "--install", "--wait", chartRelease, dir}, chartImage(t), chartValues(values...))...)
}

// tryHelm runs helm in the Env's namespace, whatever its exit code.
func tryHelm(e *testenv.Env, args ...string) cluster.Result {
	return e.Run("helm", append([]string{"--namespace", e.Namespace}, args...)...)
}

// chartPods returns the release's pods of one component, without those that an upgrade is replacing.
func chartPods(t *testing.T, e *testenv.Env, component string) []corev1.Pod {
	t.Helper()
	return slices.DeleteFunc(listPods(t, e, "app.kubernetes.io/component="+component), func(pod corev1.Pod) bool { return terminating(&pod) })
}

// chartPod waits until the component has exactly one pod, and returns its name.
func chartPod(t *testing.T, e *testenv.Env, component string) string {
	t.Helper()
	var pods []corev1.Pod
	e.Await("one "+component+" pod", func() bool {
		pods = chartPods(t, e, component)
		return len(pods) == 1
	})
	return pods[0].Name
}

// asChartAccount returns a client that has a token of one of the release's accounts.
func asChartAccount(t *testing.T, e *testenv.Env, account string) kubernetes.Interface {
	t.Helper()
	config := rest.AnonymousClientConfig(e.Cluster.Config)
	config.BearerToken = strings.TrimSpace(e.Kubectl("create", "token", account))
	return kubernetes.NewForConfigOrDie(config)
}
