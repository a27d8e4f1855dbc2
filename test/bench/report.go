//go:build e2e

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"
)

// report holds the figures, and the samples behind them.
type report struct {
	Figures []figure `json:"figures"`
	// Samples are in nanoseconds.
	Samples map[string]durations `json:"samples"`
	Finish  []finish             `json:"finish"`
}

type figure struct {
	What    string `json:"what"`
	Value   string `json:"value"`
	Target  string `json:"target,omitempty"`
	Verdict string `json:"verdict,omitempty"`
}

// note records a figure that has no target of its own.
func (r *report) note(what, format string, args ...any) {
	r.add(figure{What: what, Value: fmt.Sprintf(format, args...)})
}

func (r *report) judge(what, value, target string, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	r.add(figure{What: what, Value: value, Target: target, Verdict: verdict})
}

func (r *report) atMost(what string, value, limit float64, unit string) {
	r.judge(what, fmt.Sprintf("%.2f%s", value, unit), fmt.Sprintf("<= %g%s", limit, unit), value <= limit)
}

func (r *report) atLeast(what string, value, limit float64, unit string) {
	r.judge(what, fmt.Sprintf("%.2f%s", value, unit), fmt.Sprintf(">= %g%s", limit, unit), value >= limit)
}

func (r *report) latencies(what string, samples durations) {
	if r.Samples == nil {
		r.Samples = map[string]durations{}
	}
	r.Samples[what] = samples
	r.note(what, "median %s, p99 %s of %d", brief(samples.median()), brief(samples.p99()), len(samples))
}

func (r *report) add(f figure) {
	r.Figures = append(r.Figures, f)
	fmt.Fprintf(os.Stderr, "  %s: %s\n", f.What, f.Value)
}

// publish prints the table, and writes the data and the chart.
func (r *report) publish(dir string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nFIGURE\tMEASURED\tTARGET\t\n")
	for _, f := range r.Figures {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", f.What, f.Value, f.Target, f.Verdict)
	}
	data, err := json.MarshalIndent(r, "", " ")
	err = errors.Join(err, table.Flush(), os.WriteFile(filepath.Join(dir, "results.json"), data, 0o644))
	if len(r.Finish) > 0 {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "stalls.svg"), chart(r.Finish), 0o644))
	}
	fmt.Println("\nThe data is in", dir)
	return err
}

type durations []time.Duration

// quantile goes by nearest rank, so the p99 of fewer than 100 samples is the largest.
func quantile[T cmp.Ordered](samples []T, q float64) T {
	return slices.Sorted(slices.Values(samples))[int(math.Ceil(q*float64(len(samples))))-1]
}

func (d durations) median() time.Duration { return quantile(d, 0.5) }

func (d durations) p99() time.Duration { return quantile(d, 0.99) }

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func brief(d time.Duration) string {
	if d.Abs() < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}
