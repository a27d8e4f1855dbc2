//go:build e2e

package e2e

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestStatusGivesOneTeamTheAnswerOfTheController(t *testing.T) {
	e := parallel(t)
	team := testenv.New(t, shared)
	values := []string{"config.namespaces={" + team.Namespace + "}", "config.retainFailed=20s"}
	installChart(t, e, values...)
	u := newCLIUser(t, team, viewRules())
	u.argoNamespace = e.Namespace
	says := func(pod string, state status.Standing, reason policy.Reason, args ...string) status.Pod {
		t.Helper()
		got := u.status(append(args, pod)...)[pod]
		assert.Equal(t, []string{string(state), string(reason)}, []string{string(got.State), string(got.Reason)}, pod)
		return got
	}
	failed := func(name string, annotations map[string]string) {
		team.CreateSteps(testenv.StepOptions{Name: name, Small: true, Age: time.Hour, Workflow: func(w *wfv1.Workflow) { w.Annotations = annotations }}).Record(wfv1.WorkflowFailed)
	}

	failed("kept", map[string]string{"podsweep/retain-failed": "off"})
	failed("observed", map[string]string{"podsweep/gc": "observe"})
	failedSteps(team, "retained", 1)
	team.AwaitPod("retained-0", testenv.LabelledCompleted)
	planned := says("retained-0", status.Planned, policy.Retention)
	says("retained-0", status.Idle, policy.Kept, "--retain-failed=off")
	says("kept-0", status.Idle, policy.Kept)
	says("observed-0", status.Observed, policy.Retention)
	result := u.run(0, "status")
	assert.Contains(t, result.Stderr, "podsweep "+e.Namespace+"/"+chartState+" is running.")
	assert.NotContains(t, result.Stderr, "Note:")
	team.AwaitPodGone("retained-0")
	assert.False(t, time.Now().Before(planned.At), "it went before %s", planned.At)

	team.Kubectl("annotate", "namespace", team.Namespace, "podsweep/retain-succeeded=1h")
	team.CreateSteps(testenv.StepOptions{Name: "by-namespace", Small: true}).Record(wfv1.WorkflowSucceeded)
	team.AwaitPod("by-namespace-0", testenv.LabelledCompleted)
	says("by-namespace-0", status.Planned, policy.Retention)

	asOperator(t, e, "pause", "--gc", "--reason", "an audit")
	failed("paused", nil)
	says("paused-0", status.Paused, policy.Retention)
	assert.Contains(t, u.run(0, "status").Stderr, "is paused (GC): an audit")
	asOperator(t, e, "resume")
	team.AwaitPodGone("paused-0")

	leader := chartPod(t, e, "controller")
	installChart(t, e, append(values, "config.dryRun=true")...)
	e.AwaitPodGone(leader)
	failed("rehearsed", nil)
	says("rehearsed-0", status.Observed, policy.Retention)
	assert.Contains(t, u.run(0, "status").Stderr, "is a dry run")
	e.AwaitLog(chartPod(t, e, "controller"), "podsweep", "Would act", "pod=rehearsed-0")
	labelled, others := gcPods(t, team)
	assert.Equal(t, []string{"by-namespace-0", "kept-0"}, labelled)
	assert.Equal(t, []string{"observed-0", "rehearsed-0"}, others)

	u.argoNamespace = "elsewhere"
	result = u.run(0, "status")
	assert.NotContains(t, result.Stdout+result.Stderr, "Deletion is paused")
	assert.Contains(t, result.Stderr, "Found no podsweep, so assumed")
	assert.Contains(t, result.Stderr, "Assumed that podGC's default delay is 5s")
	says("rehearsed-0", status.Observed, policy.Retention, "--install", e.Namespace+"/"+chartState)
}
