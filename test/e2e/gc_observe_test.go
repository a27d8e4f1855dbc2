//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

// gcCreateWorkOfEachKind returns the action that each pod calls for.
func gcCreateWorkOfEachKind(e *testenv.Env) map[string]string {
	for _, options := range []testenv.StepOptions{
		{Name: "kept"},
		{Name: "doomed", PodGC: gcAtOnce()},
		{Name: "held", PodGC: gcAtOnce(), Pod: gcFinalizers(common.FinalizerPodStatus)},
		{Name: "idle", Pod: gcAsAgent},
	} {
		e.CreateSteps(options).Record(wfv1.WorkflowSucceeded)
	}
	return map[string]string{"kept-0": "Label", "doomed-0": "Delete", "held-0": "RemoveFinalizer", "idle-0-agent": "Delete"}
}

func gcAwaitWouldAct(podsweep *testenv.Process, actions map[string]string) {
	for pod, action := range actions {
		podsweep.AwaitOutput("Would act", fmt.Sprintf(`"pod":%q`, pod), fmt.Sprintf(`"action":%q`, action))
	}
}

func TestGCDryRunSendsOnlyReadsAndNeedsNoOtherRight(t *testing.T) {
	e := parallel(t)
	reader := e.NewAccount(testenv.Rules{
		testenv.Allow("pods", "list", "watch"), testenv.Allow("configmaps", "list", "watch"),
		testenv.Allow("workflows.argoproj.io", "get", "list", "watch"),
	})
	actions := gcCreateWorkOfEachKind(e)
	e.CreateSteps(testenv.StepOptions{Name: "running", Pod: func(_ int, pod *corev1.Pod) { gcSeemRunning(pod) }}).Record(wfv1.WorkflowSucceeded)
	actions["running-0"] = "Term"
	// A pod that is stuck would get an Event.
	e.CreateSteps(testenv.StepOptions{Name: "unreadable", PodGC: gcRule("Sometimes", "")})

	podsweep := e.StartPodsweepWith(testenv.Options{Account: reader, Args: []string{"--dry-run", "--leader-elect"}})
	gcAwaitWouldAct(podsweep, actions)
	podsweep.AwaitOutput("unreadable-0", "WorkflowUnreadable")
	gcAwaitIdle(e, podsweep)
	e.Consistently("nothing is written", 2*time.Second, func() bool { return len(podsweep.Proxy.Requests(apiproxy.Writes)) == 0 })
	assert.EqualValues(t, 2, podsweep.Metric("podsweep_actions_total", "action=Delete", "outcome=observed"))
	for _, half := range []string{"half=stop", "half=gc"} {
		assert.EqualValues(t, 1, podsweep.Metric("podsweep_mode", half, "mode=observe"))
		assert.GreaterOrEqual(t, podsweep.Metric("podsweep_observed_oldest_seconds", half), 2.0)
	}
}

func TestGCObserveAndOffWriteNothingWhileStopsGoOn(t *testing.T) {
	e := parallel(t)
	actions := gcCreateWorkOfEachKind(e)
	for _, mode := range []string{"observe", "off"} {
		// The stop of a Pending pod is a delete.
		e.CreateSteps(testenv.StepOptions{Name: mode, Pod: func(_ int, pod *corev1.Pod) { pod.Status = corev1.PodStatus{} }}).Record(wfv1.WorkflowFailed)
		podsweep := e.StartPodsweep("--gc", mode)
		if mode == "observe" {
			gcAwaitWouldAct(podsweep, actions)
		}
		gcAwaitPods(t, e, podsweep, nil, []string{"kept-0", "doomed-0", "held-0", "idle-0-agent"})
		assert.Equal(t, []string{mode + "-0"}, gcNames(podsweep.Proxy.Requests(podWrites)))
		assert.Contains(t, awaitWorkflowEvent(e, mode, "Delete").Message, "Deleted pod "+mode+"-0")
		if mode == "off" {
			assert.NotContains(t, podsweep.Output(), "Would act")
		}
		podsweep.Kill()
	}
}
