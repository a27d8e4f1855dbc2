//go:build e2e

package e2e

import (
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

const leaderLease = "sweepers"

func startCandidate(e *testenv.Env, args ...string) *testenv.Process {
	return e.StartPodsweep(append([]string{"--leader-elect", "--leader-elect-name", leaderLease}, args...)...)
}

// leaseHolder is empty if the Lease is free or not there yet.
func leaseHolder(t *testing.T, e *testenv.Env, name string) string {
	t.Helper()
	list, err := e.Cluster.Kube.CoordinationV1().Leases(e.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	require.NoError(t, err)
	if len(list.Items) == 0 {
		return ""
	}
	return ptr.Deref(list.Items[0].Spec.HolderIdentity, "")
}

func awaitLeaseHolder(t *testing.T, e *testenv.Env, name string) (holder string) {
	t.Helper()
	e.Await("a holder of Lease "+name, func() bool {
		holder = leaseHolder(t, e, name)
		return holder != ""
	})
	return holder
}

// duePod makes a pod that a leader deletes at once.
func duePod(e *testenv.Env) string {
	steps := e.CreateSteps(testenv.StepOptions{Small: true, Age: time.Hour, PodGC: &wfv1.PodGC{Strategy: wfv1.PodGCOnPodCompletion}})
	return steps.Record(wfv1.WorkflowSucceeded).Pods[0].Name
}

func aboutPods(r apiproxy.Request) bool { return r.Resource == "pods" }

func TestLeaderHandsOverToAReadyStandby(t *testing.T) {
	e := parallel(t)
	leader := startCandidate(e)
	leader.AwaitOutput("Leading")
	standby := startCandidate(e)
	e.Await("the standby to find the Lease held", func() bool { return len(standby.Proxy.Requests(apiproxy.Is("get", "leases"))) > 0 })
	probes := len(standby.Proxy.Requests(aboutPods))

	e.AwaitPodGone(duePod(e))
	status, _ := standby.Get("/readyz")
	assert.Equal(t, http.StatusOK, status)
	assert.Len(t, standby.Proxy.Requests(aboutPods), probes, "a standby neither watches nor acts")
	assert.Equal(t, []float64{1, 0}, []float64{leader.Metric("podsweep_leader"), standby.Metric("podsweep_leader")})

	// Held back, the standby leaves the Lease as the leader left it.
	held := standby.Proxy.On(apiproxy.Is("update", "leases"), apiproxy.Refuse(http.StatusServiceUnavailable))
	leader.Signal(syscall.SIGTERM)
	assert.Zero(t, leader.AwaitExit())
	assert.Empty(t, leaseHolder(t, e, leaderLease), "the Lease is released, not left to expire")
	held.Remove()
	e.AwaitPodGone(duePod(e))
}

func TestLeaderStopsAtOnceWhenAnotherHasTheLease(t *testing.T) {
	e := parallel(t)
	leader := startCandidate(e)
	leader.AwaitOutput("Leading")
	// A write that never ends shows when the leader gives up its work.
	writes := leader.Proxy.On(podWrites, apiproxy.Swallow)
	pod := duePod(e)
	e.Await("a write in flight", func() bool { return writes.Held() > 0 })

	e.Kubectl("patch", "lease", leaderLease, "--type=merge", "--patch", `{"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}}`)
	var reads atomic.Int32
	logAtSecondRead := make(chan string, 1)
	leader.Proxy.On(apiproxy.Is("get", "leases"), func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if reads.Add(1) == 2 {
			logAtSecondRead <- leader.Output()
		}
		forward.ServeHTTP(w, r)
	})
	e.Await("two reads of the Lease", func() bool { return len(logAtSecondRead) > 0 })
	assert.Contains(t, <-logAtSecondRead, "all work has stopped", "one read that shows another holder must end the term")
	e.Await("the write to be abandoned", func() bool { return writes.Held() == 0 })
	writes.Remove()
	assertStandsBy(t, e, leader, pod)

	e.Kubectl("delete", "lease", leaderLease)
	e.AwaitPodGone(pod)
}

func TestLeaderStopsWhenItCannotRenewTheLease(t *testing.T) {
	e := parallel(t)
	leader := startCandidate(e)
	leader.AwaitOutput("Leading")
	cut := leader.Proxy.On(func(r apiproxy.Request) bool { return r.Resource == "leases" }, apiproxy.Swallow)
	leader.AwaitOutput("Lost the Lease")
	pod := duePod(e)
	assertStandsBy(t, e, leader, pod)

	cut.Remove()
	e.AwaitPodGone(pod)
}

func assertStandsBy(t *testing.T, e *testenv.Env, former *testenv.Process, due string) {
	t.Helper()
	assert.Zero(t, former.Metric("podsweep_leader"))
	e.Consistently("the pod is left alone", 2*time.Second, func() bool {
		pod := e.Pod(due)
		return pod != nil && !testenv.LabelledCompleted(pod)
	})
}

func TestLeaderShardsGetDistinctLeases(t *testing.T) {
	e := parallel(t)
	account := e.NewAccount(testenv.PodsweepRules())
	start := func(args ...string) *testenv.Process {
		return e.StartPodsweepWith(testenv.Options{Account: account, Args: append(args, "--leader-elect")})
	}
	shards := [][]string{nil, {"--selector=team=a"}, {"--selector=team=b"}, {"--instance-id=blue"}, {"--instance-id="}, {"--gc=off"}}
	for _, shard := range shards {
		start(shard...).AwaitOutput("Leading")
	}
	// Neither the pace nor an observer makes a shard.
	replica := start("--selector=team=a", "--workers=4")
	e.Await("the replica to try its Lease twice", func() bool { return len(replica.Proxy.Requests(apiproxy.Is("get", "leases"))) > 1 })
	assert.Zero(t, replica.Metric("podsweep_leader"))
	assert.Empty(t, start("--selector=team=c", "--dry-run").Proxy.Requests(apiproxy.Writes))

	leases, err := e.Cluster.Kube.CoordinationV1().Leases(e.Namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Len(t, leases.Items, len(shards))
}
