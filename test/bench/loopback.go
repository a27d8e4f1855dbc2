//go:build e2e

package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/podsweep/podsweep/test/cluster"
)

// loopback runs the Go benchmarks that need no cluster. make has compiled them, since no module can be fetched from in here.
func (b *bench) loopback() {
	b.goBenchmark("executor.test", "ClientCPU", "10x", "x-stock-cpu", func(protocol string, value float64) {
		b.atMost("CPU of a healthy exec, "+protocol+": podsweep / client-go", value, 1.2, "x")
	})
	b.goBenchmark("sweep.test", "StalledSignals", "3x", "timeouts-of-delay", func(nodes string, value float64) {
		b.atMost("250 stalled signals delay the last of 1,000, "+nodes, value, 0.3, " timeouts")
	})
	b.goBenchmark("sweep.test", "StopAfterABurst", "1x", "timeouts", func(after string, value float64) {
		b.atMost("A healthy stop behind 1,000 stalled ones, "+after, value, 1, " timeouts")
	})
	b.goBenchmark("kube.test", "LargeWorkflow", "20x", "x-packer", func(format string, value float64) {
		b.atLeast("Speed of reading 10,000 nodes, "+format+": podsweep / Argo's packer", value, 3, "x")
	})
}

func (b *bench) goBenchmark(binary, name, count, unit string, each func(sub string, value float64)) {
	path, err := filepath.Abs(filepath.Join(b.out, binary))
	b.must(err)
	result := cluster.Run(exec.CommandContext(b.Context(), path, "-test.run=^$", "-test.bench=^Benchmark"+name+"$", "-test.benchtime="+count))
	b.must(result.Err())
	lines := regexp.MustCompile(`(?m)^Benchmark`+name+`/(\S+?)(?:-\d+)?\s.*\s(\S+) `+unit).FindAllStringSubmatch(result.Stdout, -1)
	if len(lines) == 0 {
		b.Fatalf("Benchmark%s reported no %s:\n%s", name, unit, result.Stdout)
	}
	for _, line := range lines {
		value, err := strconv.ParseFloat(line[2], 64)
		b.must(err)
		each(line[1], value)
	}
}
