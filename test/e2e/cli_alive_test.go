//go:build e2e

package e2e

import (
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestStatusGoesOnlyByAnInstallThatIsAliveAndByWhatItHasConfirmed(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	failedSteps(e, "retained", 1)
	says := func(row, line string) {
		t.Helper()
		assert.Equal(t, row, gistOf(u.status()["retained-0"]))
		for _, command := range []string{"status", "report"} {
			stderr := u.run(0, command).Stderr
			assert.Regexp(t, `(?m)^podsweep \S+`+line, stderr)
			assert.Equal(t, 1, strings.Count("\n"+stderr, "\npodsweep "), stderr)
		}
	}
	trial := e.StartPodsweep("--retain-failed=30d")
	e.AwaitPod("retained-0", testenv.LabelledCompleted)
	u.run(0, "pause", "--reason=a trial")
	says("Paused Delete Retention Paused", `-state is paused \(stopping and GC\): a trial\.$`)
	assert.Regexp(t, `WARN +Install .* is paused`, u.run(0, "doctor").Stdout)
	endGracefully(trial)
	says("Idle Kept", "-state is silent: its controller ended")

	e.Kubectl("create", "configmap", "state")
	podsweep := e.StartPodsweep("--retain-failed=7d", "--state-configmap=state")
	says("Planned Delete Retention", `/state is running\.$`)
	assert.Regexp(t, `PASS +Install .*/state is running`, u.run(0, "doctor").Stdout)

	hear := podsweep.Proxy.HoldWatches("configmaps")
	e.Kubectl("patch", "configmap", "state", "--patch", `{"data": {"settings": "retainFailed: off"}}`)
	assert.Contains(t, u.run(1, "pause", "--timeout=1s").Stderr, "ConfigMap "+e.Namespace+"/state, but no controller has confirmed it")
	says("Planned Delete Retention", "/state is running; a pause is stored, and not confirmed")
	assert.Regexp(t, `WARN +Install .* not confirmed`, u.run(0, "doctor").Stdout)
	hear()
	e.Await("the settings to be mended", func() bool { return strings.Contains(stateOf(t, e, "state")["settings"], "retainFailed: 1w") })
}

func TestHelmTestSaysWhatPodsweepIsDoing(t *testing.T) {
	e := parallel(t)
	installChart(t, e, "singleNamespace=true")
	says := func(finding string) { assert.Regexp(t, finding, e.Helm("test", chartRelease, "--logs")) }
	says("PASS +Install .* is running")
	asOperator(t, e, "pause")
	says("WARN +Install .* is paused")
	pod := chartPod(t, e, "controller")
	e.Kubectl("scale", "deployment/"+chartRelease, "--replicas=0")
	e.AwaitPodGone(pod)
	says("WARN +Install .* is silent")
}

func TestStatusSaysWhenArgoDeletesAPodThatIsKept(t *testing.T) {
	e := parallel(t)
	controller, podsweep := e.StartArgo(), e.StartPodsweep()
	u := newCLIUser(t, e, cliRules())
	// This is the case in which Argo is first. In the other, the label spares the pod.
	gate, open := apiproxy.Gate()
	podsweep.Proxy.On(func(r apiproxy.Request) bool {
		return r.Verb == "patch" && strings.Contains(string(r.Body), argo.CompletedLabel)
	}, gate)
	name := e.Submit(meshed, withAnnotation("podsweep/keep", "true"), func(w *wfv1.Workflow) { w.Spec.PodGC = gcRule(wfv1.PodGCOnPodCompletion, "25s") })
	controller.AwaitOutput("queueing pod for cleanup", "deletePod")
	open()
	e.AwaitPod(name, testenv.LabelledCompleted)
	assert.Equal(t, policy.ArgoMayDelete, u.status()[name].Reason)
	e.AwaitPodGone(name)
	assert.Empty(t, podsweep.Proxy.Requests(podDeletes))
}
