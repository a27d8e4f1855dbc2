//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/command/pause"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func endGracefully(p *testenv.Process) {
	p.Signal(syscall.SIGTERM)
	p.AwaitExit()
}

func TestAResumeHoldsOnlyForTheSettingsThatItShowed(t *testing.T) {
	e := parallel(t)
	e.Kubectl("create", "configmap", "state")
	u := newCLIUser(t, e, cliRules())
	start := func(period string) *testenv.Process {
		return startCandidate(e, "--state-configmap=state", "--retain-failed="+period)
	}
	good, bad := start("7d"), start("7m")
	u.run(0, "pause")
	failedAgo(e, "yesterday", 1, day)
	shown := cliItems[pause.Answer](t, u.run(0, "resume", "--dry-run", "--output=json"))[0]
	assert.True(t, shown.GCPaused)
	u.run(0, "resume", "--settings", shown.Settings)
	e.AwaitPod("yesterday-0", testenv.LabelledCompleted)

	endGracefully(good)
	bad.AwaitOutput("Staying paused", "for other settings")
	assert.Regexp(t, "is paused .*: podsweep resume was for other settings", u.run(0, "status").Stderr)
	assert.Contains(t, u.run(1, "resume", "--settings", shown.Settings).Stderr, "no longer has the settings")

	// A resume that is stored while none runs is for the settings of the last.
	endGracefully(bad)
	assert.Regexp(t, "is silent.*--force overrides", u.run(3, "resume").Stderr)
	forced := u.spawn("resume", "--force")
	e.Await("the request", func() bool { return stateOf(t, e, "state")["pauseGC"] == "false" })
	worse := start("7s")
	assert.Equal(t, 1, forced.AwaitExit())
	assert.Contains(t, forced.Output(), "stays paused: podsweep resume was for other settings")
	assert.Empty(t, slices.Concat(bad.Proxy.Requests(podWrites), worse.Proxy.Requests(podWrites)))

	// Settings that come after a resume are the operator's choice.
	endGracefully(worse)
	good = start("7d")
	u.run(0, "resume")
	endGracefully(good)
	start("1h")
	e.AwaitPodGone("yesterday-0")
}

func TestThePreviewHasEachKindOfActionThatAResumeBrings(t *testing.T) {
	e := parallel(t)
	podsweep := e.StartPodsweep("--retain-failed=1h", "--max-deletes=2/1h")
	u := newCLIUser(t, e, cliRules())
	u.run(0, "pause", "--gc")
	steps := func(name string, options testenv.StepOptions, phase wfv1.WorkflowPhase) {
		options.Name, options.Small, options.Age = name, true, 2*time.Hour
		e.CreateSteps(options).Record(phase)
	}
	ownPeriod := func(_ int, pod *corev1.Pod) { pod.Annotations["podsweep/retain-succeeded"] = "1m" }
	steps("finalized", testenv.StepOptions{Pod: gcFinalizers(common.FinalizerPodStatus)}, wfv1.WorkflowFailed)
	steps("collected", testenv.StepOptions{PodGC: gcAtOnce()}, wfv1.WorkflowRunning)
	steps("own", testenv.StepOptions{Pod: ownPeriod, PodGC: gcRule(wfv1.PodGCOnWorkflowCompletion, "")}, wfv1.WorkflowRunning)
	steps("later", testenv.StepOptions{PodGC: gcRule(wfv1.PodGCOnPodCompletion, "24h")}, wfv1.WorkflowRunning)
	steps("kept", testenv.StepOptions{}, wfv1.WorkflowSucceeded)

	paused := u.status("--state=paused")
	assert.Len(t, paused, 5)
	assert.Equal(t, policy.Retention, paused["own-0"].Reason)
	assert.Regexp(t, `later-0 +Paused +Delete +in 2[12]h +\S+ +PodGC +Paused`, u.run(0, "status").Stdout)

	preview := cliItems[pause.Answer](t, u.run(0, "resume", "--dry-run", "--output=json"))[0].Preview
	named := map[policy.Action][]string{}
	for _, batch := range preview.Due {
		named[batch.Action] = append(named[batch.Action], batch.Pods...)
	}
	assert.ElementsMatch(t, []string{"collected-0", "finalized-0", "own-0"}, named[policy.Delete])
	assert.Equal(t, []string{"kept-0"}, named[policy.Label])
	assert.Empty(t, podsweep.Proxy.Requests(podWrites))

	require.Equal(t, preview, cliItems[pause.Answer](t, u.run(0, "resume", "--output=json"))[0].Preview)
	gcAwaitPods(t, e, podsweep, []string{"kept-0"}, []string{"later-0"})

	// A pause that comes during the preview is not the one to end.
	u.run(0, "pause", "--stop")
	gate, open := apiproxy.Gate()
	listing := u.proxy.On(apiproxy.Is("list", "workflows"), gate)
	slow := u.spawn("resume")
	e.Await("the preview", func() bool { return listing.Held() > 0 })
	asOperator(t, e, "pause", "--reason=new harm")
	open()
	assert.Equal(t, 1, slow.AwaitExit())
	assert.Regexp(t, "nothing was resumed.*new harm", slow.Output())

	// The right to the ConfigMap is still enough.
	narrow := newCLIUser(t, e, testenv.Rules{testenv.Allow("configmaps", "list", "patch")})
	assert.Contains(t, narrow.run(1, "resume", "--dry-run").Stderr, "missing permission to list pods")
	assert.Contains(t, narrow.run(0, "resume").Stderr, "Resuming without a preview")
}

func TestAPauseOutlastsAChangeOfTheSettingsThatNameItsConfigMap(t *testing.T) {
	e := parallel(t)
	start := func(args ...string) *testenv.Process { return e.StartPodsweep(append(args, "--retain-failed=0s")...) }
	first := start()
	asOperator(t, e, "pause", "--reason=an audit")
	failedSteps(e, "doomed", 1)

	// As in a rolling update, the old one still runs.
	second := start("--stop=observe")
	second.AwaitOutput("Paused", "taken over from", "an audit")
	endGracefully(first)
	endGracefully(second)
	third := start("--selector=team!=b")
	assert.EqualValues(t, 2, third.Metric("podsweep_paused"))
	assert.NotNil(t, e.Pod("doomed-0"))

	asOperator(t, e, "resume")
	e.AwaitPodGone("doomed-0")
	endGracefully(third)
	fourth := start("--selector=team!=c")
	assert.Zero(t, fourth.Metric("podsweep_paused"), "each pause passes on once")

	// Back under settings that have a ConfigMap already.
	asOperator(t, e, "pause", "--gc")
	endGracefully(fourth)
	assert.EqualValues(t, 1, start("--selector=team!=b").Metric("podsweep_paused"))
}

func TestChartKeepsAPauseWhoseConfigMapIsReplacedWhileNoControllerRuns(t *testing.T) {
	e := parallel(t)
	values := chartValues("singleNamespace=true", "config.retainFailed=0s", "leaderElection.enabled=false")
	manifests := tempFile(t, e.Helm(slices.Concat([]string{"template", chartRelease, chartDir, "--kube-version=1.34.0"}, chartImage(t), values)...))
	sync := func(verb string) {
		e.Kubectl(verb, "--filename", manifests)
		e.Kubectl("rollout", "status", "deployment/"+chartRelease)
	}
	scaleDown := func() {
		pod := chartPod(t, e, "controller")
		e.Kubectl("scale", "deployment/"+chartRelease, "--replicas=0")
		e.AwaitPodGone(pod)
	}
	sync("create")
	asOperator(t, e, "pause", "--stop", "--reason=an audit")
	scaleDown()
	assert.Contains(t, e.Run("podsweep", "pause", "--gc", "--timeout=1s", "-n", e.Namespace).Stderr, "no controller has confirmed it")
	failedSteps(e, "doomed", 1)

	sync("replace")
	assert.Contains(t, asOperator(t, e, "resume", "--dry-run"), "stopping is paused, and GC is paused.\nReason: an audit\nOn resume: Delete 1 pod.")
	asOperator(t, e, "resume")
	e.AwaitPodGone("doomed-0")
	scaleDown()
	sync("replace")
	assert.Contains(t, e.Run("podsweep", "status", "-n", e.Namespace).Stderr, "is running.")
}

func TestAThawedLeaderStartsNoDelete(t *testing.T) {
	const backlog = 800
	e := parallel(t)
	steps := e.CreateSteps(testenv.StepOptions{Name: "purge", Count: backlog, Small: true})
	installChart(t, e, "singleNamespace=true", "replicas=2", "config.retainFailed=0s", "config.qps=150")
	leader, _, _ := strings.Cut(awaitLeaseHolder(t, e, chartRelease), "_")
	pid := e.ContainerProcess(leader, "podsweep").PID
	t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGCONT) })

	steps.Record(wfv1.WorkflowFailed)
	// Once the burst is spent, some deletes wait at the rate limit while others are on their way.
	e.Await("the purge to be under way", func() bool { return strings.Count(e.Logs(leader, "podsweep"), "Deleted pod") > 120 })
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	asOperator(t, e, "pause", "--timeout=3m")
	left := podNames(t, e)
	require.NotEmpty(t, left, "the purge was over before the freeze")

	require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
	e.AwaitLog(leader, "podsweep", "Lost the Lease; all work has stopped")
	e.Consistently("no more pods go", 2*time.Second, func() bool { return slices.Equal(left, podNames(t, e)) })
	log := e.Logs(leader, "podsweep")
	for _, pod := range steps.Pods {
		if !slices.Contains(left, pod.Name) {
			assert.Contains(t, log, " pod="+pod.Name+" ")
		}
	}
	t.Logf("%d pods went before the freeze, %d of them with no answer", backlog-len(left), strings.Count(log, "outcome=unknown"))
}
