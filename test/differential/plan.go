package differential

import (
	"cmp"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
)

const (
	minCovered   = 150
	minPerturbed = 40
	// The spares make up for workflows that Argo refuses or in which no command runs, which only a run shows.
	spareCovered   = 8
	sparePerturbed = 5

	perturbedPerFeature = 3
	sampledPerturbed    = 2
	maxSampledPods      = 3
)

// plan says which workflows run. The perturbed ones are among the covered.
type plan struct {
	covered, perturbed []*example
}

// dice gives each subject its own sequence, so that replaying one workflow makes the choices of the whole run.
func dice(seed uint64, subject string) *rand.Rand {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(subject)) // It never fails.
	return rand.New(rand.NewPCG(seed, hash.Sum64()))
}

// unsteady workflows depend on the clock or on each other, so a held step or a sidecar would change them for reasons of its own.
var unsteady = regexp.MustCompile(`"(activeDeadlineSeconds|timeout|maxDuration|synchronization|http|artifactGC)":|kind: (Workflow|Job)|"--selector"`)

func perturbable(e *example) bool { return !unsteady.MatchString(e.text()) }

// fullPlan takes every workflow that has a feature, and the cheapest of the rest. It notes why the others are left out.
func fullPlan(examples []*example, seed uint64) (p plan) {
	runnable := slices.DeleteFunc(shuffled(examples, seed), func(e *example) bool { return e.leftOut != "" })
	slices.SortStableFunc(runnable, byPods)
	for _, e := range runnable {
		if len(e.features) > 0 {
			p.covered = append(p.covered, e)
		}
	}
	// However many have a feature, some plain ones run too.
	plain := max(minCovered+spareCovered-len(p.covered), spareCovered)
	for _, e := range runnable {
		switch {
		case len(e.features) > 0:
		case plain > 0:
			p.covered = append(p.covered, e)
			plain--
		default:
			e.leftOut = "has none of the features, and enough that cost no more are run"
		}
	}

	slices.SortStableFunc(p.covered, byPods)
	candidates := slices.DeleteFunc(slices.Clone(p.covered), func(e *example) bool { return !perturbable(e) })
	for _, f := range features {
		p.perturbed = take(p.perturbed, candidates, perturbedPerFeature, func(e *example) bool { return e.features.Has(f) })
	}
	// This gives plain workflows the same chance as others of their size.
	candidates = shuffled(candidates, seed)
	slices.SortStableFunc(candidates, byPods)
	p.perturbed = take(p.perturbed, candidates, minPerturbed+sparePerturbed-len(p.perturbed), func(*example) bool { return true })
	return p
}

// sample keeps one small workflow for each feature that has one, and perturbs a few of them.
func (p plan) sample(seed uint64) (s plan) {
	candidates := shuffled(p.perturbed, seed)
	for _, f := range features {
		s.covered = take(s.covered, candidates, 1, func(e *example) bool { return e.features.Has(f) && e.pods <= maxSampledPods })
	}
	s.perturbed = take(nil, shuffled(s.covered, seed), sampledPerturbed, func(e *example) bool { return e.pods < maxSampledPods })
	return s
}

// share keeps that part of the perturbed workflows and of the others, in their order.
func (p plan) share(part float64, seed uint64) plan {
	some := func(all []*example) []*example {
		chosen := shuffled(all, seed)[:int(math.Ceil(part*float64(len(all))))]
		return take(nil, all, len(all), func(e *example) bool { return slices.Contains(chosen, e) })
	}
	perturbed := some(p.perturbed)
	others := some(take(nil, p.covered, len(p.covered), func(e *example) bool { return !slices.Contains(p.perturbed, e) }))
	kept := slices.Concat(perturbed, others)
	return plan{take(nil, p.covered, len(p.covered), func(e *example) bool { return slices.Contains(kept, e) }), perturbed}
}

// only keeps the workflows whose ID matches.
func (p plan) only(pattern *regexp.Regexp) plan {
	matches := func(e *example) bool { return pattern.MatchString(e.id) }
	return plan{take(nil, p.covered, len(p.covered), matches), take(nil, p.perturbed, len(p.perturbed), matches)}
}

// take adds the first count candidates that suit and are not yet taken.
func take(taken, candidates []*example, count int, suits func(*example) bool) []*example {
	for _, e := range candidates {
		if count > 0 && suits(e) && !slices.Contains(taken, e) {
			taken = append(taken, e)
			count--
		}
	}
	return taken
}

func shuffled(examples []*example, seed uint64) []*example {
	all := slices.Clone(examples)
	dice(seed, "order").Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

func byPods(a, b *example) int { return cmp.Compare(a.pods, b.pods) }

func totalPods(examples []*example) (pods int) {
	for _, e := range examples {
		pods += e.pods
	}
	return pods
}
