//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

// In each of these tests, the image patch or TERM would make a step run again.

var imagePatches apiproxy.Match = func(r apiproxy.Request) bool {
	return podPatches(r) && !r.Query.Has("dryRun") && bytes.Contains(r.Body, []byte(`@stopped"`))
}

func withRetries(limit int32) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) {
		w.Spec.Templates[0].RetryStrategy = &wfv1.RetryStrategy{Limit: ptr.To(intstr.FromInt32(limit)), RetryPolicy: wfv1.RetryPolicyAlways}
	}
}

// twice runs the step of meshed.yaml two times in a row.
func twice(w *wfv1.Workflow) {
	steps := []wfv1.ParallelSteps{{Steps: []wfv1.WorkflowStep{{Name: "a", Template: "main"}}}, {Steps: []wfv1.WorkflowStep{{Name: "b", Template: "main"}}}}
	w.Spec.Templates, w.Spec.Entrypoint = append(w.Spec.Templates, wfv1.Template{Name: "twice", Steps: steps}), "twice"
}

// awaitUnpatched returns the Event that calls a pod of the workflow stuck. It fails as soon as more than that many of its pods have been patched.
func awaitUnpatched(t *testing.T, e *testenv.Env, podsweep *testenv.Process, workflow string, patched int) (event corev1.Event) {
	t.Helper()
	e.Await("a pod of "+workflow+" to be reported", func() bool {
		pods := map[string]bool{}
		for _, request := range podsweep.Proxy.Requests(imagePatches.Named(workflow)) {
			pods[podUID.FindString(string(request.Body))] = true
		}
		require.LessOrEqual(t, len(pods), patched, "pods of %s that were patched", workflow)
		for _, event = range workflowEvents(e, workflow) {
			if event.Reason == "StopWouldLosePod" {
				return true
			}
		}
		return false
	})
	return event
}

var podUID = regexp.MustCompile(`"uid":"[^"]+"`)

// make e2e-wide has the same with the real Kueue.
func TestAPodWithKueuesLabelIsNeverPatched(t *testing.T) {
	e := parallel(t)
	e.DeletePatchedPods()
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	polite := e.Submit(meshed, testenv.Named("polite"), underKueue, withSidecars(`{name: daprd, image: "podsweep.test/busybox:1", command: [/sidecar]}`))
	deaf := e.Submit(meshed, testenv.Named("deaf"), underKueue, withSidecars(deafProxy), withGrace(1), withRetries(2))

	assert.Regexp(t, "kill command.*native.*Kueue", awaitUnpatched(t, e, podsweep, deaf, 0).Message)
	meshedSucceeds(t, e, polite)
	pod := e.StepPod(deaf, "main")
	e.Shutdown(deaf, wfv1.ShutdownStrategyTerminate)
	assert.True(t, hasDeadline(e.AwaitPod(pod, stopPodEnded)))
	assert.Len(t, e.WorkflowPods(deaf), 1)
	assert.Empty(t, podsweep.Proxy.Requests(imagePatches))
}

func TestAControllerThatDeletesPatchedPodsCostsAWorkflowOneRound(t *testing.T) {
	e := parallel(t)
	e.DeletePatchedPods()
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep("--log-level=debug")
	// Argo may catch the first pod's result as it goes. Either way there is a later pod.
	name := e.Submit(meshed, withSidecars(deafProxy), withGrace(1), withRetries(5), twice)

	assert.Contains(t, awaitUnpatched(t, e, podsweep, name, 1).Message, "already cost this workflow an attempt")
	assert.NotEmpty(t, e.EventsWhere("involvedObject.kind=Workflow,reason=PatchedPodDeleted"))
	assert.Contains(t, e.Kubectl("get", "configmaps", "--selector=podsweep/state", "--output=jsonpath={.items[*].data.unpatchable}"), e.Workflow(name).UID)
	patches := len(podsweep.Proxy.Requests(imagePatches))

	podsweep.Restart()
	podsweep.AwaitOutput("StopWouldLosePod")
	u := newCLIUser(t, e, cliRules())
	assert.Regexp(t, "Stuck.*StopWouldLosePod", u.run(0, "status", "wf/"+name).Stdout)
	assert.Contains(t, u.run(1, "stop", "wf/"+name).Stderr, "StopWouldLosePod")
	assert.Len(t, podsweep.Proxy.Requests(imagePatches), patches)
	assert.Empty(t, u.proxy.Requests(imagePatches))
}

func TestAPodThatPodGCDeletesAfterItsPatchCostsTheNextNothing(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	proxy := e.NewProxy()
	// podsweep then hears of each delete before it hears that the pod was recorded.
	proxy.DelayWatches("workflows", 5*time.Second)
	podsweep := e.StartPodsweepWith(testenv.Options{Proxy: proxy})
	name := e.Submit(meshed, withSidecars(`{name: daprd, image: "podsweep.test/sidecar:1"}`), twice, func(w *wfv1.Workflow) { w.Spec.PodGC = gcAtOnce() })
	e.AwaitWorkflow(name, func(w *wfv1.Workflow) bool {
		require.NotContains(t, podsweep.Output(), "PatchedPodDeleted")
		return w.Status.Phase == wfv1.WorkflowSucceeded
	})
}

func TestAStepThatTheKubeletStopFailsIsNotFailedInEachRetry(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	name := e.Submit(meshed, withSidecars(`{name: daprd, image: "podsweep.test/sidecar:1", args: [-exit-code=1]}`), withRetries(5))
	awaitUnpatched(t, e, podsweep, name, 1)
	require.Len(t, e.WorkflowPods(name), 2)
	for _, pod := range e.WorkflowPods(name) {
		assert.Empty(t, pod.Spec.EphemeralContainers)
	}
}

// Argo's types, and the tests', are older than restartPolicyRules. An injector can add them all the same.
const podWithRules = `
apiVersion: v1
kind: Pod
metadata:
  name: ruled
  labels: {workflows.argoproj.io/workflow: %[1]s, workflows.argoproj.io/completed: "false"}
  annotations: {workflows.argoproj.io/node-id: ruled}
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: %[1]s, uid: %[2]s, controller: true}]
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - {name: main, image: "podsweep.test/busybox:1", command: ["true"]}
    - {name: plain, image: "podsweep.test/busybox:1", command: [/sidecar], restartPolicy: Never}
    - name: ruled
      image: podsweep.test/busybox:1
      command: [/sidecar]
      restartPolicy: Never
      restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [0]}}]
`

func TestNoStopSetsOffARestartRule(t *testing.T) {
	e := parallel(t)
	steps := e.CreateSteps(testenv.StepOptions{Small: true})
	e.Kubectl("create", "--filename", tempFile(t, fmt.Sprintf(podWithRules, steps.Workflow.Name, steps.Workflow.UID)))
	podsweep := e.StartPodsweep()
	e.Await("the pod to be reported", func() bool {
		require.Empty(t, stopExecs(podsweep, "ruled", "ruled"))
		return strings.Contains(fmt.Sprint(e.Events("ruled")), "RestartRules")
	})
	e.AwaitPod("ruled", testenv.Terminated("plain"))

	e.Kubectl("patch", "workflow", steps.Workflow.Name, "--type=merge", "--patch", `{"status": {"phase": "Failed"}}`)
	pod := e.AwaitPod("ruled", stopPodEnded)
	assert.Zero(t, testenv.Status(pod, "ruled").RestartCount)
	assert.Empty(t, podsweep.Proxy.Requests(imagePatches))
}
