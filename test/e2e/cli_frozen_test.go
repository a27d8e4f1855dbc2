//go:build e2e

package e2e

import (
	"fmt"
	"syscall"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestAFrozenArgoShowsInReportStatusDoctorAndADryRun(t *testing.T) {
	const workflows = 7
	e := parallel(t)
	freezeArgo(e, workflows)
	// This leaves a daemon that is no longer needed, and two finished pods with no label.
	daemon := e.StepPod(e.Submit("testdata/stop/daemon.yaml", testenv.Named("a-daemon"), ungated), "server")
	e.AwaitWorkflow("a-daemon", func(w *wfv1.Workflow) bool {
		last := w.Status.Nodes.FindByDisplayName("later")
		return last != nil && last.Fulfilled()
	})
	e.AwaitPod(e.StepPod("a-daemon", "later"), stopPodEnded)

	u := backdatedUser(t, e, viewRules())
	summary := summaryOf(t, u.run(0, "report", "-o", "json").Stdout)
	assert.Equal(t, status.Frozen, summary.ArgoCleanup.Health)
	assert.Equal(t, 2, summary.Total.OverduePods)
	assert.Equal(t, workflows+1, summary.Total.LeftoverPods)
	total := summary.Total
	assert.Equal(t, workflows, total.HeldWorkflows)
	assert.Equal(t, []status.Hang{{Reason: policy.MainExited, Pods: workflows}}, total.Hangs)
	assert.Equal(t, map[policy.Action]int{policy.Term: workflows + 1, policy.Label: 2}, total.WouldDo)
	assert.InDelta(t, workflows*0.01, total.Reserved.CPU, 1e-9)
	assert.InDelta(t, workflows*8<<20, total.Reserved.MemoryBytes, 0)
	assert.Less(t, total.ReservedHours.CPU, total.Reserved.CPU*float64(total.LongestHeldSeconds+1)/3600)
	assert.Greater(t, total.ReservedHours.CPU, total.Reserved.CPU*hangAge.Hours())

	table := u.run(0, "status")
	assert.Regexp(t, `^WORKFLOW.*\n(wf/frozen-\d +Stuck .* NobodyCleansUp .*\n){7}\nNAME.*\n(frozen-\d +Overdue +Term .*\n){7}(a-daemon-.*\n){3}\n`, table.Stdout, "what holds up a workflow comes first")
	assert.Regexp(t, daemon+` +Overdue +Term`, table.Stdout)
	assert.Contains(t, table.Stderr, "Found no podsweep, so assumed")
	assert.Regexp(t, `WARN +Argo's cleanup +It looks frozen`, backdatedUser(t, e, cliRules()).run(0, "doctor").Stdout)

	report := u.run(0, "report").Stdout
	dryRun := startBackdated(e, "--dry-run", "--log-format=text")
	dryRun.Signal(syscall.SIGTERM)
	assert.Zero(t, dryRun.AwaitExit())
	for _, line := range []string{
		`Workflows +7 stuck, 0 waiting`, `7 sidecars hold up 7 workflows`, `Leftovers +8 pods, reserving 0.07 CPU`, `Finished pods +2 to label`,
		`It looks frozen`, `Send TERM in 8 pods. Label 2 pods`,
	} {
		assert.Regexp(t, line, report)
		assert.Regexp(t, line, dryRun.Output())
	}
}

// freezeArgo holds each of Argo's cleanup workers in an exec, and leaves that many finished steps with a sidecar.
func freezeArgo(e *testenv.Env, workflows int) *testenv.Process {
	argo := e.StartArgo()
	swallowed := argo.Proxy.On(apiproxy.Execs, apiproxy.Swallow)
	var names []string
	for i := range workflows {
		names = append(names, e.Submit(meshed, testenv.Named(fmt.Sprint("frozen-", i)), withPodSpec("containers: [{name: main, resources: {requests: {cpu: 10m, memory: 8Mi}}}]")))
	}
	for _, name := range names {
		e.AwaitPod(name, testenv.Terminated("main"), testenv.Terminated(testenv.Uploader()), testenv.Running("proxy"))
	}
	e.Await("every cleanup worker to be held", func() bool { return swallowed.Held() == cleanupWorkers })
	return argo
}
