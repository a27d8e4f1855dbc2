//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// chartQueries returns the rule file that the PrometheusRule holds, and the queries of its alerts and of the dashboard.
func chartQueries(t *testing.T, values ...string) (ruleFile []byte, queries []string) {
	t.Helper()
	objects := renderChart(t, append(values, "prometheusRule.enabled=true", "dashboard.enabled=true")...)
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
			queries = append(queries, strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h").Replace(target.Expr))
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

func TestChartGivesEachAlertARunbook(t *testing.T) {
	t.Parallel()
	rendered := templateChart(t, chartDir, "--set=prometheusRule.enabled=true", "--set-literal=prometheusRule.runbookURL=https://wiki.example.com/{alert}")
	var rules struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	require.NoError(t, json.Unmarshal(decodeChart(t, rendered).one(t, "PrometheusRule", chartRelease).Spec, &rules))
	require.NotEmpty(t, rules.Groups[0].Rules)
	for _, rule := range rules.Groups[0].Rules {
		assert.Equal(t, "https://wiki.example.com/"+rule.Alert, rule.Annotations["runbook_url"])
	}
}
