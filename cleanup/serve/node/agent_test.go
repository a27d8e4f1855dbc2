package node

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	kubelet "k8s.io/kubelet/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newAgent(t *testing.T, runtime *fakeRuntime, api *fakeAPI, timeout time.Duration) *Agent {
	runtime.serve(t)
	log, _ := logtest.NewNullLogger()
	agent, err := New(api.serve(t), Config{NodeName: "here", RuntimeEndpoint: "unix:///in/memory", RuntimeTimeout: timeout}, log)
	require.NoError(t, err)
	return agent
}

// start runs an agent until the test ends.
func start(t *testing.T, runtime *fakeRuntime, api *fakeAPI, timeout time.Duration) *Agent {
	agent := newAgent(t, runtime, api, timeout)
	done := make(chan error)
	go func() { done <- agent.run(t.Context(), runtime.dial) }()
	t.Cleanup(func() { assert.NoError(t, <-done) })
	return agent
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	require.Eventually(t, done, patience, 10*time.Millisecond, "waiting for %s", what)
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func objectOf(name string) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), Labels: map[string]string{argo.WorkflowLabel: "w"}},
		Spec:       corev1.PodSpec{NodeName: "here"},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning},
	}
}

func TestStopsThatHangHoldUpNoOtherPod(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		runtime := newFakeRuntime()
		for i := range workers + 10 {
			runtime.boxes = append(runtime.boxes, sandboxOf(fmt.Sprint("hung-", i)))
		}
		runtime.boxes = append(runtime.boxes, sandboxOf("healthy"))
		runtime.fault = func(ctx context.Context, method, id string) error {
			if method == "StopContainer" && id != "healthy" {
				return hang(ctx)
			}
			return nil
		}
		start(t, runtime, &fakeAPI{}, time.Hour)
		await(t, "the healthy pod's stop", func() bool { return runtime.hasExited("healthy") })
	})
}

func TestAHungStopOrListEndsAtItsDeadlineAndIsRetried(t *testing.T) {
	t.Parallel()
	for _, hung := range []string{"StopContainer", "ListPodSandbox"} {
		t.Run(hung, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				runtime := newFakeRuntime(sandboxOf("gone"))
				var hangs atomic.Bool
				runtime.fault = func(ctx context.Context, method, _ string) error {
					if method == hung && !hangs.Swap(true) {
						return hang(ctx)
					}
					return nil
				}
				start(t, runtime, &fakeAPI{}, 3*time.Second)
				await(t, "the stop", func() bool { return runtime.hasExited("gone") })
				assert.True(t, hangs.Load())
			})
		})
	}
}

func TestFailedStopsBackOffAndEachNeedsItsOwnLiveRead(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		runtime, api := newFakeRuntime(sandboxOf("gone"), sandboxOf("witness")), &fakeAPI{pods: []corev1.Pod{objectOf("witness")}}
		runtime.fault = func(_ context.Context, method, id string) error {
			if method == "StopContainer" && len(runtime.stopsOf(id)) <= 3 {
				return status.Error(codes.Internal, "shim \x1b[2Jdied")
			}
			return nil
		}
		agent := start(t, runtime, api, patience)
		await(t, "both Events", func() bool { return api.message("gone", podGone) != "" && api.message("gone", stopFailed) != "" })

		stops := runtime.stopsOf("gone")
		require.Len(t, stops, 4)
		assert.GreaterOrEqual(t, stops[3].Sub(stops[2]), 1500*time.Millisecond, "the third delay is 2 s, less jitter")
		assert.GreaterOrEqual(t, api.readsOf("gone"), 4)
		assert.Contains(t, api.message("gone", stopFailed), `shim \x1b[2Jdied`)
		assert.EqualValues(t, 3, testutil.ToFloat64(agent.metrics.stops.WithLabelValues("PodGone", "failed")))
		assert.Empty(t, runtime.stopsOf("witness"))
	})
}

func TestAStopCountsOnlyOnceTheStatusConfirmsIt(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		runtime, api := newFakeRuntime(sandboxOf("gone")), &fakeAPI{}
		runtime.ineffective = 1
		start(t, runtime, api, patience)
		await(t, "both Events", func() bool { return api.message("gone", podGone) != "" && api.message("gone", stopFailed) != "" })
		assert.Len(t, runtime.stopsOf("gone"), 2)
		assert.Contains(t, api.message("gone", stopFailed), "CONTAINER_RUNNING")
	})
}

func TestAContainerThatIsRemovedMeanwhileHasStopped(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		runtime, api := newFakeRuntime(sandboxOf("gone")), &fakeAPI{}
		runtime.fault = func(_ context.Context, _, id string) error {
			if id != "" {
				return status.Error(codes.NotFound, "no such container")
			}
			return nil
		}
		start(t, runtime, api, patience)
		await(t, "the Event", func() bool { return api.message("gone", podGone) != "" })
		assert.Empty(t, api.message("gone", stopFailed))
	})
}

func TestTheAgentOutlastsARestartOfTheRuntime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		runtime := newFakeRuntime()
		agent := start(t, runtime, &fakeAPI{}, patience)
		await(t, "readiness", agent.Ready)
		runtime.server.Stop()
		agent.wake()
		await(t, "the outage to show", func() bool { return testutil.ToFloat64(agent.metrics.runtimeUp) == 0 })

		runtime.mu.Lock()
		runtime.boxes = append(runtime.boxes, sandboxOf("gone"))
		runtime.mu.Unlock()
		runtime.serve(t)
		await(t, "the stop", func() bool { return runtime.hasExited("gone") })
	})
}

func TestOnlyASandboxThatTheKubeletMadeForAnAPIPodIsTrusted(t *testing.T) {
	t.Parallel()
	assert.True(t, readSandbox(sandboxOf("pod")).fromAPI)
	for name, change := range map[string]func(*cri.PodSandbox){
		"from a file":     func(box *cri.PodSandbox) { box.Annotations[sourceAnnotation] = "file" },
		"from a URL":      func(box *cri.PodSandbox) { box.Annotations[sourceAnnotation] = "http" },
		"with no source":  func(box *cri.PodSandbox) { box.Annotations = nil },
		"a mirror":        func(box *cri.PodSandbox) { box.Annotations[corev1.MirrorPodAnnotationKey] = "hash" },
		"with two UIDs":   func(box *cri.PodSandbox) { box.Metadata.Uid = "other" },
		"with no name":    func(box *cri.PodSandbox) { box.Metadata.Name, box.Labels[kubelet.KubernetesPodNameLabel] = "", "" },
		"with no details": func(box *cri.PodSandbox) { box.Metadata, box.Labels = nil, nil },
	} {
		box := sandboxOf("pod")
		change(box)
		assert.False(t, readSandbox(box).fromAPI, name)
	}
}

func TestANodeClockThatRunsAheadCutsNoGraceShort(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		api := &fakeAPI{behind: time.Hour}
		for name, ago := range map[string]time.Duration{"due": 2 * time.Hour, "early": time.Minute} {
			object := objectOf(name)
			object.DeletionTimestamp, object.DeletionGracePeriodSeconds = &metav1.Time{Time: time.Now().Add(-ago)}, ptr.To[int64](7200)
			api.pods = append(api.pods, object)
		}
		runtime := newFakeRuntime(sandboxOf("due"), sandboxOf("early"))
		start(t, runtime, api, patience)
		await(t, "a whole attempt at each", func() bool { return runtime.hasExited("due") && api.readsOf("early") > 1 })
		assert.Empty(t, runtime.stopsOf("early"))
	})
}

func TestARuntimeThatIsNotTheNodesIsRefused(t *testing.T) {
	t.Parallel()
	system := sandboxOf("system")
	system.Metadata.Namespace, system.Labels[kubelet.KubernetesPodNamespaceLabel] = "kube-system", "kube-system"
	for _, c := range []struct {
		name    string
		boxes   []*cri.PodSandbox
		pods    []corev1.Pod
		version func(context.Context) error
		want    string
	}{
		{name: "the node runs other pods", boxes: []*cri.PodSandbox{sandboxOf("foreign")}, pods: []corev1.Pod{objectOf("own")}, want: "no pod in common"},
		{name: "the cluster knows no pod of any namespace", boxes: []*cri.PodSandbox{sandboxOf("foreign"), system}, want: "no pod in common"},
		{name: "it never answers", version: hang, want: "no container runtime answers CRI v1"},
		{name: "its CRI plugin is off", version: func(context.Context) error { return status.Error(codes.Unimplemented, "unknown service") }, want: "unknown service"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				runtime := newFakeRuntime(c.boxes...)
				if c.version != nil {
					runtime.fault = func(ctx context.Context, _, _ string) error { return c.version(ctx) }
				}
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				assert.ErrorContains(t, newAgent(t, runtime, &fakeAPI{pods: c.pods}, 3*time.Second).run(ctx, runtime.dial), c.want)
				assert.Empty(t, runtime.stopsOf("foreign"))
			})
		})
	}
}
