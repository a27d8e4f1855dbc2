package cleanup

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/pool"
	"github.com/podsweep/podsweep/test/execserver"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// stallRig is a controller before a loopback server on which every pod has a sidecar to stop, and some swallow execs.
type stallRig struct {
	*Controller
	server *execserver.Server
	// delivered is closed when every healthy pod has had its signal.
	delivered chan struct{}
	swallowed atomic.Int64
}

func newStallRig(tb testing.TB, config Config, pods, nodes int, stalls func(i int) bool) *stallRig {
	tb.Helper()
	rig := &stallRig{delivered: make(chan struct{})}
	list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: metav1.ListMeta{ResourceVersion: "1"}}
	var waiting atomic.Int64
	for i := range pods {
		list.Items = append(list.Items, podWithLeftover(i, fmt.Sprint("node-", i%nodes)))
		if !stalls(i) {
			waiting.Add(1)
		}
	}
	index := func(name string) int {
		i, _ := strconv.Atoi(name)
		return i
	}
	signalled := make([]sync.Once, pods)

	mux := http.NewServeMux()
	mux.Handle(execserver.Pattern, &execserver.Handler{
		Fault: func(e execserver.Exec) execserver.Fault {
			if !stalls(index(e.Pod)) {
				return nil
			}
			rig.swallowed.Add(1)
			return execserver.NeverAnswer
		},
		Run: func(e execserver.Exec, _, _ io.Writer) error {
			signalled[index(e.Pod)].Do(func() {
				if waiting.Add(-1) == 0 {
					close(rig.delivered)
				}
			})
			return nil
		},
	})
	mux.HandleFunc("/api/v1/pods", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(list) })
	mux.HandleFunc("/apis/argoproj.io/v1alpha1/workflows", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"namespace": "ns", "name": "flow", "uid": "flow"}}]}`)
	})
	mux.HandleFunc("/api/v1/namespaces/ns/pods/{name}", func(w http.ResponseWriter, r *http.Request) {
		pod := list.Items[index(r.PathValue("name"))].DeepCopy()
		if r.Method == http.MethodPatch {
			assert.NoError(tb, json.NewDecoder(r.Body).Decode(pod))
			pod.ResourceVersion = "2"
		}
		_ = json.NewEncoder(w).Encode(pod)
	})
	rig.server = execserver.Start(tb, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("watch") {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		mux.ServeHTTP(w, r)
	}))

	log := logrus.New()
	log.SetOutput(io.Discard)
	config.QPS = 0
	config.Argo = ArgoConfig{InstanceID: ptr.To(""), DeleteDelay: ptr.To(time.Hour), DeleteGrace: ptr.To(time.Hour)}
	var err error
	rig.Controller, err = New(rig.server.Config(), config, log)
	require.NoError(tb, err)
	return rig
}

// start returns a function that ends Run and waits for it.
func (r *stallRig) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func podWithLeftover(i int, node string) corev1.Pod {
	return corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: strconv.Itoa(i), UID: types.UID(strconv.Itoa(i)), ResourceVersion: "1",
			Labels:          map[string]string{argo.WorkflowLabel: "flow"},
			Annotations:     map[string]string{"workflows.argoproj.io/node-id": strconv.Itoa(i)},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "Workflow", Name: "flow", UID: "flow", Controller: ptr.To(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}, {Name: "proxy"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "main", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}},
			{Name: "proxy", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}},
	}
}

func TestOneNodeInThreeSwallowsExecs(t *testing.T) {
	before := goleak.IgnoreCurrent()
	// This runs after the server's own clean-up, which closes the client's idle connections.
	t.Cleanup(func() {
		// The server's side of an exec lingers for a second.
		assert.EventuallyWithT(t, func(collect *assert.CollectT) {
			assert.NoError(collect, goleak.Find(before, goleak.IgnoreAnyFunction("github.com/stretchr/testify/assert.EventuallyWithT")))
		}, time.Minute, 100*time.Millisecond)
	})
	config := DefaultConfig()
	config.Workers, config.Exec.Timeout = 2, time.Hour
	const share = 16
	rig := newStallRig(t, config, 90, 3, func(i int) bool { return i%3 == 0 })
	stop := rig.start(t.Context())
	defer stop()

	select {
	case <-rig.delivered:
	case <-time.After(5 * time.Minute):
		t.Fatal("the healthy nodes starved")
	}
	require.Eventually(t, func() bool {
		stats := rig.active.Load().pool.Stats()[pool.Exec]
		return stats.Working == 0 && stats.Slow == share && rig.swallowed.Load() == share
	}, time.Minute, 10*time.Millisecond)
	assert.Equal(t, 30-share, rig.active.Load().pool.Stats()[pool.Exec].Queued)
	assert.True(t, rig.Ready())
	assert.NoError(t, rig.Healthy())
}

// BenchmarkStalledSignals reports by how much of one exec timeout 250 stalled signals delay the last of 1,000 healthy ones.
func BenchmarkStalledSignals(b *testing.B) {
	config := DefaultConfig()
	lastSignal := func(b *testing.B, pods, nodes int, stalls func(int) bool) time.Duration {
		rig := newStallRig(b, config, pods, nodes, stalls)
		began := time.Now()
		defer rig.start(b.Context())()
		<-rig.delivered
		return time.Since(began)
	}
	// 7 shares no factor with the 1 in 5 that stall, so every node has both kinds.
	for _, nodes := range []int{1, 7} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			var delay time.Duration
			for b.Loop() {
				delay += lastSignal(b, 1250, nodes, func(i int) bool { return i%5 == 0 })
				delay -= lastSignal(b, 1000, nodes, func(int) bool { return false })
			}
			b.ReportMetric(float64(delay)/float64(b.N)/float64(config.Exec.Timeout), "timeouts-of-delay")
			b.ReportMetric(0, "ns/op")
		})
	}
}
