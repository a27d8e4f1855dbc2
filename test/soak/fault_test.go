//go:build e2e

package soak

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
)

// workflowsPerRound spaces the faults so that workflows still get through.
const workflowsPerRound = 60

// fault is one kind of trouble. inject returns only when it has seen the fault take effect.
type fault struct {
	name   string
	inject func(s *soak, name string)
}

var (
	killPodsweep = fault{"kill podsweep", (*soak).killPodsweep}
	survivable   = []fault{
		// These can outlast all three attempts at a signal.
		{"stall execs", burst(apiproxy.Execs, apiproxy.Swallow, 5*execTimeout)},
		{"reset execs", burst(apiproxy.Execs, apiproxy.Reset, 4*time.Second)},
		{"reply 429", burst(apiproxy.All, apiproxy.Throttle(1), 4*time.Second)},
		{"reply 500", burst(apiproxy.All, apiproxy.Refuse(http.StatusInternalServerError), 4*time.Second)},
		{"expire watches", (*soak).expireWatches},
		{"silence watches", (*soak).silenceWatches},
		{"restart the API server", (*soak).restartAPIServer},
		{"pause the kubelet", (*soak).pauseKubelet},
		{"kill Argo", (*soak).killArgo},
	}
	faults = append([]fault{killPodsweep}, survivable...)
)

// planFaults makes rounds of every kind. The last begins with the last kill of podsweep, so that
// the process whose goroutines and sockets are counted has lived through all the others.
func planFaults(random *rand.Rand, workflows int) (plan []fault) {
	for range workflows/workflowsPerRound - 1 {
		plan = append(plan, shuffled(random, append([]fault{killPodsweep}, faults...))...)
	}
	return slices.Concat(plan, []fault{killPodsweep}, shuffled(random, survivable))
}

// burst spoils podsweep's next request that matches, and all of them for up to longest after it, while the next fault begins.
func burst(match apiproxy.Match, spoil apiproxy.Fault, longest time.Duration) func(*soak, string) {
	return func(s *soak, name string) {
		rule := s.podsweep.Proxy.On(match, spoil)
		s.rules[name] = append(s.rules[name], rule)
		s.await("a request to spoil", func() bool { return rule.Hits() > 0 })
		time.AfterFunc(time.Duration(s.random.Int64N(int64(longest))), rule.Remove)
	}
}

func (s *soak) describeHits(name string) string {
	if len(s.rules[name]) == 0 {
		return ""
	}
	hits := 0
	for _, rule := range s.rules[name] {
		hits += rule.Hits()
	}
	return fmt.Sprintf(", %d requests", hits)
}

// sent returns a condition that holds once podsweep has made a further request that matches.
func (s *soak) sent(match apiproxy.Match) func() bool {
	before := len(s.podsweep.Proxy.Requests(match))
	return func() bool { return len(s.podsweep.Proxy.Requests(match)) > before }
}

// killPodsweep strikes after a write has reached the API server, and before podsweep knows of it.
func (s *soak) killPodsweep(string) {
	victim := s.podsweep.Process
	var struck atomic.Bool
	s.podsweep.Proxy.On(
		func(r apiproxy.Request) bool {
			return apiproxy.Is("patch", "pods")(r) && struck.CompareAndSwap(false, true)
		},
		func(_ http.ResponseWriter, r *http.Request, forward http.Handler) {
			defer victim.Kill()
			forward.ServeHTTP(httptest.NewRecorder(), r)
		})
	s.await("podsweep to be killed in a write", victim.Exited)
	require.True(s.t, struck.Load(), "podsweep had exited by itself")
	s.podsweep.Restart()
}

func (s *soak) killArgo(string) {
	require.False(s.t, s.argo.Exited(), "Argo had exited by itself")
	require.NotEmpty(s.t, s.load.active)
	s.argo.Kill()
	s.startArgo()
}

// expireWatches holds events back first, so that some are lost with the watch.
func (s *soak) expireWatches(string) {
	proxy := s.podsweep.Proxy
	s.awaitWatches()
	watched := []string{"pods", "workflows"}
	for _, resource := range watched {
		defer proxy.HoldWatches(resource)()
	}
	time.Sleep(time.Second)
	listed := map[string]func() bool{}
	for _, resource := range watched {
		listed[resource] = s.sent(apiproxy.Is("list", resource))
	}
	s.await("podsweep to list again", func() bool {
		maps.DeleteFunc(listed, func(_ string, done func() bool) bool { return done() })
		// Once is not enough for a watch that was just opening.
		for resource := range listed {
			proxy.ExpireWatches(resource)
		}
		return len(listed) == 0
	})
}

// silenceWatches lasts until podsweep has found out by itself.
func (s *soak) silenceWatches(string) {
	const found = "podsweep_silent_watches_total"
	s.awaitWatches()
	before := s.podsweep.Metric(found)
	defer s.podsweep.Proxy.HoldWatches("pods")()
	defer s.podsweep.Proxy.HoldWatches("workflows")()
	s.await("podsweep to notice the silence", func() bool { return s.podsweep.Metric(found) > before })
}

// awaitWatches counts those of pods, workflows, the Namespace and the state ConfigMap.
func (s *soak) awaitWatches() {
	s.await("podsweep's watches to be open", func() bool { return s.podsweep.Metric("podsweep_watch_up") == 4 })
}

// restartAPIServer leaves podsweep to face the outage, and the half-started server after it. Argo is spared both, since they
// change results with no podsweep at all: its controller turns a refused create into an Error and does not requeue a failed
// update, and its executor gives up after 15 s. The controller is down meanwhile, as one that has lost its Lease would be.
func (s *soak) restartAPIServer(string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), s.Timeout)
	defer cancel()
	s.argo.Kill()
	open := s.executors.shut()
	defer open()

	s.Cluster.StopAPIServer()
	_, err := s.Pods.List(ctx, metav1.ListOptions{})
	require.Error(s.t, err, "the API server is still there")
	require.NoError(s.t, s.Cluster.StartAPIServer(ctx))
	s.startArgo()
}

// pauseKubelet lasts for two exec timeouts or more, all of which a request to the kubelet must go unanswered.
func (s *soak) pauseKubelet(string) {
	s.Cluster.PauseKubelet()
	pause, cancel := context.WithTimeout(s.t.Context(), time.Duration(2+s.random.IntN(3))*execTimeout)
	defer cancel()
	err := s.Cluster.Kube.CoreV1().RESTClient().Get().Resource("nodes").Name(cluster.Node).SubResource("proxy").Suffix("healthz").Do(pause).Error()

	ctx, cancel := context.WithTimeout(s.t.Context(), s.Timeout)
	defer cancel()
	require.NoError(s.t, s.Cluster.ResumeKubelet(ctx))
	require.ErrorIs(s.t, err, context.DeadlineExceeded)
}

// turnstile carries the requests of Argo's executors, and can make them wait.
type turnstile struct {
	proxy   *apiproxy.Proxy
	passing sync.RWMutex
}

func newTurnstile(proxy *apiproxy.Proxy) *turnstile {
	t := &turnstile{proxy: proxy}
	proxy.On(apiproxy.All, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		t.passing.RLock()
		defer t.passing.RUnlock()
		forward.ServeHTTP(w, r)
	})
	return t
}

// shut returns once the requests under way have ended.
func (t *turnstile) shut() (open func()) {
	t.passing.Lock()
	return t.passing.Unlock
}

// argoConfig is the executor setting of Argo's ConfigMap that leads here.
func (t *turnstile) argoConfig() string {
	address, _ := url.Parse(t.proxy.URL()) // The proxy made it.
	return fmt.Sprintf("{env: [{name: KUBERNETES_SERVICE_PORT, value: %q}]}", address.Port())
}
