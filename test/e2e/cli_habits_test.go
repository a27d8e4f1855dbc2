//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestCLIHasTheHabitsOfKubectl(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	e.CreateSteps(testenv.StepOptions{Name: "done", Count: 2, Small: true}).Record(wfv1.WorkflowSucceeded)
	e.CreateSteps(testenv.StepOptions{Name: "busy", Small: true, Pod: func(_ int, pod *corev1.Pod) { gcSeemRunning(pod) }})

	assert.Equal(t, "pod/done-0\npod/done-1\n", u.run(0, "status", "wf/done", "-o", "name").Stdout)
	assert.Equal(t, "busy-0", u.run(0, "status", "--state", "idle", "-o", "jsonpath={.items[*].name}").Stdout)
	assert.Equal(t, "POD      WHY\nbusy-0   StepWorking\n", u.run(0, "status", "workflow.argoproj.io/busy", "-o", "custom-columns=POD:.name,WHY:.reason").Stdout)
	result := u.run(0, "status", "--no-headers")
	assert.Regexp(t, `^(done-\d .*\n){2}busy-0 .*\n$`, result.Stdout)
	assert.Regexp(t, `\n3 pods: 2 (Due|Overdue), 1 Idle.\n$`, result.Stderr)

	for _, typo := range [][]string{
		{"status", "--workflow", "dnoe"}, {"report", "--workflow", "dnoe"}, {"stop", "wf/dnoe"}, {"delete", "--workflow", "dnoe"},
		{"status", "-n", "no-such"}, {"doctor", "-n", "no-such"},
	} {
		result := e.Run("podsweep", slices.Concat(typo[:1], []string{"-n", e.Namespace}, typo[1:])...)
		assert.Equal(t, 1, result.Code, typo)
		assert.Regexp(t, `(dnoe|no-such) (not found|does not exist)|no pods of workflow dnoe`, result.Stdout+result.Stderr, typo)
	}

	assert.Equal(t, "pod/done-0\n", u.run(0, "delete", "done-0", "-o", "name").Stdout)
	u.run(0, "delete", "--workflow", "done")
	labelled, others := gcPods(t, e)
	assert.Equal(t, []string{"busy-0"}, append(labelled, others...))

	// The admin's kubeconfig is in the environment, so only the file's can send requests through the proxy.
	for _, command := range [][]string{{"status"}, {"report"}, {"stop", "busy-0", "--dry-run"}, {"doctor"}} {
		proxy := e.NewProxy()
		e.Run("podsweep", append(command, "--config", tempFile(t, fmt.Sprintf("kubeconfig: %q\n", u.account.Kubeconfig(proxy))))...)
		assert.NotEmpty(t, proxy.Requests(apiproxy.All), command)
		assert.Regexp(t, "context.*absent", e.Run("podsweep", append(command, "--config", tempFile(t, "context: absent\n"))...).Stderr, command)
	}
}

func TestCLIStopTakesASelectorAndADryRun(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	name := e.Submit(meshed, func(w *wfv1.Workflow) { w.Spec.PodMetadata = &wfv1.Metadata{Labels: map[string]string{"team": "data"}} })
	other := e.Submit(meshed)
	for _, pod := range []string{name, other} {
		e.AwaitPod(pod, testenv.Terminated("main"), testenv.Terminated(testenv.Uploader()), testenv.Running("proxy"))
	}

	reader := newCLIUser(t, e, viewRules())
	assert.Regexp(t, `^pod/`+name+` would be stopped \(dry run\): .*proxy.*\n$`, reader.run(0, "stop", "-l", "team=data", "--dry-run").Stdout)
	assert.Empty(t, reader.proxy.Requests(apiproxy.Execs))
	assert.Equal(t, "pod/"+name+"\n", newCLIUser(t, e, cliRules()).run(0, "stop", "-l", "team=data", "-o", "name").Stdout)
	meshedSucceeds(t, e, name)
	assert.True(t, testenv.Running("proxy")(e.Pod(other)))
}

func TestEachFailureOfOnePodGetsItsOwnEvent(t *testing.T) {
	e := parallel(t)
	podsweep := e.StartPodsweep()
	rule := podsweep.Proxy.On(podDeletes, apiproxy.Refuse(http.StatusForbidden))
	e.CreateSteps(testenv.StepOptions{Name: "denied", Small: true, PodGC: gcAtOnce()}).Record(wfv1.WorkflowSucceeded)
	first := e.AwaitEvent("denied-0", string(policy.ActionFailing))
	podsweep.Proxy.On(podDeletes, apiproxy.Reset)
	rule.Remove()
	failures := func() []corev1.Event {
		return e.EventsWhere("involvedObject.kind=Pod,reason=" + string(policy.ActionFailing))
	}
	e.Await("an Event with another cause", func() bool {
		return slices.ContainsFunc(failures(), func(event corev1.Event) bool { return event.Message != first.Message })
	})
}

func TestASidecarThatFailsItsStepOnTERMIsNamed(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	e.StartPodsweep()
	sound := e.Submit(meshed)
	name := e.Submit(meshed, withSidecars(`{name: proxy, image: "`+cluster.BusyboxImage+`", command: [/sidecar, -exit-code, "1"]}`))
	e.AwaitPhase(name, wfv1.WorkflowFailed)
	assert.Regexp(t, `podsweep webhook.*proxy exited with 1`, e.AwaitEvent(name, string(policy.SidecarFailedStep)).Message)
	assert.Equal(t, string(policy.SidecarFailedStep), awaitWorkflowEvent(e, name, string(policy.Term)).Reason)
	meshedSucceeds(t, e, sound)
	assert.Empty(t, e.EventsWhere("source=podsweep,involvedObject.name="+sound))
}
