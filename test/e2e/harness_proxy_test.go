//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

func podsThrough(t *testing.T, e *testenv.Env, proxy *apiproxy.Proxy, format string) coreclient.PodInterface {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", e.NewAccount(testenv.PodsweepRules().Without("pods", "delete")).Kubeconfig(proxy))
	require.NoError(t, err)
	config.ContentType, config.AcceptContentTypes = format, format
	return kubernetes.NewForConfigOrDie(config).CoreV1().Pods(e.Namespace)
}

func TestHarnessProxyInjectsFaultsAndKeepsRBAC(t *testing.T) {
	e := parallel(t)
	proxy := e.NewProxy()
	pods := podsThrough(t, e, proxy, runtime.ContentTypeJSON)
	pod := finishedPod(e, "target")
	assert.Equal(t, corev1.PodSucceeded, pod.Status.Phase)
	get := func() error {
		_, err := pods.Get(t.Context(), pod.Name, metav1.GetOptions{})
		return err
	}
	require.NoError(t, get())
	assert.True(t, apierrors.IsForbidden(pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{})))
	require.Len(t, proxy.Requests(apiproxy.Writes), 1)
	assert.Len(t, proxy.Requests(apiproxy.Is("delete", "pods").Named("target")), 1)

	rule := proxy.On(apiproxy.Is("get", "pods"), apiproxy.Refuse(http.StatusInternalServerError))
	assert.True(t, apierrors.IsInternalError(get()))
	rule.Remove()

	throttled := proxy.On(func(apiproxy.Request) bool { return len(proxy.Requests(apiproxy.Is("get", "pods"))) == 3 }, apiproxy.Throttle(1))
	began := time.Now()
	require.NoError(t, get())
	assert.Equal(t, 1, throttled.Hits())
	assert.GreaterOrEqual(t, time.Since(began), time.Second)

	proxy.Down()
	require.Error(t, get())
	require.NoError(t, proxy.Up())
	require.NoError(t, get())
}

func TestHarnessProxyTellsExecProtocolsApart(t *testing.T) {
	e := parallel(t)
	pod := e.CreatePod("testdata/deaf-pod.yaml")
	e.AwaitLog(pod, "main", "up")
	proxy := e.NewProxy()
	kubeconfig := e.NewAccount(testenv.PodsweepRules()).Kubeconfig(proxy)
	exec := func(webSocket bool) cluster.Result {
		return e.Run("env", fmt.Sprint("KUBECTL_REMOTE_COMMAND_WEBSOCKETS=", webSocket),
			"kubectl", "--kubeconfig", kubeconfig, "exec", pod, "--", "/sidecar", "-signal", "15")
	}
	reset := proxy.On(apiproxy.Execs.Over(apiproxy.SPDY), apiproxy.Reset)
	assert.Contains(t, exec(false).Stderr, "connection reset")
	reset.Remove()

	refused := proxy.On(apiproxy.Execs.Over(apiproxy.WebSocket), apiproxy.Refuse(http.StatusBadRequest))
	require.NoError(t, exec(true).Err(), "kubectl falls back to SPDY")
	assert.Equal(t, 1, refused.Hits())
	e.AwaitTERM(pod, "main")
}

func TestHarnessProxyLosesNoWriteBesideRefusedExecs(t *testing.T) {
	e := parallel(t)
	pod := e.CreatePod("testdata/deaf-pod.yaml", func(pod *corev1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "exited", Image: cluster.BusyboxImage, Command: []string{"true"}})
	})
	e.AwaitPod(pod, testenv.Terminated("exited"))
	config, err := clientcmd.BuildConfigFromFlags("", e.NewAccount(testenv.PodsweepRules()).Kubeconfig(e.NewProxy()))
	require.NoError(t, err)
	config.QPS = -1
	exec, err := executor.New(config, executor.Options{Protocol: executor.SPDY, Timeout: e.Timeout})
	require.NoError(t, err)
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(e.Namespace)

	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 40 {
				_, err := exec.Exec(t.Context(), executor.Target{Namespace: e.Namespace, Pod: pod, Container: "exited"}, []string{"true"})
				assert.ErrorContains(t, err, "container not found")
				_, err = pods.Patch(t.Context(), pod, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
				assert.NoError(t, err)
			}
		})
	}
	clients.Wait()
}

func TestHarnessProxyHoldsDelaysAndExpiresWatches(t *testing.T) {
	for _, format := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(format, func(t *testing.T) {
			e := parallel(t)
			proxy := e.NewProxy()
			list, err := e.Pods.List(t.Context(), metav1.ListOptions{})
			require.NoError(t, err)
			watcher, err := podsThrough(t, e, proxy, format).Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
			require.NoError(t, err)
			defer watcher.Stop()
			next := func() watch.Event {
				select {
				case event := <-watcher.ResultChan():
					return event
				case <-time.After(e.Timeout):
					return watch.Event{}
				}
			}

			proxy.DelayWatches("pods", time.Second)
			began := time.Now()
			finishedPod(e, "late")
			assert.Equal(t, watch.Added, next().Type)
			assert.GreaterOrEqual(t, time.Since(began), time.Second)
			assert.Equal(t, watch.Modified, next().Type)
			proxy.DelayWatches("pods", 0)

			release := proxy.HoldWatches("pods")
			began = time.Now()
			time.AfterFunc(time.Second, release)
			require.NoError(t, e.Pods.Delete(t.Context(), "late", metav1.DeleteOptions{}))
			require.NotEmpty(t, next().Type)
			assert.GreaterOrEqual(t, time.Since(began), time.Second)

			proxy.HoldWatches("pods")
			finishedPod(e, "lost")
			proxy.ExpireWatches("pods")
			event := next()
			for ; event.Type == watch.Modified || event.Type == watch.Deleted; event = next() {
				assert.Equal(t, "late", event.Object.(*corev1.Pod).Name)
			}
			require.Equal(t, watch.Error, event.Type)
			assert.True(t, apierrors.IsResourceExpired(apierrors.FromObject(event.Object)))
		})
	}
}
