//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

const cleansUp = "testdata/claim/second-term.yaml"

// cleaningUpFor has one step for each time.
func cleaningUpFor(times ...string) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) {
		shard := &w.Spec.Templates[0].Steps[0].Steps[0]
		shard.WithSequence = nil
		shard.Arguments.Parameters = []wfv1.Parameter{{Name: "time", Value: wfv1.AnyStringPtr("{{item}}")}}
		for _, time := range times {
			shard.WithItems = append(shard.WithItems, wfv1.Item{Value: []byte(strconv.Quote(time))})
		}
		w.Spec.Templates[1].Inputs.Parameters = []wfv1.Parameter{{Name: "time"}}
		w.Spec.Templates[1].Container.Command = []string{"/sidecar", "-clean-up", "{{inputs.parameters.time}}"}
	}
}

// The last step cleans up until after Argo's next look. make e2e-wide has 36 steps.
func TestStepsThatCleanUpAfterArgoStopGetOneTERM(t *testing.T) {
	e := parallel(t)
	startRealArgo(e, false)
	e.StartPodsweep()
	name := e.Submit(cleansUp, cleaningUpFor("3s", "3s", "3s", "3s", "3s", "15s"))
	pods := e.AwaitSteps(name, 6)

	e.Shutdown(name, wfv1.ShutdownStrategyStop)
	for _, pod := range pods {
		e.AwaitPod(pod, stopPodEnded)
		assert.Equal(t, 1, terms(e, pod, "main"), pod)
		assert.Contains(t, e.Logs(pod, "main"), "cleaned up", pod)
	}
}

// It runs alone, since under Argo alone too a step has only until Argo's next look to report.
func TestAStoppedStepThatArgoHasYetToReachKeepsItsOutputs(t *testing.T) {
	e := alone(t)
	controller := e.StartArgoWith(testenv.ArgoOptions{Options: testenv.Options{Env: []string{testenv.RealPace}, Args: []string{"--pod-cleanup-workers=1"}}})
	podsweep := e.StartPodsweep("--log-level=debug")
	name := e.Submit(cleansUp, cleaningUpFor("1ms", "1ms"), withArchivedLogs)
	pods := e.AwaitSteps(name, 2)
	e.AwaitWorkflow(name, func(w *wfv1.Workflow) bool {
		return !slices.ContainsFunc(pods, func(pod string) bool { return stepNode(e, w, pod).Phase != wfv1.NodeRunning })
	})

	// Argo's one worker stays with the first step until podsweep has seen both end. If Argo heard of its own
	// update before the answer to it, it would look again at once and record nothing, with or without podsweep.
	execs, signal := apiproxy.Gate()
	updates, update := apiproxy.Gate()
	controller.Proxy.On(apiproxy.Execs, execs)
	updating := controller.Proxy.On(apiproxy.Is("update", "workflows"), updates)
	e.Shutdown(name, wfv1.ShutdownStrategyStop)
	e.Await("Argo to act on the shutdown", func() bool { return updating.Held() > 0 })
	hear := controller.Proxy.HoldWatches("workflows")
	update()
	for _, pod := range pods {
		podsweep.AwaitOutput(pod, "ArgoSignals")
	}
	e.Consistently("no claim comes before Argo", time.Second, func() bool { return len(podsweep.Proxy.Requests(podWrites)) == 0 })
	signal()
	hear()

	w := e.AwaitWorkflow(name, func(w *wfv1.Workflow) bool { return w.Status.Fulfilled() })
	for _, pod := range pods {
		assert.Equal(t, 1, terms(e, pod, "main"), pod)
		outputs := stepNode(e, w, pod).Outputs
		require.NotNil(t, outputs, pod)
		assert.Equal(t, ptr.To("0"), outputs.ExitCode, pod)
		assert.NotNil(t, outputs.GetArtifactByName("main-logs"), pod)
	}
}

func stepNode(e *testenv.Env, w *wfv1.Workflow, pod string) wfv1.NodeStatus {
	return w.Status.Nodes[argo.ReadPod(e.Pod(pod), nil).NodeID]
}

func TestAStoppedStepThatArgoSkippedGetsTERMOnItsUploadersWord(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	name := e.Submit("testdata/stop/endless.yaml", withGrace(3600))
	stopAwaitWork(e, name)
	e.AwaitPod(name, testenv.Running("main"), testenv.Running(testenv.Uploader()))
	awaitLook(e, name)
	e.Shutdown(name, wfv1.ShutdownStrategyStop)

	e.AwaitPod(name, stopPodEnded)
	assert.Equal(t, 1, terms(e, name, "main"))
	first := podsweep.Proxy.Requests(apiproxy.Execs)[0].Query
	assert.Equal(t, testenv.Uploader(), first.Get("container"))
	assert.Equal(t, []string{"true"}, first["command"])
}

func TestAStoppedStepThatWasLabelledAsPendingDoesNotWaitForArgo(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep("--log-level=debug")
	name := e.Submit(lagging, func(w *wfv1.Workflow) { w.Spec.Templates[0].Container.Command = []string{"/sidecar"} })
	e.Await("the step to begin", func() bool {
		return e.Run("kubectl", "--namespace", e.Namespace, "exec", name, "-c", "proxy", "--", "busybox", "true").Code == 0
	})
	e.Kubectl("label", "--overwrite", "pod", name, argo.CompletedLabel+"=true")
	e.Shutdown(name, wfv1.ShutdownStrategyStop)
	podsweep.AwaitOutput(name, "StatusInDoubt")

	endHook(e, name)
	e.AwaitPod(name, testenv.Terminated("main"))
	assert.Equal(t, 1, terms(e, name, "main"))
	assert.NotContains(t, podsweep.Output(), "ArgoSignals")
}

func TestPodsweepEndsOnlyOnceAStepThatArgoSkippedHasItsTERM(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep("--log-level=debug")
	name := e.Submit("testdata/stop/endless.yaml", withArchivedLogs, withGrace(3600))
	stopAwaitWork(e, name)
	e.AwaitPod(name, testenv.Running("main"))
	e.Shutdown(name, wfv1.ShutdownStrategyStop)
	e.AwaitPod(name, claimed("main"))
	e.AwaitWorkflow(name, func(w *wfv1.Workflow) bool { return w.Status.Nodes[name].Phase.Completed() })
	e.Await("podsweep to wait for Argo, or to have no need to", func() bool {
		return regexp.MustCompile("ArgoSignals|Sent TERM").MatchString(podsweep.Output())
	})

	podsweep.Signal(syscall.SIGTERM)
	podsweep.AwaitExit()
	e.AwaitPod(name, stopPodEnded)
	assert.Equal(t, 1, terms(e, name, "main"))
}
