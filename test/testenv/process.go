package testenv

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/metrics"
)

// Process is Argo's controller or podsweep, running beside the cluster. It is killed when the test ends.
type Process struct {
	*cluster.Process
	// Proxy carries all of its requests, unless it was started with Direct.
	Proxy *apiproxy.Proxy
	// Address is where it serves /metrics.
	Address string

	env        *Env
	name       string
	args, vars []string
	ready      func() error
}

// Options says how to run a program. The zero value is the usual way.
type Options struct {
	// Args follow the arguments that the Env gives.
	Args []string
	// Env holds extra environment variables, as NAME=value.
	Env []string
	// Account defaults to a new one with the program's usual rules in the Env's namespace.
	Account *Account
	// Proxy defaults to a new one. Pass one to share it, or to have rules in place from the first request.
	Proxy *apiproxy.Proxy
	// Direct leaves the proxy out, whose cost would show in a benchmark.
	Direct bool
}

func (e *Env) newProcess(name string, usual Rules, options Options, args ...string) *Process {
	e.t.Helper()
	p := &Process{Proxy: options.Proxy, env: e, name: name, ready: func() error { return nil }}
	if options.Account == nil {
		options.Account = e.NewAccount(usual)
	}
	if p.Proxy == nil && !options.Direct {
		p.Proxy = e.NewProxy()
	}
	p.args = append(args, options.Args...) //nolint:gocritic // args is this call's own slice.
	p.vars = append([]string{"KUBECONFIG=" + options.Account.Kubeconfig(p.Proxy)}, options.Env...)
	return p
}

func (p *Process) start() *Process {
	p.env.t.Helper()
	p.env.t.Cleanup(func() {
		if p.Process != nil {
			p.Kill()
		}
	})
	p.Restart()
	return p
}

// Restart sends SIGKILL if the process still runs, starts it as before and waits until it is ready. Output starts afresh.
func (p *Process) Restart() {
	e := p.env
	e.t.Helper()
	first := p.Process == nil
	if !first {
		p.Kill()
	}
	cmd := exec.Command(p.name, p.args...)
	cmd.Env = append(cmd.Environ(), p.vars...)
	started, err := cluster.Start(cmd, filepath.Join(e.logs, unique(p.name)+".log"))
	e.must(err)
	p.Process = started
	if first {
		e.processes = append(e.processes, p)
	}
	ctx, cancel := e.bounded()
	defer cancel()
	e.must(p.Await(ctx, p.ready))
}

// AwaitExit waits for the process to end and returns its exit code.
func (p *Process) AwaitExit() int {
	p.env.t.Helper()
	p.env.Await(p.name+" to exit", p.Exited)
	return p.ExitCode()
}

// AwaitOutput waits for a line that contains all the parts, and returns it.
func (p *Process) AwaitOutput(parts ...string) (line string) {
	p.env.t.Helper()
	p.env.Await(fmt.Sprintf("%s to log %q", p.name, parts), func() bool {
		line = lineWith(p.Output(), parts)
		return line != ""
	})
	return line
}

// Get requests a path at Address. The status is 0 if there is no answer.
func (p *Process) Get(path string) (status int, body string) {
	client := http.Client{Timeout: p.env.Timeout}
	response, err := client.Get("http://" + p.Address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

func (p *Process) scrape() map[string]*dto.MetricFamily {
	p.env.t.Helper()
	status, body := p.Get("/metrics")
	if status != http.StatusOK {
		p.env.t.Fatalf("scrape %s: status %d: %s", p.name, status, body)
	}
	families, err := new(expfmt.TextParser).TextToMetricFamilies(strings.NewReader(body))
	p.env.must(err)
	return families
}

// Metric sums the series of that name that have all the labels, each given as name=value. Of a histogram it sums the counts.
// A misspelt name fails the test, where it would otherwise pass for a count of zero.
func (p *Process) Metric(name string, labels ...string) (sum float64) {
	p.env.t.Helper()
	family := p.scrape()[name]
	p.env.must(metrics.Check(name, labels, family != nil))
series:
	for _, metric := range family.GetMetric() {
		has := map[string]bool{}
		for _, label := range metric.GetLabel() {
			has[label.GetName()+"="+label.GetValue()] = true
		}
		for _, label := range labels {
			if !has[label] {
				continue series
			}
		}
		sum += metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + float64(metric.GetHistogram().GetSampleCount())
	}
	return sum
}

// Seconds is the sum of what a histogram of durations has observed.
func (p *Process) Seconds(name string) (sum float64) {
	p.env.t.Helper()
	family := p.scrape()[name]
	p.env.must(metrics.Check(name, nil, family != nil))
	for _, metric := range family.GetMetric() {
		sum += metric.GetHistogram().GetSampleSum()
	}
	return sum
}

func (p *Process) answers(path string) func() error {
	return func() error {
		if status, body := p.Get(path); status != http.StatusOK {
			return fmt.Errorf("%s: status %d: %s", path, status, body)
		}
		return nil
	}
}
