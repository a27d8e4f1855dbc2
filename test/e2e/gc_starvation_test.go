//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/util/file"
	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/samples"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestGCGoesByTheNodesOfALargeWorkflowAndPassesACraftedOne(t *testing.T) {
	e := parallel(t)
	others := samples.FanOut("large", 10_000)
	compress := func(w *wfv1.Workflow) {
		maps.Copy(w.Status.Nodes, others)
		w.Status.CompressedNodes, w.Status.Nodes = samples.Compressed(w.Status.Nodes), nil
	}
	secondRuns := func(w *wfv1.Workflow) {
		w.Status.Nodes["large-1"] = wfv1.NodeStatus{Type: wfv1.NodeTypePod, Phase: wfv1.NodeRunning}
	}
	large := e.CreateSteps(testenv.StepOptions{Name: "large", Count: 2, PodGC: gcAtOnce(), Small: true}).Record(wfv1.WorkflowRunning, secondRuns, compress)
	// Its one real node comes first, and must not be believed either.
	e.CreateSteps(testenv.StepOptions{Name: "crafted", PodGC: gcAtOnce(), Small: true}).Record(wfv1.WorkflowRunning, func(w *wfv1.Workflow) {
		w.Status.Nodes = nil
		w.Status.CompressedNodes = file.CompressEncodeString(`{"crafted-0":{"type":"Pod","phase":"Succeeded"}` + strings.Repeat(`,"":{}`, 1_000_000) + "}")
	})
	podsweep := e.StartPodsweep()
	gcAwaitPods(t, e, podsweep, nil, []string{"crafted-0", "large-1"})

	large.Record(wfv1.WorkflowRunning, compress)
	gcAwaitPods(t, e, podsweep, nil, []string{"crafted-0"})
}

func TestGCOutlastsASilentWatch(t *testing.T) {
	e := parallel(t)
	proxy := e.NewProxy()
	defer proxy.HoldWatches("pods")()
	defer proxy.HoldWatches("workflows")()
	// The read that follows the delay waits until the annotation is there.
	gate, annotated := apiproxy.Gate()
	reads := proxy.On(apiproxy.Is("get", "workflows").Named("kept"), gate)
	e.CreateSteps(testenv.StepOptions{Name: "kept", PodGC: gcRule(wfv1.PodGCOnPodCompletion, "45s"), Small: true}).Record(wfv1.WorkflowRunning)
	podsweep := e.StartPodsweepWith(testenv.Options{Proxy: proxy})

	e.Kubectl("annotate", "workflow", "kept", "podsweep/keep=true")
	annotated()
	e.CreateSteps(testenv.StepOptions{Name: "missed", PodGC: gcAtOnce(), Small: true}).Record(wfv1.WorkflowSucceeded)

	e.AwaitPodGone("missed-0")
	for _, resource := range []string{"pods", "workflows"} {
		e.Await("the watch on "+resource+" to be counted", func() bool {
			return podsweep.Metric("podsweep_silent_watches_total", "resource="+resource) > 0
		})
	}
	assert.Positive(t, reads.Hits())
	assert.Empty(t, proxy.Requests(podDeletes.Named("kept")))
	status, _ := podsweep.Get("/healthz")
	assert.Equal(t, http.StatusOK, status, "one silence is no reason for a restart")
}

func TestGCServesNamespacesInTurn(t *testing.T) {
	const backlog = 300
	busy := parallel(t)
	quiet := testenv.New(t, shared)
	account := busy.NewAccount(testenv.PodsweepRules())
	account.Grant(quiet.Namespace, testenv.PodsweepRules())
	busy.CreateSteps(testenv.StepOptions{Count: backlog, PodGC: gcAtOnce(), Small: true}).Record(wfv1.WorkflowSucceeded)
	one := quiet.CreateSteps(testenv.StepOptions{PodGC: gcAtOnce(), Small: true})
	podsweep := busy.StartPodsweepWith(testenv.Options{Account: account, Args: []string{"--namespace", quiet.Namespace, "--qps=4", "--burst=20"}})
	busy.Await("the backlog to be queued", func() bool { return podsweep.Metric("podsweep_queue_depth") > backlog/2 })

	one.Record(wfv1.WorkflowSucceeded)
	quiet.AwaitPodGone(one.Pods[0].Name)
	assert.Less(t, len(podsweep.Proxy.Requests(podDeletes)), backlog*2/3)
}

func TestGCSlowsDownAsAWholeWhenItIsRejected(t *testing.T) {
	const pods, seats = 150, 3
	e := parallel(t)
	e.CreateSteps(testenv.StepOptions{Count: pods, PodGC: gcAtOnce(), Small: true}).Record(wfv1.WorkflowSucceeded)
	proxy := e.NewProxy()
	var inFlight, rejected atomic.Int32
	proxy.On(podDeletes, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		defer inFlight.Add(-1)
		if inFlight.Add(1) > seats {
			rejected.Add(1)
			apiproxy.Throttle(1)(w, r, forward)
			return
		}
		time.Sleep(50 * time.Millisecond)
		forward.ServeHTTP(w, r)
	})
	podsweep := e.StartPodsweepWith(testenv.Options{Proxy: proxy, Args: []string{"--qps=0"}})
	gcAwaitPods(t, e, podsweep, nil, nil)
	t.Logf("%d deletes were rejected for %d pods", rejected.Load(), pods)
	assert.Positive(t, rejected.Load())
	assert.Less(t, int(rejected.Load()), pods)
}

func TestRunStartsOnManyNamespacesWithAFewRequestsForEach(t *testing.T) {
	const namespaces = 200
	e := parallel(t)
	account := e.NewAccount(nil)
	account.Grant(metav1.NamespaceAll, testenv.PodsweepRules())
	var args []string
	for i := range namespaces - 1 {
		args = append(args, fmt.Sprintf("--namespace=%s-team-%d", e.Namespace, i))
	}
	podsweep := e.StartPodsweepWith(testenv.Options{Account: account, Args: args})
	requests := podsweep.Proxy.Requests(func(r apiproxy.Request) bool { return r.Verb != "watch" })
	t.Logf("%d requests besides the watches", len(requests))
	assert.Less(t, len(requests), 4*namespaces+50, "one review, two lists and the Namespace for each")
}
