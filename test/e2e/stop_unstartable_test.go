//go:build e2e

package e2e

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/policy"
)

const unstartable = "testdata/sight/unstartable.yaml"

func failAfter(period string) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) { w.Annotations = map[string]string{"podsweep/fail-unstartable-after": period} }
}

func noRetry(w *wfv1.Workflow) { w.Spec.Templates[0].RetryStrategy, w.Spec.OnExit = nil, "" }

func hasDeadline(pod *corev1.Pod) bool { return pod.Spec.ActiveDeadlineSeconds != nil }

func TestAStepThatCannotStartIsFailedOnlyWhereThatIsAskedFor(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	installChart(t, e, "singleNamespace=true", "admissionPolicy.enabled=true")
	left := e.Submit(unstartable, noRetry)
	unscheduled := e.Submit(unstartable, noRetry, failAfter("0s"), withPodSpec("nodeSelector: {podsweep.test/no-such: node}"))
	volume := e.Submit(unstartable, noRetry, failAfter("2s"), withAbsentVolume)
	image := e.Submit(unstartable, failAfter("2s"))

	ended := map[string][]wfv1.NodePhase{}
	for _, node := range e.AwaitPhase(image, wfv1.WorkflowFailed).Status.Nodes {
		if node.Type == wfv1.NodeTypePod {
			ended[node.TemplateName] = append(ended[node.TemplateName], node.Phase)
		}
	}
	assert.Equal(t, map[string][]wfv1.NodePhase{"main": {wfv1.NodeFailed, wfv1.NodeFailed}, "handler": {wfv1.NodeSucceeded}}, ended)
	event := awaitWorkflowEvent(e, image, string(policy.Deadline))
	assert.Equal(t, string(policy.Unstartable), event.Reason)
	assert.Contains(t, event.Message, "127.0.0.1:1/absent:1")

	assert.Contains(t, awaitWorkflowEvent(e, volume, string(policy.Deadline)).Message, `secret "absent" not found`)
	e.AwaitPhase(volume, wfv1.WorkflowFailed)
	for _, name := range []string{left, unscheduled} {
		assert.False(t, hasDeadline(e.Pod(name)), name)
		assert.Equal(t, wfv1.WorkflowRunning, e.Workflow(name).Status.Phase, name)
	}
}

func TestFailingAStepCountsTowardTheCap(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	podsweep := e.StartPodsweep("--fail-unstartable-after=0s", "--max-deletes=1/1h")
	spared := e.Submit(unstartable, noRetry, failAfter("off"))
	e.AwaitPhase(e.Submit(unstartable, noRetry), wfv1.WorkflowFailed)
	second := e.Submit(unstartable, noRetry)
	e.Await("the cap", func() bool { return podsweep.Metric("podsweep_paused", "work=cap") == 1 })
	e.Consistently("the second step is left", 2*time.Second, func() bool { return !hasDeadline(e.Pod(second)) })
	held := newCLIUser(t, e, cliRules()).status("--state=paused")[second]
	assert.Equal(t, "Paused Deadline Unstartable CapReached", gistOf(held))

	assert.Contains(t, asOperator(t, e, "resume", "--gc"), "At once: Set the deadline of 1 pod.")
	e.AwaitPhase(second, wfv1.WorkflowFailed)
	assert.False(t, hasDeadline(e.Pod(spared)))
}
