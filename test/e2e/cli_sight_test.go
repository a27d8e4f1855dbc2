//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// hangAge is past the time that a failing start, a result or a terminated upload is given, and short of that of a slow start.
const hangAge = 5 * time.Minute

func TestAPodThatCannotStartIsNamedWithItsCause(t *testing.T) {
	const endless = "testdata/stop/endless.yaml"
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	e.Kubectl("delete", "secret", "default.service-account-token")
	e.Submit("testdata/sight/cannot-start.yaml")
	e.Submit("testdata/gc/agent.yaml", testenv.Named("http"))
	// The cluster node has one seat, so a second pod would fit if the first were gone.
	e.Kubectl("patch", "node", cluster.Node, "--subresource=status", "-p", `{"status": {"capacity": {"podsweep.test/seat": 1}, "allocatable": {"podsweep.test/seat": 1}}}`)
	seated := func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Container.Resources.Limits = corev1.ResourceList{"podsweep.test/seat": resource.MustParse("1")}
	}
	e.Submit(endless, testenv.Named("healthy"), seated)
	e.AwaitPod("healthy", testenv.Running("main"), testenv.Running(testenv.Uploader()))
	e.Submit(endless, testenv.Named("queued"), seated)
	step := func(template string) string { return e.StepPod("cannot-start", template) }
	hangs := map[string]hang{
		step("absent-image"):     {policy.CannotStart, []string{"127.0.0.1:1/absent:1"}},
		step("invalid-image"):    {policy.CannotStart, []string{"InvalidImageName", "Not An Image"}},
		step("secret-variable"):  {policy.CannotStart, []string{`secret "no-variable" not found`}},
		step("secret-volume"):    {policy.CannotStart, []string{"FailedMount", `secret "no-volume" not found`}},
		step("missing-claim"):    {policy.Unschedulable, []string{`persistentvolumeclaim "no-claim" not found`}},
		componentPod(e, "agent"): {policy.CannotStart, []string{`secret "default.service-account-token" not found`}},
	}
	e.AwaitWorkflow("http", func(w *wfv1.Workflow) bool {
		work := w.Status.Nodes.FindByDisplayName("work")
		return work != nil && work.Fulfilled()
	})
	e.AwaitPod("queued", func(pod *corev1.Pod) bool { return len(pod.Status.Conditions) > 0 })
	awaitCauses(t, e, hangs)

	u := checkHangs(t, e, startBackdated(e), hangs)
	text := u.run(0, "status").Stdout
	assert.Regexp(t, `(?m)^healthy +Idle .* StepWorking$`, text)
	assert.Regexp(t, `(?m)^queued +Waiting .* Queued$`, text)
	assert.Contains(t, text, "Insufficient podsweep.test/seat")
	for _, name := range []string{"healthy", "queued"} {
		assert.Empty(t, e.EventsWhere("source=podsweep,involvedObject.name="+name))
	}
	assert.Contains(t, u.run(0, "report").Stdout, "2 CannotStart/FailedMount")
}

func TestAResultThatIsNeverCompletedIsNamedWithACommandThatFreesIt(t *testing.T) {
	const name = "no-result"
	e := parallel(t)
	argo := e.StartArgo(noArgoCleanup)
	e.Submit(meshed, testenv.Named(name), withAnnotation("podsweep/let-finish", "proxy"))
	e.AwaitPod(name, testenv.Terminated(testenv.Uploader()), testenv.Running("proxy"))
	e.AwaitPhase(name, wfv1.WorkflowRunning)
	// An Argo that ran on could hear of the pod's end before it heard of the label.
	argo.Kill()
	e.Kubectl("label", "workflowtaskresult", name, "--overwrite", "workflows.argoproj.io/report-outputs-completed=false")
	require.NoError(t, syscall.Kill(e.ContainerProcess(name, "proxy").PID, syscall.SIGTERM))
	e.AwaitPod(name, stopPodEnded)
	argo.Restart()
	argo.AwaitOutput("Processing workflow")

	hangs := map[string]hang{name: {policy.ResultOverdue, []string{"WorkflowTaskResult no-result", "kubectl label"}}}
	checkNotIdle(t, e, hangs)
	u := checkHangs(t, e, startBackdated(e), hangs)

	_, command, _ := strings.Cut(u.status()[name].Remedy, ": kubectl ")
	e.Kubectl(strings.Fields(command)...)
	meshedSucceeds(t, e, name)
}

func TestAnUploaderThatRanOutOfMemoryIsNamed(t *testing.T) {
	const name = "oom-upload"
	e := parallel(t)
	argo := e.StartArgo(noArgoCleanup)
	e.Submit("testdata/sight/oom-upload.yaml", withPodSpec(fmt.Sprintf("containers: [{name: %s, resources: {limits: {memory: 64Mi}}}]", testenv.Uploader())))
	e.AwaitPod(name, testenv.Running("main"), testenv.Running(testenv.Uploader()))
	e.AwaitPhase(name, wfv1.WorkflowRunning)
	// Argo gets over a killed uploader only if it happens to look twice more. This takes out the luck.
	argo.Kill()
	stopOpenGate(e, name)
	e.AwaitPod(name, stopPodEnded)

	hangs := map[string]hang{name: {policy.ResultOverdue, []string{"OOMKilled", "WorkflowTaskResult oom-upload"}}}
	checkNotIdle(t, e, hangs)
	checkHangs(t, e, startBackdated(e), hangs)
}

func TestAnUploadThatOutlastsATerminateIsNamed(t *testing.T) {
	const name = "uploading"
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	t.Cleanup(e.Bucket.Hold())
	e.Submit("testdata/cli/step.yaml", testenv.Named(name), withArchivedLogs)
	e.Await("the upload to begin", func() bool { return e.Bucket.Waiting() > 0 })
	e.AwaitPod(name, testenv.Terminated("main"))
	e.Shutdown(name, wfv1.ShutdownStrategyTerminate)

	hangs := map[string]hang{name: {policy.WaitStillRunning, []string{"--wait-container-timeout"}}}
	checkNotIdle(t, e, hangs)
	podsweep := startBackdated(e)
	e.BackdateTERM(name, testenv.Uploader(), hangAge)
	checkHangs(t, e, podsweep, hangs)
}

func TestAFailedArtifactGCIsNamed(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	e.Submit("testdata/artifact-gc.yaml", testenv.Named("artifacts"), func(w *wfv1.Workflow) {
		w.Spec.ArtifactGC.PodMetadata, w.Spec.ArtifactGC.ServiceAccountName = nil, e.NewAccount(nil).Name
	})
	// This is a hang at once, so podsweep can see the pod at its true age.
	podsweep := e.StartPodsweep()
	hangs := map[string]hang{componentPod(e, "artifact-gc"): {policy.ArtifactGCFailed, []string{"forbidden", "workflows.argoproj.io/artifact-gc"}}}
	awaitCauses(t, e, hangs)
	checkHangs(t, e, podsweep, hangs)

	e.Kubectl("delete", "workflow", "artifacts", "--wait=false")
	paste(t, e, askNow(t, e).told("artifacts", why.Stuck, policy.ArtifactGCFailed, "Delete the artifacts by hand").Root.Command)
	awaitWorkflowGone(e, "artifacts")
}

func TestAReportOfAllNamespacesPutsTheWorstFirst(t *testing.T) {
	better, worse := parallel(t), testenv.New(t, shared)
	// The order of their names must not give the right answer.
	if worse.Namespace < better.Namespace {
		better, worse = worse, better
	}
	better.CreateSteps(testenv.StepOptions{Count: 1, Small: true, Age: hangAge})
	worse.CreateSteps(testenv.StepOptions{Count: 2, Small: true, Age: hangAge})

	var order []string
	for _, figures := range summaryOf(t, worse.Run("podsweep", "report", "-A", "-o", "json", "--argo-namespace", worse.Namespace).Stdout).Namespaces {
		if figures.Namespace == better.Namespace || figures.Namespace == worse.Namespace {
			order = append(order, figures.Namespace)
		}
	}
	assert.Equal(t, []string{worse.Namespace, better.Namespace}, order)
}

// hang is what has to be said of a pod: its reason, and words of the cause or of the way out.
type hang struct {
	reason policy.Reason
	words  []string
}

func (h hang) toldIn(text string) bool {
	return !slices.ContainsFunc(h.words, func(words string) bool { return !strings.Contains(text, words) })
}

// backdate shows a proxy's clients the pods and workflows as hangAge older. Events keep their times, as those of a fault that lasts are recent.
func backdate(proxy *apiproxy.Proxy) *apiproxy.Proxy {
	proxy.On(func(r apiproxy.Request) bool { return r.Resource == "pods" || r.Resource == "workflows" }, apiproxy.Backdate(hangAge))
	return proxy
}

// startBackdated is for when the pods have come to rest. Before that, podsweep would take a passing state for one that has lasted.
func startBackdated(e *testenv.Env, args ...string) *testenv.Process {
	return e.StartPodsweepWith(testenv.Options{Args: args, Proxy: backdate(e.NewProxy())})
}

func backdatedUser(t *testing.T, e *testenv.Env, rules testenv.Rules) *cliUser {
	t.Helper()
	u := newCLIUser(t, e, rules)
	backdate(u.proxy)
	return u
}

func componentPod(e *testenv.Env, component string) (name string) {
	e.Await("the "+component+" pod", func() bool {
		name = e.Kubectl("get", "pods", "--selector=workflows.argoproj.io/component="+component, "--output=jsonpath={.items[*].metadata.name}")
		return name != ""
	})
	return name
}

// awaitCauses waits until the kubelet, the scheduler or Argo has said what is wrong with each pod.
func awaitCauses(t *testing.T, e *testenv.Env, hangs map[string]hang) {
	t.Helper()
	u := backdatedUser(t, e, viewRules())
	var pods map[string]status.Pod
	for name, hang := range hangs {
		told := func() bool { return hang.toldIn(pods[name].Message + pods[name].Detail + pods[name].Remedy) }
		e.Await(fmt.Sprintf("the status of %s to say %q", name, hang.words), func() bool {
			if !told() {
				pods = u.status()
			}
			return told()
		})
	}
	checkNotIdle(t, e, hangs)
}

// checkNotIdle sees the pods at their true age.
func checkNotIdle(t *testing.T, e *testenv.Env, hangs map[string]hang) {
	t.Helper()
	pods := newCLIUser(t, e, viewRules()).status()
	for name := range hangs {
		require.Contains(t, pods, name)
		assert.NotEqual(t, status.Idle, pods[name].State, "%s, which need not be stuck yet", name)
	}
}

// checkHangs expects these hangs and no others in Events, status, report and metrics. It returns the user who has looked.
func checkHangs(t *testing.T, e *testenv.Env, podsweep *testenv.Process, hangs map[string]hang) *cliUser {
	t.Helper()
	counts, events := map[policy.Reason]int{}, map[string]corev1.Event{}
	for name, hang := range hangs {
		events[name] = e.AwaitEvent(name, string(hang.reason))
		counts[hang.reason]++
	}

	u := backdatedUser(t, e, viewRules())
	pods, text := u.status(), u.run(0, "status")
	for name, hang := range hangs {
		assert.Regexp(t, `(?m)^`+name+` +Stuck .* `+string(hang.reason)+`$`, text.Stdout)
		for _, words := range hang.words {
			assert.Contains(t, pods[name].Message+pods[name].Detail+pods[name].Remedy, words, name)
			assert.Contains(t, text.Stdout, words)
			assert.Contains(t, events[name].Message, words)
		}
	}
	assert.Contains(t, text.Stderr, fmt.Sprintf(": %d Stuck", len(hangs)))
	assert.ElementsMatch(t, slices.Collect(maps.Keys(hangs)), slices.Collect(maps.Keys(u.status("--state", "stuck"))))

	reported := map[policy.Reason]int{}
	for _, hang := range summaryOf(t, u.run(0, "report", "-o", "json").Stdout).Total.Hangs {
		reported[hang.Reason] += hang.Pods
	}
	assert.Equal(t, counts, reported)
	for reason, n := range counts {
		assert.InDelta(t, n, podsweep.Metric("podsweep_stuck_pods", "reason="+string(reason)), 0, reason)
	}
	assert.InDelta(t, len(hangs), podsweep.Metric("podsweep_team_stuck_pods", "workflow_namespace="+e.Namespace), 0)
	assert.Empty(t, u.proxy.Requests(apiproxy.Is("patch", "pods")))
	return u
}

func summaryOf(t *testing.T, text string) (summary status.Summary) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &summary), text)
	return summary
}
