//go:build e2e

package differential

import (
	"context"
	"flag"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podsweep/podsweep/test/cluster"
)

var (
	seed         = flag.Uint64("seed", 1, "fixes the sample, the choice among equally cheap workflows, and the moments")
	sample       = flag.Bool("sample", false, "run one small workflow for each feature")
	only         = flag.String("only", "", "run only the planned workflows whose path matches this regular expression")
	kind         = flag.String("kind", "", "of the trials that perturb a workflow, run only those whose kind matches this regular expression")
	share        = flag.Float64("share", 1, "run this part of the planned workflows, and of the rounds of the test's own")
	control      = flag.String("control", "", "check the test itself. argo compares Argo with Argo and should pass. planted harms one run in three and should fail")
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
	kinds, err := regexp.Compile(*kind)
	require.NoError(t, err)
	require.True(t, *share > 0 && *share <= 1, "-share is above 0, and at most 1")
	p, rounds := fullPlan(examples, *seed).share(*share, *seed), int(math.Ceil(*share*ownRounds))
	reportLeftOut(t, examples)
	if *sample {
		p, rounds = p.sample(*seed), 1
	}
	chosen := func(trials []trial) []trial {
		return slices.DeleteFunc(trials, func(t trial) bool { return *undisturbed || !pattern.MatchString(t.id) || !kinds.MatchString(t.kind) })
	}
	own, err := ownTrials(rounds)
	require.NoError(t, err)
	p, own = p.only(pattern), chosen(own)
	require.Positive(t, len(p.covered)+len(own), "no planned workflow matches")
	t.Logf("seed %d: running %d workflows of about %d pods, perturbing %d of about %d, and playing %d trials of the test's own",
		*seed, len(p.covered), totalPods(p.covered), len(p.perturbed), totalPods(p.perturbed), len(own))

	l := newLab(t, templates)
	score := newScore(l, len(p.covered))
	ctx, finish := context.WithCancel(t.Context())
	var progress sync.WaitGroup
	progress.Go(func() { wait.UntilWithContext(ctx, func(context.Context) { score.reportProgress() }, time.Minute) })

	score.trials.Go(func() {
		for _, one := range own {
			score.try(one, nil)
		}
	})
	// The perturbed ones have trials still to come, and the large ones take longest, so they go first.
	order := slices.Clone(p.covered)
	slices.Reverse(order)
	for _, e := range take(slices.Clone(p.perturbed), order, len(order), func(*example) bool { return true }) {
		score.try(trial{example: e, kind: kindUndisturbed}, func(stock *run) {
			if len(stock.steps) == 0 || !slices.Contains(p.perturbed, e) {
				return
			}
			for _, perturbed := range chosen(perturb(e, &stock.outcome, maps.Clone(stock.steps), dice(*seed, e.id))) {
				score.try(perturbed, nil)
			}
		})
	}
	score.trials.Wait()
	finish()
	progress.Wait()

	covered, perturbed := score.report()
	if *only != "" || *kind != "" || score.calledOff() {
		return
	}
	if !*sample && *share == 1 {
		assert.GreaterOrEqual(t, covered, minCovered, "workflows covered")
		if !*undisturbed {
			assert.GreaterOrEqual(t, perturbed, minPerturbed, "workflows perturbed")
		}
	}
	score.checkStandIns()
	l.checkWebhooks()
	l.checkVerdictsWereRead()
}
