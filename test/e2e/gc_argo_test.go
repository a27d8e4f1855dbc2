//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/testenv"
)

// gcStartPair starts stock Argo in one namespace, and in another Argo with a dead cleanup queue beside podsweep.
func gcStartPair(t *testing.T) (stock, swept *testenv.Env) {
	t.Helper()
	stock, swept = alone(t), alone(t)
	// Dozens of real pods at once would starve the node. So these tests run alone, and their workflows take turns.
	config := map[string]string{"parallelism": "5"}
	stock.Timeout, swept.Timeout = 20*time.Minute, 20*time.Minute
	stock.StartArgoWith(testenv.ArgoOptions{Config: config})
	swept.StartArgoWith(testenv.ArgoOptions{Config: config, Options: testenv.Options{Args: []string{noArgoCleanup}}})
	swept.StartPodsweep()
	return stock, swept
}

// gcAwaitSurvivors relies on Argo and podsweep both ending each pod in one of two ways: deleted or labelled.
func gcAwaitSurvivors(t *testing.T, e *testenv.Env) (survivors []string) {
	t.Helper()
	e.Await("every pod to be deleted or labelled", func() bool {
		var undecided []string
		survivors, undecided = gcPods(t, e)
		return len(undecided) == 0
	})
	return survivors
}

func TestGCLeavesTheSamePodsAsStockArgo(t *testing.T) {
	stock, swept := gcStartPair(t)
	phases := map[string]wfv1.WorkflowPhase{}
	for _, strategy := range []wfv1.PodGCStrategy{wfv1.PodGCOnPodCompletion, wfv1.PodGCOnPodSuccess, wfv1.PodGCOnWorkflowCompletion, wfv1.PodGCOnWorkflowSuccess} {
		for _, selector := range []bool{false, true} {
			for _, phase := range []wfv1.WorkflowPhase{wfv1.WorkflowSucceeded, wfv1.WorkflowFailed} {
				name := strings.ToLower(fmt.Sprintf("%s-%t-%s", strategy, selector, phase))
				phases[name] = phase
				for _, e := range []*testenv.Env{stock, swept} {
					e.Submit("testdata/gc/strategies.yaml", testenv.Named(name), func(w *wfv1.Workflow) {
						w.Spec.PodGC.Strategy = strategy
						if !selector {
							w.Spec.PodGC.LabelSelector = nil
						}
						w.Spec.Arguments.Parameters = []wfv1.Parameter{
							{Name: "unselected", Value: wfv1.AnyStringPtr(strconv.FormatBool(selector))},
							{Name: "fail", Value: wfv1.AnyStringPtr(strconv.FormatBool(phase == wfv1.WorkflowFailed))},
						}
					})
				}
			}
		}
	}
	for name, phase := range phases {
		stock.AwaitPhase(name, phase)
		swept.AwaitPhase(name, phase)
	}

	want := gcAwaitSurvivors(t, stock)
	// Eight are not selected, two failed under OnPodSuccess, and four are in failed workflows under OnWorkflowSuccess.
	assert.Len(t, want, 14)
	assert.Equal(t, want, gcAwaitSurvivors(t, swept))
	swept.Consistently("the pods that stay are not deleted later", 2*time.Second, func() bool {
		labelled, _ := gcPods(t, swept)
		return len(labelled) == len(want)
	})
}

func TestGCTakesItsRuleFromTemplatesAndDefaults(t *testing.T) {
	e := parallel(t)
	e.Kubectl("create", "--filename", "testdata/gc/template.yaml")
	e.StartArgoWith(testenv.ArgoOptions{
		Options: testenv.Options{Args: []string{noArgoCleanup}},
		Config: map[string]string{
			"podGCDeleteDelayDuration": "0s",
			"workflowDefaults":         "{spec: {podGC: {strategy: OnPodSuccess}}}",
		},
	})
	podsweep := e.StartPodsweep()
	// The template's step fails, so the default rule would keep its pod.
	for name, delay := range map[string]string{"prompt": "1s", "patient": "1h"} {
		e.Submit("testdata/gc/from-template.yaml", testenv.Named(name), func(w *wfv1.Workflow) {
			w.Spec.Arguments.Parameters[0].Value = wfv1.AnyStringPtr(delay)
		})
	}
	defaulted := e.Submit("testdata/gc/agent.yaml")

	e.AwaitPhase("prompt", wfv1.WorkflowFailed)
	stored := e.AwaitPhase("patient", wfv1.WorkflowFailed).GetExecSpec()
	assert.Contains(t, stored.PodGC.DeleteDelayDuration, "{{", "only the pod says how long the delay is")
	e.AwaitPhase(defaulted, wfv1.WorkflowSucceeded)
	kept := []string{"patient"}
	if !metav1.HasAnnotation(e.Pod("patient").ObjectMeta, common.AnnotationKeyPodGCStrategy) {
		// Argo 3.5 does not even tell the pod.
		e.AwaitEvent("prompt", "DelayUnknown")
		kept = append(kept, "prompt")
	}
	gcAwaitPods(t, e, podsweep, nil, kept)
	assert.EqualValues(t, 3-len(kept), podsweep.Metric("podsweep_actions_total", "reason=PodGC", "outcome=done"))
	assert.EqualValues(t, 1, podsweep.Metric("podsweep_actions_total", "reason=AgentIdle", "outcome=done"))
}
