//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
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
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

// Most of this is a wait of two minutes, so one test has it all.
func TestEveryHangIsNamedCountedAndCharted(t *testing.T) {
	served := parallel(t)
	frozen, ailing := testenv.New(t, shared), testenv.New(t, shared)
	servedArgo := served.StartArgo(noArgoCleanup)
	podsweep := served.StartPodsweep()
	hangs := makeHangs(t, served)
	frozenArgo, daemon := freezeArgo(frozen)
	dryRun := frozen.StartPodsweep("--dry-run", "--log-format=text")
	leader, standby := makeAlerts(t, ailing)
	server := startPrometheus(t, served, map[string]*testenv.Process{"podsweep": podsweep, "argo": frozenArgo, "dry-run": dryRun, "ailing": leader, "standby": standby})

	served.Await("the first scrape", func() bool { return slices.Contains(server.history(`up{job="podsweep"}`), 1) })
	podsweep.Proxy.On(apiproxy.Execs.Named("broken"), apiproxy.Reset)
	var broken []string
	for i := range 3 {
		broken = append(broken, served.Submit("testdata/chart/deaf-sidecar.yaml", testenv.Named(fmt.Sprint("broken-", i))))
		// The alert is for execs that keep failing, so it counts only those after the first that Prometheus saw.
		served.Await("a failed exec to be scraped", func() bool { return len(server.history(`podsweep_exec_failures_total{job="podsweep"}`)) > 0 })
	}
	for _, name := range broken {
		served.AwaitPhase(name, wfv1.WorkflowSucceeded)
	}

	// Argo gets over a killed uploader only if it happens to look twice more. This takes out the luck.
	release := servedArgo.Proxy.HoldWatches("pods")
	stopOpenGate(served, "oom-upload")
	served.AwaitPod("oom-upload", stopPodEnded)

	checkFrozen(t, frozen, daemon, dryRun)
	checkHangs(t, served, podsweep, hangs)
	served.Await("Prometheus to count the hangs by team", func() bool {
		return slices.Contains(server.history(fmt.Sprintf(`sum(podsweep_team_stuck_pods{namespace="argo", workflow_namespace=%q})`, served.Namespace)), float64(len(hangs)))
	})
	t.Run("in Prometheus", func(t *testing.T) {
		for _, query := range shippedQueries(t) {
			assert.NotEmpty(t, server.history(query), query)
		}
		for _, series := range []string{
			`podsweep_containers_stopped_total{job="podsweep", way="KubeletStop"}`,
			`podsweep_action_lateness_seconds_count{job="podsweep", action="Delete"}`,
		} {
			assert.Subset(t, server.history(series), []float64{0, 3}, "increase() misses none of %s", series)
		}
	})
	t.Run("in all namespaces", func(t *testing.T) {
		var order []string
		for _, figures := range summaryOf(t, served.Run("podsweep", "report", "-A", "-o", "json", "--argo-namespace", served.Namespace).Stdout).Namespaces {
			if figures.Namespace == served.Namespace || figures.Namespace == frozen.Namespace {
				order = append(order, figures.Namespace)
			}
		}
		assert.Equal(t, []string{served.Namespace, frozen.Namespace}, order, "the worst comes first")
	})

	release()
	stuck := newCLIUser(t, served, viewRules()).status()["no-result"]
	_, command, _ := strings.Cut(stuck.Remedy, ": kubectl ")
	served.Kubectl(strings.Fields(command)...)
	meshedSucceeds(t, served, "no-result")
}

// hang is what has to be said of a pod: its reason, and words of the cause or of the way out.
type hang struct {
	reason policy.Reason
	words  []string
}

func makeHangs(t *testing.T, e *testenv.Env) map[string]hang {
	t.Helper()
	const endless = "testdata/stop/endless.yaml"
	e.Kubectl("delete", "secret", "default.service-account-token")
	e.Submit("testdata/artifact-gc.yaml", testenv.Named("artifacts"), func(w *wfv1.Workflow) {
		w.Spec.ArtifactGC.PodMetadata, w.Spec.ArtifactGC.ServiceAccountName = nil, e.NewAccount(nil).Name
	})
	e.Submit("testdata/sight/cannot-start.yaml")
	e.Submit("testdata/sight/oom-upload.yaml", withPodSpec(fmt.Sprintf("containers: [{name: %s, resources: {limits: {memory: 64Mi}}}]", testenv.Uploader())))
	e.Submit("testdata/gc/agent.yaml", testenv.Named("http"))
	e.Submit(meshed, testenv.Named("no-result"), withAnnotation("podsweep/let-finish", "proxy"))
	e.Submit(endless, testenv.Named("healthy"))
	e.Submit(endless, testenv.Named("queued"), func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Container.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1000")}
	})

	e.AwaitPod("no-result", testenv.Terminated(testenv.Uploader()), testenv.Running("proxy"))
	e.Kubectl("label", "workflowtaskresult", "no-result", "--overwrite", "workflows.argoproj.io/report-outputs-completed=false")
	require.NoError(t, syscall.Kill(e.ContainerProcess("no-result", "proxy").PID, syscall.SIGTERM))

	e.AwaitPhase("artifacts", wfv1.WorkflowSucceeded)
	t.Cleanup(e.Bucket.Hold())
	e.Submit("testdata/cli/step.yaml", testenv.Named("uploading"), withArchivedLogs)
	e.Await("the upload to begin", func() bool { return e.Bucket.Waiting() > 0 })
	e.Shutdown("uploading", wfv1.ShutdownStrategyTerminate)

	only := func(selector string) (name string) {
		e.Await("a pod with "+selector, func() bool {
			name = e.Kubectl("get", "pods", "--selector", selector, "--output=jsonpath={.items[*].metadata.name}")
			return name != ""
		})
		return name
	}
	step := func(template string) string { return e.StepPod("cannot-start", template) }
	return map[string]hang{
		step("absent-image"):    {policy.CannotStart, []string{"127.0.0.1:1/absent:1"}},
		step("invalid-image"):   {policy.CannotStart, []string{"InvalidImageName", "Not An Image"}},
		step("secret-variable"): {policy.CannotStart, []string{`secret "no-variable" not found`}},
		step("secret-volume"):   {policy.CannotStart, []string{"FailedMount", `secret "no-volume" not found`}},
		step("missing-claim"):   {policy.Unschedulable, []string{`persistentvolumeclaim "no-claim" not found`}},
		"oom-upload":            {policy.ResultOverdue, []string{"OOMKilled", "WorkflowTaskResult oom-upload"}},
		"no-result":             {policy.ResultOverdue, []string{"WorkflowTaskResult no-result", "kubectl label"}},
		"uploading":             {policy.WaitStillRunning, []string{"--wait-container-timeout"}},

		only("workflows.argoproj.io/component=agent"):       {policy.CannotStart, []string{`secret "default.service-account-token" not found`}},
		only("workflows.argoproj.io/component=artifact-gc"): {policy.ArtifactGCFailed, []string{"forbidden", "workflows.argoproj.io/artifact-gc"}},
	}
}

func checkHangs(t *testing.T, e *testenv.Env, podsweep *testenv.Process, hangs map[string]hang) {
	t.Helper()
	u := newCLIUser(t, e, viewRules())
	for name, pod := range u.status() {
		if _, hung := hangs[name]; hung {
			assert.NotEqual(t, status.Idle, pod.State, "%s, which need not be stuck yet", name)
		}
	}
	counts := map[policy.Reason]int{}
	for name, hang := range hangs {
		e.AwaitEvent(name, string(hang.reason))
		counts[hang.reason]++
	}

	pods, text := u.status(), u.run(0, "status")
	for name, hang := range hangs {
		assert.Regexp(t, `(?m)^`+name+` +Stuck .* `+string(hang.reason)+`$`, text.Stdout)
		for _, words := range hang.words {
			assert.Contains(t, pods[name].Message+pods[name].Detail+pods[name].Remedy, words, name)
			assert.Contains(t, text.Stdout, words)
			assert.Contains(t, e.AwaitEvent(name, string(hang.reason)).Message, words)
		}
	}
	assert.Regexp(t, `(?m)^healthy +Idle .* StepWorking$`, text.Stdout)
	assert.Regexp(t, `(?m)^queued +Waiting .* Queued$`, text.Stdout)
	assert.Contains(t, text.Stdout, "Insufficient cpu")
	assert.Contains(t, text.Stderr, fmt.Sprintf(": %d Stuck, ", len(hangs)))
	assert.ElementsMatch(t, slices.Collect(maps.Keys(hangs)), slices.Collect(maps.Keys(u.status("--state", "stuck"))))
	for _, name := range []string{"healthy", "queued"} {
		assert.Empty(t, e.EventsWhere("source=podsweep,involvedObject.name="+name))
	}

	reported := map[policy.Reason]int{}
	for _, hang := range summaryOf(t, u.run(0, "report", "-o", "json").Stdout).Total.Hangs {
		reported[hang.Reason] += hang.Pods
	}
	assert.Equal(t, counts, reported)
	for reason, n := range counts {
		assert.InDelta(t, n, podsweep.Metric("podsweep_stuck_pods", "reason="+string(reason)), 0, reason)
	}
	assert.Contains(t, u.run(0, "report").Stdout, "2 CannotStart/FailedMount")
	assert.Empty(t, u.proxy.Requests(apiproxy.Is("patch", "pods")))
}

const frozenWorkflows = 7

// freezeArgo leaves seven steps with a sidecar, a daemon that is no longer needed, and finished pods with no label.
func freezeArgo(e *testenv.Env) (argo *testenv.Process, daemon string) {
	argo = e.StartArgo()
	swallowed := argo.Proxy.On(apiproxy.Execs, apiproxy.Swallow)
	for i := range frozenWorkflows {
		e.Submit(meshed, testenv.Named(fmt.Sprint("frozen-", i)), withPodSpec("containers: [{name: main, resources: {requests: {cpu: 10m, memory: 8Mi}}}]"))
	}
	e.Await("every cleanup worker to be held", func() bool { return swallowed.Held() == cleanupWorkers })
	return argo, e.StepPod(e.Submit("testdata/stop/daemon.yaml", testenv.Named("a-daemon"), ungated), "server")
}

func checkFrozen(t *testing.T, e *testenv.Env, daemon string, dryRun *testenv.Process) {
	t.Helper()
	u := newCLIUser(t, e, viewRules())
	var summary status.Summary
	e.Await("all to be overdue", func() bool {
		time.Sleep(5 * time.Second)
		summary = summaryOf(t, e.PodsweepWith(u.options([]string{"report", "-o", "json"})).Stdout)
		return summary.ArgoCleanup.Health == status.Frozen && summary.Total.OverduePods == 2 && summary.Total.LeftoverPods == frozenWorkflows+1
	})
	total := summary.Total
	assert.Equal(t, frozenWorkflows, total.HeldWorkflows)
	assert.Equal(t, []status.Hang{{Reason: policy.MainExited, Pods: frozenWorkflows}}, total.Hangs)
	assert.Equal(t, map[policy.Action]int{policy.Term: frozenWorkflows + 1, policy.Label: 2}, total.WouldDo)
	assert.InDelta(t, frozenWorkflows*0.01, total.Reserved.CPU, 1e-9)
	assert.InDelta(t, frozenWorkflows*8<<20, total.Reserved.MemoryBytes, 0)
	assert.Less(t, total.ReservedHours.CPU, total.Reserved.CPU*float64(total.LongestHeldSeconds+1)/3600)
	assert.Greater(t, total.ReservedHours.CPU, total.Reserved.CPU*30/3600)

	table := u.run(0, "status")
	assert.Regexp(t, `^NAME.*\n(frozen-\d +Overdue +Term .*\n){7}(a-daemon-.*\n){3}\n`, table.Stdout, "what holds up a workflow comes first")
	assert.Regexp(t, daemon+` +Overdue +Term`, table.Stdout)
	assert.Contains(t, table.Stderr, "Found no podsweep, so assumed")
	assert.Regexp(t, `WARN +Argo's cleanup +It looks frozen`, newCLIUser(t, e, cliRules()).run(0, "doctor").Stdout)

	report := u.run(0, "report").Stdout
	dryRun.Signal(syscall.SIGTERM)
	assert.Zero(t, dryRun.AwaitExit())
	for _, line := range []string{`Held up +7 workflows: `, `Leftovers +8 pods, reserving 0.07 CPU`, `Overdue +2 finished pods`, `Hangs +7 MainExited`, `It looks frozen`, `Send TERM in 8 pods. Label 2 pods`} {
		assert.Regexp(t, line, report)
		assert.Regexp(t, line, dryRun.Output())
	}
}

// makeAlerts meets the condition of each alert that the hangs do not.
func makeAlerts(t *testing.T, e *testenv.Env) (leader, standby *testenv.Process) {
	t.Helper()
	args := []string{"--leader-elect", "--retain-failed=0s", "--max-deletes=1/1h"}
	leader = e.StartPodsweep(args...)
	leader.Proxy.On(podWrites.Named("denied"), apiproxy.Refuse(http.StatusForbidden))
	e.CreateSteps(testenv.StepOptions{Name: "denied", Small: true}).Record(wfv1.WorkflowSucceeded)
	failedSteps(e, "capped", 2)
	e.Await("the cap", func() bool { return leader.Metric("podsweep_paused", "work=cap") == 1 })
	asOperator(t, e, "pause", "--stop")
	e.Kubectl("delete", "configmap", testenv.ArgoConfigMap)
	standby = e.StartPodsweep(args...)
	leader.Proxy.On(apiproxy.Is("watch", "workflows"), apiproxy.Refuse(http.StatusInternalServerError))
	leader.Proxy.ExpireWatches("workflows")
	return leader, standby
}

func summaryOf(t *testing.T, text string) (summary status.Summary) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &summary), text)
	return summary
}
