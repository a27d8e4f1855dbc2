package sweep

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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/test/execserver"
	"github.com/podsweep/podsweep/test/samples"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// stallRig is a sweep before a loopback server on which every pod has a sidecar to stop, and some swallow execs.
type stallRig struct {
	*Sweep
	server *execserver.Server
	// delivered is closed when every healthy pod has had its signal.
	delivered chan struct{}
	swallowed atomic.Int64
	// Closing release has the watch bring the pods that the list left out.
	release chan struct{}
}

func newStallRig(tb testing.TB, sc scope.Scope, pods, late, nodes int, stalls func(i int) bool) *stallRig {
	tb.Helper()
	rig := &stallRig{delivered: make(chan struct{}), release: make(chan struct{})}
	var list []corev1.Pod
	var waiting atomic.Int64
	for i := range pods {
		list = append(list, samples.PodWithLeftover(i, fmt.Sprint("node-", i%nodes)))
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
	mux.HandleFunc("/api/v1/namespaces/ns/pods/{name}", func(w http.ResponseWriter, r *http.Request) {
		pod := list[index(r.PathValue("name"))].DeepCopy()
		if r.Method == http.MethodPatch {
			assert.NoError(tb, json.NewDecoder(r.Body).Decode(pod))
			pod.ResourceVersion = "2"
		}
		_ = json.NewEncoder(w).Encode(pod)
	})
	api := samples.API(list[:pods-late], "", mux)
	rig.server = execserver.Start(tb, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if late > 0 && r.URL.Path == "/api/v1/pods" && r.URL.Query().Has("watch") {
			<-rig.release
			w.Header().Set("Content-Type", "application/json")
			for _, pod := range list[pods-late:] {
				_ = json.NewEncoder(w).Encode(metav1.WatchEvent{Type: string(watch.Added), Object: runtime.RawExtension{Object: &pod}})
			}
		}
		api.ServeHTTP(w, r)
	}))

	log := logrus.New()
	log.SetOutput(io.Discard)
	sc.Argo = settings.Argo{InstanceID: ptr.To(""), DeleteDelay: ptr.To(time.Hour), DeleteGrace: ptr.To(time.Hour)}
	// The watch shows no write, so a stop would wait in vain to see its claim.
	sc.Claims = false
	cluster, err := Connect(rig.server.Config(), sc)
	require.NoError(tb, err)
	rig.Sweep = New(cluster, sc, log)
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

func TestOneNodeInThreeSwallowsExecs(t *testing.T) {
	before := goleak.IgnoreCurrent()
	// This runs after the server's own clean-up, which closes the client's idle connections.
	t.Cleanup(func() {
		// The server's side of an exec lingers for a second.
		assert.EventuallyWithT(t, func(collect *assert.CollectT) {
			assert.NoError(collect, goleak.Find(before, goleak.IgnoreAnyFunction("github.com/stretchr/testify/assert.EventuallyWithT")))
		}, time.Minute, 100*time.Millisecond)
	})
	sc := scope.Scope{Settings: settings.Default()}
	sc.Workers, sc.Exec.Timeout, sc.QPS = 2, time.Hour, 0
	const share = 16
	rig := newStallRig(t, sc, 90, 0, 3, func(i int) bool { return i%3 == 0 })
	stop := rig.start(t.Context())
	defer stop()

	select {
	case <-rig.delivered:
	case <-time.After(5 * time.Minute):
		t.Fatal("the healthy nodes starved")
	}
	require.Eventually(t, func() bool {
		stats := rig.Jobs.Stats()[pool.Exec]
		return stats.Working == 0 && stats.Slow == share && rig.swallowed.Load() == share
	}, time.Minute, 10*time.Millisecond)
	assert.Equal(t, 30-share, rig.Jobs.Stats()[pool.Exec].Queued)
	assert.True(t, rig.Store.Settled())
	assert.NoError(t, rig.Healthy())
}

// BenchmarkStalledSignals reports by how much of one exec timeout 250 stalled signals delay the last of 1,000 healthy ones.
func BenchmarkStalledSignals(b *testing.B) {
	sc := scope.Scope{Settings: settings.Default()}
	sc.QPS = 0
	lastSignal := func(b *testing.B, pods, nodes int, stalls func(int) bool) time.Duration {
		rig := newStallRig(b, sc, pods, 0, nodes, stalls)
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
			b.ReportMetric(float64(delay)/float64(b.N)/float64(sc.Exec.Timeout), "timeouts-of-delay")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkStopAfterABurst reports when a healthy stop is delivered that falls due some time after 1,000 stalled ones on its ten nodes.
// The time is counted from the healthy one's turn, in exec timeouts.
func BenchmarkStopAfterABurst(b *testing.B) {
	const stalled = 1000
	sc := scope.Scope{Settings: settings.Default()}
	for _, after := range []time.Duration{0, sc.Exec.Timeout * 3 / 2} {
		b.Run(fmt.Sprint("after=", after), func(b *testing.B) {
			var took time.Duration
			for b.Loop() {
				rig := newStallRig(b, sc, stalled+1, 1, 10, func(i int) bool { return i < stalled })
				stop := rig.start(b.Context())
				due := time.Now()
				require.Eventually(b, func() bool {
					stats := rig.Jobs.Stats()[pool.Exec]
					return stats.Queued+stats.Working+stats.Slow >= stalled
				}, time.Minute, time.Millisecond)
				time.Sleep(after)
				close(rig.release)
				<-rig.delivered
				took += time.Since(due) - after
				stop()
			}
			b.ReportMetric(float64(took)/float64(b.N)/float64(sc.Exec.Timeout), "timeouts")
			b.ReportMetric(0, "ns/op")
		})
	}
}
