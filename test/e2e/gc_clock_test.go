//go:build e2e

package e2e

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/testenv"
)

func gcExitedAt(at time.Time) func(int, *corev1.Pod) {
	return func(_ int, pod *corev1.Pod) {
		for _, status := range pod.Status.ContainerStatuses {
			status.State.Terminated.FinishedAt = metav1.NewTime(at)
		}
		pod.Status.InitContainerStatuses[0].State.Terminated.FinishedAt = metav1.NewTime(time.Now().Add(-2 * time.Hour))
	}
}

// Each pod's own times are wrong. The API server heard of its end just now.
func TestGCWaitsOutItsDelayWhateverTheClocksSay(t *testing.T) {
	t.Parallel()
	const delay, year = 8 * time.Second, 365 * 24 * time.Hour
	byPod, byWorkflow := gcRule(wfv1.PodGCOnPodCompletion, delay.String()), gcRule(wfv1.PodGCOnWorkflowCompletion, delay.String())
	for name, c := range map[string]struct {
		rule             *wfv1.PodGC
		exited, finished time.Time
	}{
		"no-exit-time":      {rule: byPod},
		"node-behind":       {rule: byPod, exited: time.Now().Add(-15 * time.Minute)},
		"node-ahead":        {rule: byPod, exited: time.Now().Add(year)},
		"controller-behind": {rule: byWorkflow, finished: time.Now().Add(-15 * time.Minute)},
		"controller-ahead":  {rule: byWorkflow, finished: time.Now().Add(year)},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			podsweep := e.StartPodsweep()
			began := time.Now().Truncate(time.Second)
			e.CreateSteps(testenv.StepOptions{Name: "w", PodGC: c.rule, Pod: gcExitedAt(c.exited)}).Record(wfv1.WorkflowSucceeded, func(w *wfv1.Workflow) {
				w.Status.FinishedAt = metav1.NewTime(c.finished)
			})
			e.AwaitPodGone("w-0")
			assert.GreaterOrEqual(t, podsweep.Proxy.Requests(podDeletes)[0].Time.Sub(began), delay)
		})
	}
}

func TestStopCountsARecordFromTheFutureFromWhenItWasSeen(t *testing.T) {
	const grace = 4
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	name := e.Submit(meshed, withSidecars(deafProxy), withGrace(grace))
	key, value, err := argo.StopRecord{Term: time.Now().AddDate(1, 0, 0)}.Annotation(e.AwaitPod(name, testenv.Terminated(testenv.Uploader())).UID, "proxy")
	require.NoError(t, err)
	e.Kubectl("annotate", "pod", name, key+"="+value)

	began := time.Now()
	e.StartPodsweep()
	assert.GreaterOrEqual(t, argo.StopRecordOf(meshedSucceeds(t, e, name), "proxy").KubeletStop.Sub(began), grace*time.Second)
}

func TestLatenessCountsFromWhenAnActionCouldFirstBeTaken(t *testing.T) {
	const age = 24 * time.Hour
	e := parallel(t)
	podsweep := e.StartPodsweep()
	e.CreateSteps(testenv.StepOptions{Name: "recorded-late", Small: true, Age: age}).Record(wfv1.WorkflowSucceeded)
	e.Await("the label to be measured", func() bool { return podsweep.Metric("podsweep_action_lateness_seconds", "action=Label") == 1 })
	assert.Less(t, podsweep.Seconds("podsweep_action_lateness_seconds"), age.Seconds()/2, "the wait for Argo is not podsweep's")
}
