//go:build e2e

package e2e

import (
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/command/stop"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestCLIStopSaysWhichStepWorked(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, testenv.PodsweepRules().Without("pods", "delete").Without("configmaps"))
	e.StartArgo(noArgoCleanup)
	// So that a busy machine cannot turn a stop by TERM into one by the kubelet.
	ample := withGrace(120)
	report := e.Submit("testdata/cli/step.yaml", testenv.Named("report-x7k2p"), ample, withSidecars(`
- {name: proxy, image: "podsweep.test/busybox:1", command: [/sidecar]}
- {name: daprd, image: "podsweep.test/sidecar:1"}`))
	train := e.Submit("testdata/cli/step.yaml", testenv.Named("train-9fq4d"), ample, func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Container.Command = []string{"/sidecar", "-exit-code=7"}
	})
	e.AwaitPod(report, testenv.Terminated(testenv.Uploader()), testenv.Running("proxy"), testenv.Running("daprd"))
	e.AwaitLog(train, "main", "up")
	e.AwaitPod(train, testenv.Running("main"))
	finishedPod(e, "plain")

	refusal := u.run(3, "stop", report, train).Stderr
	assert.Contains(t, refusal, "pod train-9fq4d is still working")
	assert.Contains(t, refusal, "--even-if-working")
	assert.Contains(t, u.run(1, "stop", report, "-c", "poxy").Stderr, `no container "poxy"`)
	assert.Contains(t, u.run(1, "stop", report, "plain").Stderr, "not made by Argo")
	assert.Contains(t, u.run(1, "stop", "--workflow", "absent").Stderr, "no pods of workflow absent")
	assert.Empty(t, u.proxy.Requests(apiproxy.Execs))
	assert.Empty(t, u.proxy.Requests(podPatches))

	assert.Equal(t, "pod/report-x7k2p stopped: proxy by TERM (exit code 0)\n", u.run(0, "stop", "--workflow", report, "-c", "proxy").Stdout)
	assert.True(t, e.ContainerProcess(report, "daprd").Alive())
	assert.Equal(t, "pod/report-x7k2p stopped: daprd by the kubelet stop (exit code 0)\n", u.run(0, "stop", "pod/"+report).Stdout)
	assert.True(t, testenv.Terminated("daprd")(e.Pod(report)))
	e.AwaitPhase(report, wfv1.WorkflowSucceeded)
	assert.Equal(t, "pod/report-x7k2p already stopped\n", u.run(0, "stop", report).Stdout)

	stall := u.proxy.On(apiproxy.Execs, apiproxy.Swallow)
	u.run(1, "stop", train, "--even-if-working", "--timeout=3s")
	assert.True(t, testenv.Running("main")(e.Pod(train)))
	stall.Remove()

	results := cliItems[stop.Result](t, u.run(0, "stop", "pod/"+train, "--even-if-working", "-o", "json"))
	require.Len(t, results, 1)
	assert.Contains(t, results[0].Containers, stop.Container{Name: "main", Step: policy.Term, ExitCode: 7})
	e.AwaitPhase(train, wfv1.WorkflowFailed)
}

func TestCLIStopFallsBackOnTheDeadline(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	name := e.Submit("testdata/stop/daemon.yaml", ungated)
	daemon := e.StepPod(name, "server")
	e.AwaitPhase(name, wfv1.WorkflowSucceeded)

	result := newCLIUser(t, e, cliRules()).run(0, "stop", daemon, "--kubelet-stop=false")
	assert.Contains(t, result.Stdout, "main by the pod's deadline")
}

func TestCLIStopGoesByTheRecipesOfTheRunningPodsweep(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	e.StartPodsweep("--config", tempFile(t, "recipes: [{container: proxy, stop: never}]"))
	name := e.Submit(meshed)
	e.AwaitPod(name, testenv.Terminated(testenv.Uploader()), testenv.Running("proxy"))

	u := newCLIUser(t, e, cliRules())
	assert.Contains(t, u.run(3, "stop", name).Stderr, "left to finish by itself (proxy)")
	assert.Empty(t, u.proxy.Requests(apiproxy.Execs))
	u.run(0, "stop", name, "-c", "proxy")
}
