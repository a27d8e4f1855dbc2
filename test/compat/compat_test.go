//go:build compat

// Package compat checks that whatever the manual of a release offered is still there. It lists what the
// checkout offers, one fact to a line, and wants each line of testdata/released.txt among them.
package compat

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/test/metrics"
)

const releasedFile = "testdata/released.txt"

var release = flag.Bool("release", false, "if nothing is broken, record what the checkout offers as released")

func TestReleasedInterfacesAreStillThere(t *testing.T) {
	offered := slices.Concat(library(t), commandLine(t), jsonOutput(t), annotations(t), chartValues(t), metricLabels(t))
	released, err := os.ReadFile(releasedFile)
	require.NoError(t, err)
	for line := range strings.Lines(string(released)) {
		if line = strings.TrimSpace(line); !slices.Contains(offered, line) {
			t.Errorf("released, and now gone or changed: %s", line)
		}
	}
	if *release && !t.Failed() {
		slices.Sort(offered)
		require.NoError(t, os.WriteFile(releasedFile, []byte(strings.Join(slices.Compact(offered), "\n")+"\n"), 0o644))
		return
	}
	require.NotEmpty(t, released)
}

// metricLabels keeps a metric's labels on one line, since a new one changes what a query returns.
func metricLabels(t *testing.T) (lines []string) {
	declared, err := metrics.Declared()
	require.NoError(t, err)
	for name, metric := range declared {
		lines = append(lines, "metric "+name+"{"+strings.Join(slices.Sorted(slices.Values(metric.Labels)), ",")+"}")
	}
	return lines
}

var annotationRow = regexp.MustCompile("(?m)^\\| `([^`]+)`")

// annotations reads the table that make test holds to the source.
func annotations(t *testing.T) (lines []string) {
	page, err := os.ReadFile("../../docs/reference/annotations.md")
	require.NoError(t, err)
	for _, row := range annotationRow.FindAllSubmatch(page, -1) {
		lines = append(lines, "annotation "+string(row[1]))
	}
	return lines
}
