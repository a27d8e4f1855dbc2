//go:build e2e

package differential

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// ran is false for a workflow that Argo refused.
func (r *result) ran() bool {
	return r.stock.workflow.Status.Nodes.Any(func(n wfv1.NodeStatus) bool { return n.HostNodeName != "" || n.Type == wfv1.NodeTypeHTTP })
}

func (r *result) isUndisturbed() bool { return r.kind == kindUndisturbed }

func (r *result) metMoment() bool { return r.stock.endingAt.Load() != nil }

func (s *score) count(matches func(*result) bool) (count int) {
	for _, r := range s.results {
		if matches(r) {
			count++
		}
	}
	return count
}

func (s *score) logf(format string, args ...any) {
	s.lab.t.Helper()
	s.lab.t.Logf("%4.0fs %4d pods, %s", time.Since(s.began).Seconds(), s.lab.podsCreated.Load(), fmt.Sprintf(format, args...))
}

// word names a trial's result in one way.
func word(d *dossier) string {
	switch {
	case len(d.proven()) > 0:
		return "worse"
	case d.better:
		return "better"
	}
	return "same"
}

// reportTrial prints a trial that is over.
func (s *score) reportTrial(r *result) {
	words := []string{string(r.stock.outcome.phase)}
	if r.stock.outcome.hung() {
		words[0] += " and hung"
	}
	if message := r.stock.workflow.Status.Message; r.ending == "" && message != "" {
		words[0] += fmt.Sprintf(" %.100q", message)
	}
	for _, d := range r.dossiers {
		words = append(words, word(d))
	}
	if r.rounds > 1 {
		words = append(words, fmt.Sprintf("in %d rounds", r.rounds))
	}
	s.logf("%s %s: %s", r.stock.name, r.trial, strings.Join(words, ", "))
}

// findings has a line for each of the harms.
func findings(d *dossier, harms []harm) string {
	var lines strings.Builder
	for _, h := range harms {
		fmt.Fprintf(&lines, "\n%s: %s, in %d rounds. Over its kind: %s", h, d.tallies[h], d.rounds, d.pool(h))
	}
	return lines.String()
}

// reportProgress prints what a run that is cut short would otherwise not tell.
func (s *score) reportProgress() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var open strings.Builder
	for _, r := range s.open {
		for way, d := range r.dossiers {
			if suspects := d.suspects(); len(suspects) > 0 && d.owed() > 0 {
				fmt.Fprintf(&open, "\nin doubt: %s, %s%s", r.trial, s.lab.ways[way+1].name, findings(d, suspects[:1]))
			}
		}
	}
	s.logf("progress: %d of %d workflows are done, in %d trials. %d trials are under way, and %d are worse%s",
		s.count((*result).isUndisturbed), s.planned, len(s.results), len(s.open), s.worse, open.String())
}

// report prints the counts. A workflow counts as perturbed only if every moment came.
func (s *score) report() (covered, perturbed int) {
	t := s.lab.t
	tried, missed, byFeature, verdicts := sets.New[string](), sets.New[string](), map[feature]int{}, map[string]int{}
	var reruns, unproven int
	for _, r := range s.results {
		reruns += max(0, r.rounds-1-r.extraRounds)
		switch {
		case r.isUndisturbed() && r.ran():
			covered++
			for f := range r.features {
				byFeature[f]++
			}
		case r.isUndisturbed():
			t.Logf("left out, since Argo alone starts no pod for it: %s", r.id)
		case r.ending != "" && !r.metMoment():
			t.Logf("the moment never came: %s", r.trial)
			missed.Insert(r.id)
		case !r.lags() && r.deleter == "":
			tried.Insert(r.id)
		}
		var doubted bool
		for way, d := range r.dossiers {
			verdicts[word(d)]++
			if suspects := d.suspects(); len(suspects) > 0 && len(d.proven()) == 0 {
				doubted = true
				t.Logf("not proven: %s, %s%s", r.trial, s.lab.ways[way+1].name, findings(d, suspects))
			}
		}
		if doubted {
			unproven++
		}
	}
	s.reportPools()
	perturbed = len(tried.Difference(missed))
	elapsed, pods := time.Since(s.began), s.lab.podsCreated.Load()
	t.Logf("covered %d workflows, and perturbed %d. By feature: %v", covered, perturbed, byFeature)
	t.Logf("%d trials and %d reruns made %d runs and %d pods in %s, or %.1f pods a second",
		len(s.results), reruns, s.runs, pods, elapsed.Round(time.Second), float64(pods)/elapsed.Seconds())
	t.Logf("against Argo alone: %d better, %d same, %d worse. %d trials have a difference that is not proven",
		verdicts["better"], verdicts["same"], verdicts["worse"], unproven)
	return covered, perturbed
}

// reportPools prints every harm that any run had, except where podsweep only does better.
func (s *score) reportPools() {
	var lines []string
	for way, d := range s.dockets {
		for p, count := range d.pools {
			if count.podsweep > 0 {
				lines = append(lines, fmt.Sprintf("\n%s, %s: %s: %s", s.lab.ways[way+1].name, p.kind, p.what, count))
			}
		}
	}
	slices.Sort(lines)
	s.lab.t.Logf("%d harms showed, by kind of trial:%s", len(lines), strings.Join(lines, ""))
}

// checkStandIns fails a run in which the ways agree only because little happened.
func (s *score) checkStandIns() {
	t := s.lab.t
	mostly := func(what string, applies, holds func(*result) bool) {
		all, good := s.count(applies), s.count(func(r *result) bool { return applies(r) && holds(r) })
		t.Logf("%s: %d of %d", what, good, all)
		assert.GreaterOrEqual(t, 2*good, all, what)
		assert.True(t, all > 0 || *undisturbed, "no trial shows that %s", what)
	}
	// Many of Argo's workflows fail on purpose, and a sample may hold mostly those.
	mostly("Argo alone runs a command and ends the workflow", (*result).isUndisturbed, func(r *result) bool {
		return len(r.stock.outcome.commands) > 0 && !r.stock.outcome.hung()
	})
	succeeded := func(r *result) bool { return r.stock.outcome.phase == wfv1.WorkflowSucceeded }
	if *sample {
		assert.Positive(t, s.count(succeeded), "workflows that succeed under Argo alone")
	} else {
		mostly("the workflow succeeds under Argo alone", (*result).isUndisturbed, succeeded)
	}
	mostly("the moment of the shutdown comes", func(r *result) bool { return r.ending != "" && !r.lags() }, (*result).metMoment)
	mostly("a pod uploads while it says Pending", (*result).lags, (*result).metMoment)
	mostly("Argo alone lets that upload finish after a timeout", func(r *result) bool { return r.ending == timeout }, func(r *result) bool {
		return r.metMoment() && r.stock.outcome.phase != wfv1.WorkflowSucceeded && len(r.stock.outcome.uploads) > 0
	})
	if s.lab.ways[len(s.lab.ways)-1].podsweep && !*undisturbed && !*webhook {
		assert.True(t, s.lostPatchedPod, "a pod that podsweep has patched is deleted")
	}
	mostly("a late sidecar reports under Argo alone", (*result).isLate, func(r *result) bool { return len(r.stock.outcome.reports) > 0 })
	mostly("a deaf sidecar hangs Argo alone", func(r *result) bool { return slices.Contains(r.sidecars, deaf) }, func(r *result) bool { return r.stock.outcome.hung() })
}

// reportLeftOut prints the counts, and saves the names beside the logs.
func reportLeftOut(t *testing.T, examples []*example) {
	all, featured := map[string]int{}, map[string]int{}
	var names strings.Builder
	for _, e := range examples {
		if e.leftOut != "" {
			all[e.leftOut]++
			featured[e.leftOut] += min(1, len(e.features))
			fmt.Fprintf(&names, "%s %v %s\n", e.id, sets.List(e.features), e.leftOut)
		}
	}
	path := filepath.Join(shared.Logs, "left-out.txt")
	assert.NoError(t, os.WriteFile(path, []byte(names.String()), 0o644))
	t.Logf("Argo ships %d workflows. The full run leaves out %d, which %s names:", len(examples), strings.Count(names.String(), "\n"), path)
	for _, reason := range slices.Sorted(maps.Keys(all)) {
		t.Logf("%4d, of which %2d have a feature: %s", all[reason], featured[reason], reason)
	}
}

// reportRound prints a round's differences, and saves each way's objects beside its logs.
func (s *score) reportRound(r *result, runs []*run, harms []string) {
	t := s.lab.t
	for _, one := range runs {
		text, err := yaml.Marshal(struct {
			Workflow *wfv1.Workflow
			Pods     []*corev1.Pod
		}{one.workflow, one.pods})
		assert.NoError(t, err)
		assert.NoError(t, os.WriteFile(filepath.Join(shared.Logs, one.key()+".yaml"), text, 0o644))
	}
	s.logf("round %d of %s differs; see %s\n%s", r.rounds, r.trial, filepath.Join(shared.Logs, "*", runs[0].name+".yaml"), strings.Join(harms, "\n"))
}
