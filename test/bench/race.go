//go:build e2e

package main

import (
	"fmt"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/podsweep/podsweep/test/testenv"
)

// rates are in pods a second, each on a backlog of its own.
type rates struct{ podsweep, bare float64 }

// round is one race against the bare client: a whole backlog is labelled, and then deleted.
type round struct {
	labelling, deleting rates
	// attempts and cpu are podsweep's, for each label or delete.
	attempts float64
	cpu      time.Duration
}

// race is one round. All of podsweep's deletes fall due at one moment, so that its rate includes a live read of each workflow.
func (b *bench) race(ours, bare *batch) (r round) {
	var podsweep *testenv.Process
	r.labelling.bare = bare.rate(labelled, func() { bare.bareLabel(bare.pods, "true") })
	r.labelling.podsweep = ours.rate(labelled, func() {
		podsweep = ours.env.StartPodsweepWith(testenv.Options{Args: []string{unlimited}, Direct: true})
	})
	r.deleting.bare = bare.rate(deleted, bare.bareDelete)
	r.deleting.podsweep = ours.rate(deleted, ours.collect)
	writes := podsweep.Metric("podsweep_actions_total", "action=Label") + podsweep.Metric("podsweep_actions_total", "action=Delete")
	r.attempts = writes / float64(2*len(ours.pods))
	r.cpu = time.Duration(podsweep.Metric("process_cpu_seconds_total") / writes * float64(time.Second))
	podsweep.Kill()
	return r
}

// collect has all of a batch's deletes fall due at one moment, soon after it returns.
func (s *batch) collect() {
	// The writes below have to end before then.
	lead := time.Duration(len(s.workflows)) * 60 * time.Millisecond
	// A time in the future counts from when it was seen, so with a shorter delay the first workflows would fall due ahead of the rest.
	finished, delay := time.Now().Add(lead), lead.Truncate(time.Second)+2*time.Second
	s.patchWorkflows(1, fmt.Sprintf(`{"spec": {"podGC": {"strategy": %q, "deleteDelayDuration": %q}}, "status": {"finishedAt": %q}}`,
		wfv1.PodGCOnWorkflowCompletion, delay, finished.UTC().Format(time.RFC3339)))
}

// judgeRounds adds rounds on new pods to the first, and returns podsweep's median rates.
// One would not do: the speed of a shared machine changes between two contenders by more than they differ.
func (b *bench) judgeRounds(count int, target float64, first round) (labels, deletes float64) {
	rounds := []round{first}
	for len(rounds) < b.rounds {
		rounds = append(rounds, b.race(b.newBatch(count), b.newBatch(count)))
	}
	var labelling, deleting []rates
	var attempts float64
	var cpu durations
	for _, r := range rounds {
		labelling, deleting = append(labelling, r.labelling), append(deleting, r.deleting)
		attempts, cpu = max(attempts, r.attempts), append(cpu, r.cpu)
	}
	labels = b.judgeRates(fmt.Sprint("Labelling ", count), target, labelling)
	deletes = b.judgeRates(fmt.Sprint("Deleting ", count), target, deleting)
	b.atMost(fmt.Sprintf("Attempts for each label or delete, of %d pods", count), attempts, 1, "")
	b.note(fmt.Sprintf("podsweep's CPU for each label or delete, of %d pods", count), "%s", cpu.median().Round(10*time.Microsecond))
	return labels, deletes
}

// judgeRates goes by the median of the rounds' ratios, and returns podsweep's median rate.
func (b *bench) judgeRates(what string, target float64, rounds []rates) float64 {
	var each []string
	var ours, percentages []float64
	for _, r := range rounds {
		each = append(each, fmt.Sprintf("%.0f/%.0f", r.podsweep, r.bare))
		ours, percentages = append(ours, r.podsweep), append(percentages, 100*r.podsweep/r.bare)
	}
	b.note(what+": pods a second, podsweep/bare client", "%s", strings.Join(each, ", "))
	b.atLeast(what+": podsweep / bare client", quantile(percentages, 0.5), target, "%")
	return quantile(ours, 0.5)
}
