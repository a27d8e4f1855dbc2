//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// prometheus is a real server. It labels its targets as the chart's ServiceMonitor would in the namespace argo.
type prometheus struct {
	t       *testing.T
	address string
	began   time.Time
}

func startPrometheus(t *testing.T, e *testenv.Env, jobs map[string]*testenv.Process) *prometheus {
	t.Helper()
	config := "global: {scrape_interval: 2s}\nscrape_configs:\n"
	for job, process := range jobs {
		config += fmt.Sprintf("  - {job_name: %s, static_configs: [{targets: [%q], labels: {namespace: argo}}]}\n", job, process.Address)
	}
	p, dir := &prometheus{t: t, address: e.Cluster.Address("127.0.0.1"), began: time.Now()}, t.TempDir()
	server, err := cluster.Start(exec.Command("prometheus", "--config.file", tempFile(t, config),
		"--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", p.address), filepath.Join(dir, "log"))
	require.NoError(t, err)
	t.Cleanup(server.Kill)
	e.Await("Prometheus to start", func() bool { return strings.Contains(server.Output(), "ready to receive web requests") })
	return p
}

// history returns every number that a query has given since the server began.
func (p *prometheus) history(query string) (numbers []float64) {
	p.t.Helper()
	response, err := http.PostForm("http://"+p.address+"/api/v1/query_range", url.Values{
		"query": {query}, "step": {"2"}, "start": {strconv.FormatInt(p.began.Unix(), 10)}, "end": {strconv.FormatInt(time.Now().Unix(), 10)},
	})
	require.NoError(p.t, err)
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Values [][2]json.RawMessage }
		}
	}
	require.NoError(p.t, json.NewDecoder(response.Body).Decode(&answer), query)
	require.Empty(p.t, answer.Error, query)
	for _, series := range answer.Data.Result {
		for _, sample := range series.Values {
			if text := strings.Trim(string(sample[1]), `"`); text != "NaN" {
				number, err := strconv.ParseFloat(text, 64)
				require.NoError(p.t, err, query)
				numbers = append(numbers, number)
			}
		}
	}
	return numbers
}

// shippedQueries are those of the alerts, the dashboard and the docs. None is left a way to answer when its metric is missing.
func shippedQueries(t *testing.T) []string {
	t.Helper()
	_, queries := chartQueries(t, `prometheusRule.selector=namespace="argo"`, "prometheusRule.lateSeconds=5")
	charted := len(queries)
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	nested, err := filepath.Glob("../../docs/*/*.md")
	require.NoError(t, err)
	for _, page := range append(append(pages, nested...), "../../README.md") {
		for _, block := range regexp.MustCompile("(?s)```promql\n(.*?)```").FindAllSubmatch(readFile(t, page), -1) {
			queries = append(queries, string(block[1]))
		}
	}
	require.Greater(t, len(queries), charted, "the docs have queries")
	fill := strings.NewReplacer("$namespace", "argo", "$job", "podsweep", " or vector(0)", "")
	for i, query := range queries {
		queries[i] = fill.Replace(query)
	}
	return queries
}
