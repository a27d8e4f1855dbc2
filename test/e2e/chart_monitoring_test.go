//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

// chartQueries returns the rule file that the PrometheusRule holds, and the queries of its alerts and of the dashboard.
func chartQueries(t *testing.T) (ruleFile []byte, queries []string) {
	t.Helper()
	objects := renderChart(t, "prometheusRule.enabled=true", "dashboard.enabled=true")
	ruleFile = objects.one(t, "PrometheusRule", chartRelease).Spec
	var rules struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal(ruleFile, &rules))
	for _, rule := range rules.Groups[0].Rules {
		queries = append(queries, rule.Expr)
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(objects.one(t, "ConfigMap", chartRelease+"-dashboard").Data["podsweep.json"]), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	return ruleFile, queries
}

func TestChartAlertsPassPromtool(t *testing.T) {
	t.Parallel()
	ruleFile, queries := chartQueries(t)
	rules, err := yaml.JSONToYAML(ruleFile)
	require.NoError(t, err)
	// As recording rules, the dashboard's queries get parsed too.
	recorded := []byte("groups:\n- name: all\n  rules:\n")
	for i, query := range queries {
		recorded = fmt.Appendf(recorded, "  - {record: query%d, expr: %q}\n", i, query)
	}
	dir := t.TempDir()
	for name, content := range map[string][]byte{"rules.yaml": rules, "recorded.yaml": recorded, "test.yaml": readFile(t, "testdata/chart/alerts_test.yaml")} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	assert.NoError(t, runTool(t, "promtool", "check", "rules", filepath.Join(dir, "rules.yaml"), filepath.Join(dir, "recorded.yaml")).Err())
	assert.NoError(t, runTool(t, "promtool", "test", "rules", filepath.Join(dir, "test.yaml")).Err())
}

// A series with labels exists only once its event has happened, so this makes each happen.
func TestChartQueriesOnlyMetricsThatExist(t *testing.T) {
	const queue = "queue_name=pod_cleanup_queue"
	const depth, depth35 = "argo_workflows_queue_depth_gauge", "argo_workflows_queue_depth_count"
	e := parallel(t)
	argo := e.StartArgo("--pod-cleanup-workers=1")
	argo.Proxy.On(apiproxy.Execs, apiproxy.Swallow)
	podsweep := e.StartPodsweep()
	podsweep.Proxy.On(apiproxy.Execs, apiproxy.Reset)
	// With no finishedAt, its pod is stuck. Argo does not look at a workflow that is labelled completed.
	e.CreateSteps(testenv.StepOptions{Small: true, Workflow: func(w *wfv1.Workflow) {
		w.Labels[common.LabelKeyCompleted], w.Status.Phase = "true", wfv1.WorkflowSucceeded
		w.Spec.PodGC = &wfv1.PodGC{Strategy: wfv1.PodGCOnWorkflowCompletion}
	}})
	e.Submit("testdata/chart/deaf-sidecar.yaml")

	e.Await("Argo's queue to look as the alert expects a frozen one to", func() bool {
		above := func(name, label string) bool { return argo.Exports(name) && argo.Metric(name, label) > 0 }
		return (above(depth, queue) || above(depth35, queue)) && above("argo_workflows_workers_busy_count", "worker_type=pod_cleanup_queue")
	})
	e.Await("a stuck pod, a broken exec and a finished action", func() bool {
		return podsweep.Metric("podsweep_stuck_pods") > 0 && podsweep.Metric("podsweep_action_lateness_seconds") > 0 &&
			podsweep.Metric("podsweep_exec_failures_total", "class=OutcomeUnknown") > 0
	})
	_, own := podsweep.Get("/metrics")
	_, argos := argo.Get("/metrics")

	// The queries name the depth both ways, and each release of Argo has one of them.
	absent := depth35
	if strings.Contains(argos, depth35) {
		absent = depth
	}

	metrics := regexp.MustCompile(`(\w+)\{([^}]*)`)
	matchers := regexp.MustCompile(`(\w+)=~?"`)
	groups := regexp.MustCompile(`by \(([^)]*)\)`)
	_, queries := chartQueries(t)
	for _, query := range queries {
		require.Regexp(t, metrics, query)
		scrape := own
		if strings.Contains(query, "argo_workflows_") {
			scrape = argos
		}
		for _, metric := range metrics.FindAllStringSubmatch(query, -1) {
			if metric[1] == absent {
				continue
			}
			series := regexp.MustCompile(`(?m)^` + metric[1] + `[{ ].*`).FindString(scrape)
			assert.NotEmpty(t, series, "no metric %s, for %s", metric[1], query)
			for _, match := range append(matchers.FindAllStringSubmatch(metric[2], -1), groups.FindAllStringSubmatch(query, -1)...) {
				for label := range strings.SplitSeq(match[1], ", ") {
					// Prometheus adds these two.
					if label != "namespace" && label != "job" {
						assert.Regexp(t, `[{,]`+label+`=`, series, "for %s", query)
					}
				}
			}
		}
	}
}
