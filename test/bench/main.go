//go:build e2e

// Command bench measures podsweep on a real cluster, beside stock Argo and a bare client. docs/reference/performance.md has the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

type options struct {
	out   string
	parts []string

	workflows, stockWorkflows         int
	stalled                           []int
	window, watch                     time.Duration
	small, large, all                 int
	allWorkflows, perWorkflow, rounds int
}

// bench is what one part of the benchmark works with.
type bench struct {
	testenv.T
	options
	*report
	cluster *cluster.Cluster
}

func main() {
	o, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	cluster.Main(func(c *cluster.Cluster) (code int) {
		results := &report{}
		run := func(name string, measure func(*bench)) {
			began := time.Now()
			code |= testenv.Standalone(name, func(t testenv.T) {
				measure(&bench{T: t, options: o, report: results, cluster: c})
				t.Logf("took %s", time.Since(began).Round(time.Second))
			})
		}
		if o.has("loopback") {
			run("loopback", (*bench).loopback)
		}
		// This goes before any part that leaves pods to tear down, which would slow its baseline and flatter the ratios.
		if o.has("stops") {
			run("stops", (*bench).stops)
		}
		if o.has("large") {
			run("large", (*bench).stopsBesideALargeWorkflow)
		}
		if o.has("kubelet") {
			run("kubelet", (*bench).stopsByTheKubelet)
		}
		if o.has("steps") {
			run("steps", (*bench).steps)
		}
		if o.has("pace") {
			run("pace", (*bench).sidecarCost)
		}
		if o.has("workflows") {
			run("workflows", (*bench).workflowsBesideStalls)
		}
		if o.has("backlog") {
			run("backlog", (*bench).stopsBehindBacklogs)
		}
		if o.has("crowd") {
			run("crowd", (*bench).crowds)
		}
		if o.has("webhook") {
			run("webhook", (*bench).podCreation)
			run("native", (*bench).nativeSteps)
		}
		if o.has("deletes") {
			run("deletes", (*bench).deleteCosts)
		}
		if o.has("report") {
			run("report", (*bench).reportsOnCrowds)
		}
		if o.has("owned") {
			run("owned", (*bench).stopsOfOwned)
			run("others", (*bench).amongOtherPods)
		}
		// These share their pods, which take minutes to make. They come last, so that nothing has to wait for those to go.
		if o.has("memory") || o.has("report") || o.has("gc") {
			run("scale", (*bench).scale)
		}
		if err := results.publish(o.out); err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
			return 1
		}
		return code
	})
}

func parseFlags() (options, error) {
	known := []string{"loopback", "stops", "large", "kubelet", "steps", "pace", "workflows", "backlog", "crowd", "webhook", "deletes", "owned", "memory", "report", "gc"}
	o := options{stalled: []int{0, 4, 32, 100}}
	parts := flag.String("parts", strings.Join(known, ","), "what to measure")
	flag.StringVar(&o.out, "out", "bin/bench", "directory that has the loopback benchmarks' test binaries, and gets the results")
	flag.IntVar(&o.workflows, "workflows", 10, "healthy workflows beside each number of stalled pods, for podsweep")
	flag.IntVar(&o.stockWorkflows, "stock-workflows", 2, "the same for stock Argo")
	flag.DurationVar(&o.window, "window", 20*time.Second, "how long stops are timed beside each number of stalled pods")
	flag.DurationVar(&o.watch, "watch", 10*time.Second, "how long stock Argo is watched on a backlog, and half as long as beside stalled pods")
	flag.IntVar(&o.small, "small", 2000, "pods in the small backlog, and in the first measurement of memory")
	flag.IntVar(&o.large, "large", 5000, "pods in the large backlog")
	flag.IntVar(&o.all, "all", 20000, "pods in the second measurement of memory, and for report")
	flag.IntVar(&o.allWorkflows, "all-workflows", 5000, "workflows beside those pods, for status and report")
	flag.IntVar(&o.perWorkflow, "per-workflow", 100, "pods that share a workflow")
	flag.IntVar(&o.rounds, "rounds", 3, "races against the bare client for each size of backlog, and runs of stops behind one")
	flag.Parse()

	o.parts = strings.Split(*parts, ",")
	for _, part := range o.parts {
		if !slices.Contains(known, part) {
			return o, fmt.Errorf("-parts: %q is not one of %s", part, strings.Join(known, ", "))
		}
	}
	if min(o.workflows, o.stockWorkflows, o.small, o.large, o.perWorkflow) < 2 || min(o.window, o.watch) < time.Second {
		return o, errors.New("counts must be at least 2, and durations at least 1s")
	}
	if (o.has("memory") || o.has("report")) && o.all < o.backlogs() {
		return o, fmt.Errorf("-all must be at least %d: two small backlogs and three large ones are among its pods", o.backlogs())
	}
	return o, os.MkdirAll(o.out, 0o755)
}

func (o options) has(part string) bool { return slices.Contains(o.parts, part) }

func (o options) backlogs() int { return 2*o.small + 3*o.large }

func (b *bench) env() *testenv.Env { return testenv.New(b.T, b.cluster) }

func (b *bench) testdata(name string) string {
	return filepath.Join(b.cluster.Programs.Checkout, "test/bench/testdata", name)
}

func (b *bench) must(err error) {
	if err != nil {
		b.Fatalf("%v", err)
	}
}

// stockArgo is one way to run the unmodified controller.
type stockArgo struct {
	name    string
	args    []string
	workers int
}

func (a stockArgo) tuned() bool { return len(a.args) > 0 }

func stockArgos() []stockArgo {
	return []stockArgo{
		{name: "stock Argo", workers: 4},
		{name: "tuned Argo", args: []string{"--pod-cleanup-workers=32", "--qps=500", "--burst=750"}, workers: 32},
	}
}

// noCleanup leaves all cleanup to podsweep, so that none of Argo's work is credited to it.
const noCleanup = "--pod-cleanup-workers=0"
