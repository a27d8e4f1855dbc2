//go:build e2e

package e2e

import (
	"net/http"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestGCCostsOneWriteAPodAndThenOnlyWatches(t *testing.T) {
	const count = 40
	e := parallel(t)
	kept := e.CreateSteps(testenv.StepOptions{Name: "kept", Count: count})
	doomed := e.CreateSteps(testenv.StepOptions{Name: "doomed", Count: count, PodGC: gcAtOnce()})
	podsweep := e.StartPodsweep()
	// With its own writes slow to come back, a careless controller would repeat them.
	podsweep.Proxy.DelayWatches("pods", 500*time.Millisecond)
	began := time.Now()
	kept.Record(wfv1.WorkflowSucceeded)
	doomed.Record(wfv1.WorkflowSucceeded)

	var labelled, deleted []string
	for i := range count {
		labelled, deleted = append(labelled, kept.Pods[i].Name), append(deleted, doomed.Pods[i].Name)
	}
	gcAwaitPods(t, e, podsweep, labelled, nil)
	requests := func(match apiproxy.Match) []string {
		return gcNames(podsweep.Proxy.Requests(func(r apiproxy.Request) bool {
			return r.Time.After(began) && r.Verb != "watch" && !signOfLife(r) && match(r)
		}))
	}
	assert.ElementsMatch(t, labelled, requests(podPatches))
	assert.ElementsMatch(t, deleted, requests(podDeletes))
	// A decision that overlaps the end of a read may ask for one more.
	reads := len(requests(apiproxy.Is("get", "workflows")))
	assert.LessOrEqual(t, reads, 4, "a read serves all of a workflow's pods")
	e.Consistently("there is no other request", 5*time.Second, func() bool { return len(requests(apiproxy.All)) == 2*count+reads })

	assert.EqualValues(t, count, podsweep.Metric("podsweep_actions_total", "action=Label", "reason=Kept", "outcome=done"))
	assert.EqualValues(t, count, podsweep.Metric("podsweep_actions_total", "action=Delete", "reason=PodGC", "outcome=done"))
	assert.EqualValues(t, count, podsweep.Metric("podsweep_action_lateness_seconds", "action=Delete"))
	assert.Zero(t, podsweep.Metric("podsweep_queue_oldest_due_seconds"))
	_, metrics := podsweep.Get("/metrics")
	assert.NotContains(t, metrics, "doomed", "no label holds a name that users choose")

	podsweep.Restart()
	gcAwaitIdle(e, podsweep)
	e.Consistently("a restart writes to no pod", time.Second, func() bool { return len(requests(podWrites)) == 2*count })
}

func TestGCGoesOnAroundDeletesThatFail(t *testing.T) {
	const retryAfter = 3 * time.Second
	e := parallel(t)
	steps := e.CreateSteps(testenv.StepOptions{Name: "w", Count: 10, PodGC: gcAtOnce()})
	podsweep := e.StartPodsweep()
	rules := []*apiproxy.Rule{
		podsweep.Proxy.On(podDeletes.Named("w-0"), apiproxy.Refuse(http.StatusForbidden)),
		podsweep.Proxy.On(podDeletes.Named("w-1"), apiproxy.Refuse(http.StatusInternalServerError)),
		podsweep.Proxy.On(podDeletes.Named("w-2"), apiproxy.Throttle(int(retryAfter.Seconds()))),
	}
	steps.Record(wfv1.WorkflowSucceeded)

	failing := []string{"w-0", "w-1", "w-2"}
	for _, pod := range failing {
		assert.Contains(t, e.AwaitEvent(pod, "ActionFailing").Message, "delete pod")
		attempts := podsweep.Proxy.Requests(podDeletes.Named(pod))
		// The first gap is half a second, less a quarter for jitter.
		for i, least := 1, 375*time.Millisecond; i < 5; i, least = i+1, 2*least {
			gap := attempts[i].Time.Sub(attempts[i-1].Time)
			assert.GreaterOrEqual(t, gap, least, "gap %d of %s", i, pod)
			if pod == "w-2" {
				assert.GreaterOrEqual(t, gap, retryAfter)
			}
		}
	}
	e.Await("the other pods to go", func() bool { return len(e.WorkflowPods("w")) == len(failing) })
	e.Await("the failing deletes to be counted", func() bool {
		return podsweep.Metric("podsweep_stuck_pods", "reason=ActionFailing") == 3 && podsweep.Metric("podsweep_queue_depth", "lane=api") == 3
	})
	assert.Greater(t, podsweep.Metric("podsweep_queue_oldest_due_seconds", "lane=api"), 4*retryAfter.Seconds())
	assert.GreaterOrEqual(t, podsweep.Metric("podsweep_actions_total", "action=Delete", "outcome=failed"), 15.0)

	for _, rule := range rules {
		rule.Remove()
	}
	gcAwaitPods(t, e, podsweep, nil, nil)
	e.Await("no pod to count as stuck", func() bool { return podsweep.Metric("podsweep_stuck_pods") == 0 })
}

func TestGCGivesEachPodOfABatchItsOwnOptions(t *testing.T) {
	e := parallel(t)
	graces := []int64{11, 22, 600, 0}
	steps := e.CreateSteps(testenv.StepOptions{Name: "w", Count: len(graces), PodGC: gcAtOnce(), Small: true, Pod: func(i int, pod *corev1.Pod) {
		pod.Spec.TerminationGracePeriodSeconds = ptr.To(graces[i])
		switch i {
		case 0:
			pod.Finalizers = []string{metav1.FinalizerOrphanDependents, gcOtherFinalizer}
		case 1:
			pod.Status = corev1.PodStatus{}
		case 2, 3:
			gcReallyRun(pod, "-ignore-term")
		}
	}})
	e.AwaitLog("w-2", "main", "up")
	running := e.ContainerProcess("w-2", "main")
	e.AwaitPod("w-3", testenv.Running("main"))
	podsweep := e.StartPodsweep("--stop=off")
	steps.Record(wfv1.WorkflowFailed)

	e.AwaitTERM("w-2", "main")
	gcAwaitPods(t, e, podsweep, nil, []string{"w-0", "w-2"})
	for i, pod := range steps.Pods {
		requests := podsweep.Proxy.Requests(podDeletes.Named(pod.Name))
		require.NotEmpty(t, requests, pod.Name)
		for _, request := range requests {
			options := gcDeleteOptions(t, request)
			assert.Equal(t, pod.UID, *options.Preconditions.UID)
			assert.Equal(t, max(graces[i], 1), *options.GracePeriodSeconds, pod.Name)
			assert.Nil(t, options.PropagationPolicy, "a policy would drop another's orphan finalizer")
		}
	}
	assert.Empty(t, podsweep.Proxy.Requests(apiproxy.Is("deletecollection", "pods")))
	assert.Equal(t, graces[2], *e.Pod("w-2").DeletionGracePeriodSeconds)
	assert.True(t, running.Alive())
}

func TestGCNeverReachesASuccessorOfTheSameName(t *testing.T) {
	e := parallel(t)
	deleted, patched := e.CreateSteps(testenv.StepOptions{Name: "deleted", PodGC: gcAtOnce()}), e.CreateSteps(testenv.StepOptions{Name: "patched"})
	podsweep := e.StartPodsweep()
	gate, open := apiproxy.Gate()
	held := podsweep.Proxy.On(podWrites, gate)
	deleted.Record(wfv1.WorkflowRunning)
	patched.Record(wfv1.WorkflowRunning)
	e.Await("a delete and a patch to be on their way", func() bool { return held.Held() == 2 })

	release := podsweep.Proxy.HoldWatches("pods")
	names := []string{"deleted-0", "patched-0"}
	require.NoError(t, e.Pods.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	successors := e.CreateUnscheduled(len(names), func(i int) *corev1.Pod { return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: names[i]}} })
	open()
	e.Await("the server to answer both", func() bool {
		return podsweep.Metric("podsweep_actions_total", "action=Delete", "outcome=gone") == 1 &&
			podsweep.Metric("podsweep_actions_total", "action=Label", "outcome=conflict") > 0
	})
	release()

	gcAwaitPods(t, e, podsweep, nil, names)
	for _, successor := range successors {
		assert.Equal(t, successor.ResourceVersion, e.Pod(successor.Name).ResourceVersion)
	}
}
