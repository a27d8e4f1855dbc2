//go:build e2e

package e2e

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestGCDeletesAtTheOriginalTimeAfterARestart(t *testing.T) {
	const delay, left = time.Hour, 10 * time.Second
	e := parallel(t)
	due := map[string]time.Time{}
	for name, strategy := range map[string]wfv1.PodGCStrategy{"by-pod": wfv1.PodGCOnPodCompletion, "by-workflow": wfv1.PodGCOnWorkflowCompletion} {
		steps := e.CreateSteps(testenv.StepOptions{Name: name, PodGC: gcRule(strategy, delay.String()), Age: delay - left}).Record(wfv1.WorkflowSucceeded)
		from := testenv.Status(steps.Pods[0], "main").State.Terminated.FinishedAt
		if strategy == wfv1.PodGCOnWorkflowCompletion {
			from = steps.Workflow.Status.FinishedAt
		}
		due[steps.Pods[0].Name] = from.Add(delay)
	}
	podsweep := e.StartPodsweep()
	gcAwaitIdle(e, podsweep)
	podsweep.Restart()

	// A delay that began again would take an hour.
	gcAwaitPods(t, e, podsweep, nil, nil)
	for pod, at := range due {
		first := podsweep.Proxy.Requests(podWrites.Named(pod))[0]
		assert.Equal(t, "delete", first.Verb, "a pod bound for deletion is not labelled")
		assert.False(t, first.Time.Before(at), "%s went at %s, before %s", pod, first.Time, at)
	}
}

func TestGCWaitsUntilTheResultIsRecorded(t *testing.T) {
	e := parallel(t)
	steps := e.CreateSteps(testenv.StepOptions{Name: "w", Count: 5, PodGC: gcAtOnce(), Pod: func(i int, pod *corev1.Pod) {
		if i == 4 {
			pod.Status.Phase = corev1.PodRunning
			pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
		}
	}})
	podsweep := e.StartPodsweep("--stop=off")
	steps.Record(wfv1.WorkflowRunning, func(w *wfv1.Workflow) {
		delete(w.Status.Nodes, "w-1")
		w.Status.TaskResultsCompletionStatus["w-2"] = false
		daemon := w.Status.Nodes["w-3"]
		daemon.Daemoned = ptr.To(true)
		w.Status.Nodes["w-3"] = daemon
	})
	gcAwaitPods(t, e, podsweep, nil, []string{"w-1", "w-2", "w-3", "w-4"})

	steps.Record(wfv1.WorkflowSucceeded)
	gcAwaitPods(t, e, podsweep, nil, []string{"w-4"})
	assert.Empty(t, podsweep.Proxy.Requests(podWrites.Named("w-4")), "its wait container still runs")
}

func TestGCDeletesAPodThatGainsTheSelectorsLabelLate(t *testing.T) {
	e := parallel(t)
	rule := gcAtOnce()
	rule.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"shipped": "true"}}
	e.CreateSteps(testenv.StepOptions{Name: "w", Count: 2, PodGC: rule}).Record(wfv1.WorkflowSucceeded)
	podsweep := e.StartPodsweep()
	gcAwaitPods(t, e, podsweep, []string{"w-0", "w-1"}, nil)
	assert.Empty(t, podsweep.Proxy.Requests(podDeletes))

	e.Kubectl("label", "pod", "w-0", "shipped=true")
	gcAwaitPods(t, e, podsweep, []string{"w-1"}, nil)
}

func TestGCSparesWhatIsMarkedKeep(t *testing.T) {
	e := parallel(t)
	podsweep := e.StartPodsweep("--retain-succeeded=0s")
	e.CreateSteps(testenv.StepOptions{Name: "pod", Count: 3, PodGC: gcAtOnce(), Pod: func(i int, pod *corev1.Pod) {
		[]map[string]string{pod.Labels, pod.Annotations, {}}[i]["podsweep/keep"] = "true"
	}}).Record(wfv1.WorkflowSucceeded)
	e.CreateSteps(testenv.StepOptions{Name: "workflow", PodGC: gcAtOnce(), Workflow: func(w *wfv1.Workflow) {
		w.Annotations = map[string]string{"podsweep/keep": "true"}
	}}).Record(wfv1.WorkflowSucceeded)
	gcAwaitPods(t, e, podsweep, []string{"pod-0", "pod-1", "workflow-0"}, nil)

	e.Kubectl("annotate", "workflow", "workflow", "podsweep/keep-")
	gcAwaitPods(t, e, podsweep, []string{"pod-0", "pod-1"}, nil)
}

func TestGCRetentionIsOptInAndGoesByTheWorkflowsPhase(t *testing.T) {
	e := parallel(t)
	create := func(name string, age time.Duration, phase wfv1.WorkflowPhase) {
		e.CreateSteps(testenv.StepOptions{Name: name, Age: age, Pod: func(_ int, pod *corev1.Pod) { testenv.FailStep(pod) }}).Record(phase)
	}
	create("succeeded-young", 30*time.Minute, wfv1.WorkflowSucceeded)
	create("succeeded-old", 2*time.Hour, wfv1.WorkflowSucceeded)
	create("failed-young", 2*time.Hour, wfv1.WorkflowFailed)
	create("failed-old", 4*time.Hour, wfv1.WorkflowFailed)
	create("errored-old", 4*time.Hour, wfv1.WorkflowError)
	create("running", 4*time.Hour, wfv1.WorkflowRunning)
	retained := []string{"succeeded-young-0", "failed-young-0", "running-0"}

	podsweep := e.StartPodsweep()
	gcAwaitPods(t, e, podsweep, append([]string{"succeeded-old-0", "failed-old-0", "errored-old-0"}, retained...), nil)
	podsweep.Kill()

	podsweep = e.StartPodsweep("--retain-succeeded=1h", "--retain-failed=3h")
	gcAwaitPods(t, e, podsweep, retained, nil)
	assert.EqualValues(t, 3, podsweep.Metric("podsweep_actions_total", "action=Delete", "reason=Retention", "outcome=done"))
}

func TestGCDeletesAnIdleAgentOnceAndAsksAfterNoOther(t *testing.T) {
	e := parallel(t)
	podsweep := e.StartPodsweep()
	steps := e.CreateSteps(testenv.StepOptions{Name: "w", Pod: gcAsAgent})
	e.CreateSteps(testenv.StepOptions{Name: "plain"}).Record(wfv1.WorkflowSucceeded)
	gcAwaitPods(t, e, podsweep, []string{"plain-0"}, []string{"w-0-agent"})

	steps.Record(wfv1.WorkflowFailed)
	gcAwaitPods(t, e, podsweep, []string{"plain-0"}, nil)
	requests := podsweep.Proxy.Requests(apiproxy.Match(apiproxy.All).Named("-agent"))
	require.Equal(t, []string{"w-0-agent"}, gcNames(requests))
	assert.Equal(t, "delete", requests[0].Verb)
}

func TestGCLeftoversFollowTheirOwnAnnotation(t *testing.T) {
	e := parallel(t)
	create := func(name string, rule *wfv1.PodGC, change func(*corev1.Pod)) {
		e.CreateSteps(testenv.StepOptions{Name: name, PodGC: rule, Age: time.Minute, Pod: func(_ int, pod *corev1.Pod) {
			gcOutliveOwner(pod)
			if change != nil {
				change(pod)
			}
		}})
	}
	create("completion", gcAtOnce(), testenv.FailStep)
	create("success", gcRule(wfv1.PodGCOnPodSuccess, "0s"), nil)
	create("workflow-completion", gcRule(wfv1.PodGCOnWorkflowCompletion, "0s"), nil)
	create("replaced", gcAtOnce(), nil)
	create("failure", gcRule(wfv1.PodGCOnPodSuccess, "0s"), testenv.FailStep)
	create("workflow-success", gcRule(wfv1.PodGCOnWorkflowSuccess, "0s"), nil)
	create("delayed", gcRule(wfv1.PodGCOnPodCompletion, "1h"), nil)
	create("no-rule", nil, nil)
	create("running", gcAtOnce(), gcSeemRunning)
	create("labelled", gcAtOnce(), func(pod *corev1.Pod) { pod.Labels[common.LabelKeyCompleted] = "true" })
	require.NoError(t, e.Workflows.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	e.CreateSteps(testenv.StepOptions{Name: "replaced", Pod: func(_ int, pod *corev1.Pod) { pod.Name = "namesake" }})

	podsweep := e.StartPodsweep()
	gcAwaitPods(t, e, podsweep, []string{"labelled-0"}, []string{"failure-0", "workflow-success-0", "delayed-0", "no-rule-0", "running-0", "namesake"})
	assert.ElementsMatch(t, []string{"completion-0", "success-0", "workflow-completion-0", "replaced-0"}, gcNames(podsweep.Proxy.Requests(podWrites)))
}

func TestGCKeepsOrphansEvenWhileItsCacheShowsTheirOwner(t *testing.T) {
	e := parallel(t)
	e.CreateSteps(testenv.StepOptions{Name: "w", PodGC: gcAtOnce()})
	podsweep := e.StartPodsweep("--log-level=debug")
	release := podsweep.Proxy.HoldWatches("pods")
	e.Kubectl("delete", "workflow", "w", "--cascade=orphan")
	e.Await("the server to refuse a delete of the outdated pod", func() bool {
		return podsweep.Metric("podsweep_actions_total", "action=Delete", "outcome=conflict") > 0
	})
	release()

	podsweep.AwaitOutput("w-0", "Orphaned")
	gcAwaitPods(t, e, podsweep, nil, []string{"w-0"})
}
