//go:build e2e

package wide

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// The built-in recipe knows the proxy by its image.
func TestTheRealCloudSQLProxyEndsWell(t *testing.T) {
	require.NoError(t, shared.LoadImage(t.Context(), cluster.Image{
		Name: "podsweep.test/cloud-sql-connectors/cloud-sql-proxy:2", Entrypoint: []string{"/cloud-sql-proxy"}, User: "65532",
		Files: map[string]string{"/cloud-sql-proxy": filepath.Join(shared.Programs.Wide.CloudSQL, "cloud-sql-proxy")},
	}))
	run := func(t *testing.T, e *testenv.Env) *corev1.Pod {
		e.StartArgo().Proxy.On(apiproxy.Execs, apiproxy.Swallow)
		e.StartPodsweep().Proxy.On(apiproxy.Execs, apiproxy.Swallow)
		name := e.Submit("testdata/cloud-sql.yaml", on(cluster.Node))
		succeeds(t, e, name)
		assert.Contains(t, e.Logs(name, "proxy"), "ready for new connections")
		assert.Contains(t, e.Logs(name, "proxy"), "SIGTERM signal received")
		pod := e.Pod(name)
		assert.EqualValues(t, 143, testenv.Status(pod, "proxy").State.Terminated.ExitCode)
		return pod
	}
	t.Run("with the webhook", func(t *testing.T) {
		e := testenv.New(t, shared)
		e.OnPodUpdate(func(old, pod *corev1.Pod) error {
			if !equality.Semantic.DeepEqual(old.Spec, pod.Spec) {
				return errors.New("only signed images")
			}
			return nil
		})
		e.StartWebhook()
		pod := run(t, e)
		assert.Equal(t, corev1.PodSucceeded, pod.Status.Phase)
		assert.Equal(t, "proxy", pod.Annotations["podsweep/moved"])
	})
	t.Run("with podsweep run alone", func(t *testing.T) {
		assert.NotZero(t, argo.StopRecordOf(run(t, testenv.New(t, shared)), "proxy").KubeletStop)
	})
}
