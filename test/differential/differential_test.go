//go:build e2e

package differential

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/podsweep/podsweep/test/cluster"
)

var (
	seed         = flag.Uint64("seed", 1, "fixes the sample, the choice among equally cheap workflows, and the moments")
	sample       = flag.Bool("sample", false, "run one small workflow for each feature")
	only         = flag.String("only", "", "run only the planned workflows whose path matches this regular expression")
	argoOnly     = flag.Bool("argo-only", false, "run under Argo alone, which checks the stand-ins and compares nothing")
	webhook      = flag.Bool("webhook", false, "run podsweep webhook beside podsweep run")
	undisturbed  = flag.Bool("undisturbed", false, "leave out the shutdowns and the sidecars")
	startingPods = flag.Int("starting-pods", 8, "start no trial while this many pods are starting")

	shared *cluster.Cluster
)

func TestMain(m *testing.M) {
	cluster.Main(func(c *cluster.Cluster) int {
		shared = c
		return m.Run()
	})
}

func TestDifferential(t *testing.T) {
	examples, templates, err := readCorpus(os.DirFS(shared.Programs.ArgoSource))
	require.NoError(t, err)
	pattern, err := regexp.Compile(*only)
	require.NoError(t, err)
	p := fullPlan(examples, *seed)
	reportLeftOut(t, examples)
	if *sample {
		p = p.sample(*seed)
	}
	if p = p.only(pattern); *undisturbed {
		p.perturbed = nil
	}
	require.NotEmpty(t, p.covered, "no planned workflow matches")
	t.Logf("seed %d: running %d workflows of about %d pods, and perturbing %d of about %d",
		*seed, len(p.covered), totalPods(p.covered), len(p.perturbed), totalPods(p.perturbed))

	l := newLab(t, templates)
	score := &score{lab: l, began: time.Now()}
	// The perturbed ones have trials still to come, and the large ones take longest, so they go first.
	order := slices.Clone(p.covered)
	slices.Reverse(order)
	var all sync.WaitGroup
	for _, e := range take(slices.Clone(p.perturbed), order, len(order), func(*example) bool { return true }) {
		l.admit()
		all.Go(func() {
			stock := l.try(trial{example: e, label: "undisturbed"}, score)
			if stock == nil || len(stock.steps) == 0 || !slices.Contains(p.perturbed, e) {
				return
			}
			for _, perturbed := range perturb(e, &stock.outcome, maps.Clone(stock.steps), dice(*seed, e.id)) {
				l.admit()
				all.Go(func() { l.try(perturbed, score) })
			}
		})
	}
	all.Wait()

	covered, perturbed := score.report()
	if !*sample && *only == "" {
		assert.GreaterOrEqual(t, covered, minCovered, "workflows covered")
		if !*undisturbed {
			assert.GreaterOrEqual(t, perturbed, minPerturbed, "workflows perturbed")
		}
	}
	if *only == "" {
		score.checkStandIns()
		l.checkWebhooks()
	}
}

// try runs a trial, and again while podsweep does worse. It returns the first run under Argo alone, or nil if that could not be made.
func (l *lab) try(t trial, s *score) *run {
	result := result{trial: t}
	var failed bool
	result.harms, result.rounds = confirm(func(round int) (harms []string) {
		if round > 0 {
			l.admit()
		}
		runs, err := l.playRound(t)
		if failed = !assert.NoError(l.t, err, t); failed {
			return nil
		}
		if round == 0 {
			result.stock = runs[0]
		}
		result.verdicts = nil
		for _, r := range runs[1:] {
			v := compare(runs[0].outcome, r.outcome, t.undisturbed)
			result.verdicts = append(result.verdicts, v)
			for _, harm := range v.worse {
				harms = append(harms, r.way.name+": "+harm)
			}
		}
		if len(harms) > 0 {
			reportRound(l.t, round, runs, harms)
		}
		return harms
	})
	if failed {
		return nil
	}
	s.add(result)
	return result.stock
}

// playRound runs the ways side by side, so that they meet the same load, and under one name, so that their pods have the same names.
func (l *lab) playRound(t trial) ([]*run, error) {
	l.playing.Add(1)
	defer l.playing.Add(-1)
	name := fmt.Sprintf("wf%04d", l.serial.Add(1))
	var runs []*run
	var group errgroup.Group
	for _, w := range l.ways {
		r := l.newRun(t, w, name)
		runs = append(runs, r)
		group.Go(r.play)
	}
	return runs, group.Wait()
}
