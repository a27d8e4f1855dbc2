//go:build e2e

package differential

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// result is what came of a trial.
type result struct {
	trial
	// stock is the first run under Argo alone.
	stock *run
	// verdicts are those of the last round, one for each way with podsweep.
	verdicts []verdict
	// harms showed in every round.
	harms  []string
	rounds int
}

// score gathers the results.
type score struct {
	lab   *lab
	began time.Time

	mu      sync.Mutex
	results []result
}

// verdict names the result of one of the ways with podsweep.
func (s *score) verdict(r result, way int) string {
	switch {
	case slices.ContainsFunc(r.harms, func(harm string) bool { return strings.HasPrefix(harm, s.lab.ways[way+1].name+": ") }):
		return "worse"
	case r.verdicts[way].better && len(r.verdicts[way].worse) == 0:
		return "better"
	}
	return "same"
}

func (s *score) add(r result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results = append(s.results, r)
	words := []string{string(r.stock.outcome.phase)}
	if r.stock.outcome.hung() {
		words[0] += " and hung"
	}
	if message := r.stock.workflow.Status.Message; r.shutdown == "" && message != "" {
		words[0] += fmt.Sprintf(" %.100q", message)
	}
	for way := range r.verdicts {
		words = append(words, s.verdict(r, way))
	}
	s.lab.t.Logf("%4.0fs %4d pods, %s %s: %s", time.Since(s.began).Seconds(), s.lab.podsCreated.Load(), r.stock.name, r.trial, strings.Join(words, ", "))
}

func (s *score) count(matches func(result) bool) (count int) {
	for _, r := range s.results {
		if matches(r) {
			count++
		}
	}
	return count
}

func (r result) isUndisturbed() bool { return r.shutdown == "" && len(r.sidecars) == 0 }

// ran is false for a workflow that Argo refused.
func (r result) ran() bool {
	return r.stock.workflow.Status.Nodes.Any(func(n wfv1.NodeStatus) bool { return n.HostNodeName != "" || n.Type == wfv1.NodeTypeHTTP })
}

// report prints the counts, and fails the test for each harm. A workflow counts as perturbed only if every moment came.
func (s *score) report() (covered, perturbed int) {
	t := s.lab.t
	tried, missed, byFeature, verdicts := sets.New[string](), sets.New[string](), map[feature]int{}, map[string]int{}
	var rounds int
	for _, r := range s.results {
		rounds += r.rounds
		switch {
		case r.isUndisturbed() && r.ran():
			covered++
			for f := range r.features {
				byFeature[f]++
			}
		case r.isUndisturbed():
			t.Logf("left out, since Argo alone starts no pod for it: %s", r.id)
		case r.shutdown != "" && r.stock.shutdownAt.Load() == nil:
			t.Logf("the moment never came: %s", r.trial)
			missed.Insert(r.id)
		default:
			tried.Insert(r.id)
		}
		for way := range r.verdicts {
			verdicts[s.verdict(r, way)]++
		}
		if len(r.harms) > 0 {
			t.Errorf("worse in %d rounds of %[1]d: %s\n%s\nreplay: make differential SEED=%d ONLY='^%s$'",
				r.rounds, r.trial, strings.Join(r.harms, "\n"), *seed, regexp.QuoteMeta(r.id))
		}
	}
	perturbed = len(tried.Difference(missed))
	elapsed, pods := time.Since(s.began), s.lab.podsCreated.Load()
	t.Logf("covered %d workflows, and perturbed %d. By feature: %v", covered, perturbed, byFeature)
	t.Logf("%d trials and %d reruns made %d runs and %d pods in %s, or %.1f pods a second",
		len(s.results), rounds-len(s.results), rounds*len(s.lab.ways), pods, elapsed.Round(time.Second), float64(pods)/elapsed.Seconds())
	t.Logf("podsweep's runs: %d better, %d same, %d worse. In %d trials a difference did not repeat", verdicts["better"], verdicts["same"], verdicts["worse"],
		s.count(func(r result) bool { return r.rounds > 1 && len(r.harms) == 0 }))
	return covered, perturbed
}

// checkStandIns fails a run in which the ways agree only because little happened.
func (s *score) checkStandIns() {
	t := s.lab.t
	mostly := func(what string, applies, holds func(result) bool) {
		all, good := s.count(applies), s.count(func(r result) bool { return applies(r) && holds(r) })
		t.Logf("%s: %d of %d", what, good, all)
		assert.GreaterOrEqual(t, 2*good, all, what)
		assert.True(t, all > 0 || *undisturbed, "no trial shows that %s", what)
	}
	// Many of Argo's workflows fail on purpose, and a sample may hold mostly those.
	mostly("Argo alone runs a command and ends the workflow", result.isUndisturbed, func(r result) bool {
		return len(r.stock.outcome.commands) > 0 && !r.stock.outcome.hung()
	})
	succeeded := func(r result) bool { return r.stock.outcome.phase == wfv1.WorkflowSucceeded }
	if *sample {
		assert.Positive(t, s.count(succeeded), "workflows that succeed under Argo alone")
	} else {
		mostly("the workflow succeeds under Argo alone", result.isUndisturbed, succeeded)
	}
	mostly("the moment of the shutdown comes", func(r result) bool { return r.shutdown != "" }, func(r result) bool { return r.stock.shutdownAt.Load() != nil })
	mostly("a late sidecar reports under Argo alone", result.isLate, func(r result) bool { return len(r.stock.outcome.reports) > 0 })
	mostly("a deaf sidecar hangs Argo alone", func(r result) bool { return slices.Contains(r.sidecars, deaf) }, func(r result) bool { return r.stock.outcome.hung() })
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
func reportRound(t *testing.T, round int, runs []*run, harms []string) {
	for _, r := range runs {
		text, err := yaml.Marshal(struct {
			Workflow *wfv1.Workflow
			Pods     []*corev1.Pod
		}{r.workflow, r.pods})
		assert.NoError(t, err)
		assert.NoError(t, os.WriteFile(filepath.Join(shared.Logs, r.key()+".yaml"), text, 0o644))
	}
	t.Logf("round %d of %s differs; see %s\n%s", round+1, runs[0].trial, filepath.Join(shared.Logs, "*", runs[0].name+".yaml"), strings.Join(harms, "\n"))
}
