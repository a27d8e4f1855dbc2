//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestGCOf8000PodsKeepsToItsBudgetAndLetsAStopPass(t *testing.T) {
	const workflows, each, qps, burst = 4, 2000, 50, 20
	e := alone(t)
	e.Timeout = 10 * time.Minute
	stoppable := e.CreateSteps(testenv.StepOptions{Name: "stoppable", Small: true, Pod: func(_ int, pod *corev1.Pod) { gcReallyRun(pod) }})
	var backlog []*testenv.Steps
	for i := range workflows {
		backlog = append(backlog, e.CreateSteps(testenv.StepOptions{Name: fmt.Sprint("backlog-", i), Count: each, PodGC: gcAtOnce(), Small: true}))
	}
	e.AwaitLog("stoppable-0", "main", "up")
	// With claims, the stop would first wait for an Argo that is not there.
	podsweep := e.StartPodsweep("--claims=false", fmt.Sprint("--qps=", qps), fmt.Sprint("--burst=", burst))
	deletes := func() int { return len(podsweep.Proxy.Requests(podDeletes)) }

	began := time.Now()
	for _, steps := range backlog {
		steps.Record(wfv1.WorkflowSucceeded)
	}
	e.Await("the whole backlog to be queued", func() bool {
		return int(podsweep.Metric("podsweep_queue_depth", "lane=api"))+deletes() > workflows*each-100
	})
	stoppable.Record(wfv1.WorkflowFailed)
	before := deletes()
	e.AwaitPod("stoppable-0", testenv.Terminated("main"))
	exec := podsweep.Proxy.Requests(apiproxy.Execs)[0]
	ahead := len(podsweep.Proxy.Requests(func(r apiproxy.Request) bool { return podDeletes(r) && r.Time.Before(exec.Time) })) - before
	t.Logf("%d deletes were waiting when the stop fell due, and %d went ahead of it", workflows*each-before, ahead)
	require.Less(t, before, workflows*each/2, "there was no backlog to pass")
	assert.Less(t, ahead, workflows*each/10)

	e.Await("five seconds' worth of deletes", func() bool { return deletes() >= burst+5*qps })
	podsweep.Kill()
	// The stop's few requests do not wait for GC's share, and are paid for afterwards.
	const borrowed = 15
	for i, request := range podsweep.Proxy.Requests(func(r apiproxy.Request) bool { return r.Time.After(began) && r.Verb != "watch" }) {
		require.LessOrEqual(t, float64(i+1), burst+borrowed+qps*request.Time.Sub(began).Seconds(), "request %d is over budget", i)
	}

	// At that pace the rest would take minutes.
	e.StartPodsweepWith(testenv.Options{Args: []string{"--qps=0"}, Direct: true})
	e.Await("the backlog to drain", func() bool {
		left, err := e.Pods.List(t.Context(), metav1.ListOptions{Limit: 1})
		return err == nil && len(left.Items) == 1 && left.Items[0].Name == "stoppable-0"
	})
}
