//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestEveryShippedQueryReturnsData(t *testing.T) {
	const stops = 3
	served := parallel(t)
	frozen, ailing := testenv.New(t, shared), testenv.New(t, shared)
	served.StartArgo(noArgoCleanup)
	podsweep := served.StartPodsweep()
	// An invalid image is a hang at once.
	served.Submit("testdata/stop/endless.yaml", func(w *wfv1.Workflow) { w.Spec.Templates[0].Container.Image = "Not An Image" })
	leader, standby := makeAlerts(t, ailing)
	// One more than the workers, so that work waits. Prometheus starts later, as the alert is silent for five minutes after it has seen one take work.
	argo := freezeArgo(frozen, cleanupWorkers+1)
	dryRun := startBackdated(frozen, "--dry-run")
	server := startPrometheus(t, served, map[string]*testenv.Process{"podsweep": podsweep, "argo": argo, "dry-run": dryRun, "ailing": leader, "standby": standby})
	awaitValue := func(query string, value float64) {
		served.Await(fmt.Sprint(query, " to be ", value), func() bool { return slices.Contains(server.history(query), value) })
	}

	awaitValue(`up{job="podsweep"}`, 1)
	podsweep.Proxy.On(apiproxy.Execs, apiproxy.Reset)
	for range stops {
		served.Submit("testdata/chart/deaf-sidecar.yaml")
	}
	for _, series := range []string{
		`podsweep_containers_stopped_total{job="podsweep", way="KubeletStop"}`,
		`podsweep_action_lateness_seconds_count{job="podsweep", action="Delete"}`,
		fmt.Sprintf(`podsweep_team_containers_stopped_total{job="podsweep", workflow_namespace=%q}`, served.Namespace),
		fmt.Sprintf(`podsweep_team_pods_deleted_total{job="podsweep", workflow_namespace=%q}`, served.Namespace),
		fmt.Sprintf(`podsweep_team_workflows_freed_total{job="podsweep", workflow_namespace=%q}`, served.Namespace),
	} {
		awaitValue(series, stops)
		assert.Contains(t, server.history(series), 0.0, "increase() misses none of %s", series)
	}
	assert.Contains(t, server.history(`sum(podsweep_exec_failures_total{job="podsweep", class="Retryable"})`), 0.0)
	awaitValue(fmt.Sprintf(`sum(podsweep_team_stuck_pods{namespace="argo", workflow_namespace=%q})`, served.Namespace), 1)
	for _, query := range shippedQueries(t) {
		served.Await("data for "+query, func() bool { return len(server.history(query)) > 0 })
	}
}

// makeAlerts meets the condition of each alert that is about podsweep's own state.
func makeAlerts(t *testing.T, e *testenv.Env) (leader, standby *testenv.Process) {
	t.Helper()
	args := []string{"--leader-elect", "--retain-failed=0s", "--max-deletes=1/1h"}
	leader = e.StartPodsweep(args...)
	leader.Proxy.On(podWrites.Named("denied"), apiproxy.Refuse(http.StatusForbidden))
	e.CreateSteps(testenv.StepOptions{Name: "denied", Small: true}).Record(wfv1.WorkflowSucceeded)
	for _, whose := range []string{"team", "shared"} {
		e.CreateSteps(testenv.StepOptions{Name: whose, Count: 2, Small: true, Workflow: func(w *wfv1.Workflow) {
			if whose == "team" {
				w.Annotations = map[string]string{"podsweep/retain-failed": "0s"}
			}
		}}).Record(wfv1.WorkflowFailed)
		e.Await("the cap", func() bool { return leader.Metric("podsweep_cap_reached", "cap="+whose) == 1 })
	}
	asOperator(t, e, "pause", "--stop")
	e.Kubectl("delete", "configmap", testenv.ArgoConfigMap)
	standby = e.StartPodsweep(args...)
	leader.Proxy.On(apiproxy.Is("watch", "workflows"), apiproxy.Refuse(http.StatusInternalServerError))
	leader.Proxy.ExpireWatches("workflows")
	return leader, standby
}
