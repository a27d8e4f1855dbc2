package differential

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
)

// The sum is exact, over every sequence of tosses, and takes no credit for the trials that are dropped early.
func TestAFairCoinIsAlmostNeverProvenUnfair(t *testing.T) {
	chances, proven := map[tally]float64{{}: 1}, 0.0
	for range 400 {
		next := map[tally]float64{}
		for before, chance := range chances {
			for _, heads := range []bool{true, false} {
				after := before
				if after.count(heads, !heads); after.proven {
					proven += chance / 2
				} else {
					next[after] += chance / 2
				}
			}
		}
		chances = next
	}
	t.Logf("false alarms: %.2g", proven)
	assert.Less(t, proven, 1e-4)
	assert.Greater(t, proven, 1e-5, "a stricter test than is promised wastes rounds")
}

func TestFifteenHarmsAreProofWhereArgoHasNone(t *testing.T) {
	var all tally
	for range 14 {
		all.count(true, false)
		all.count(true, true)
		all.count(false, false)
	}
	assert.False(t, all.proven)
	all.count(true, false)
	assert.True(t, all.proven)
}

// world is a kind of trial. In the affected trials a harm strikes at these rates.
type world struct {
	affected, extraRounds, perLead int
	argo, podsweep                 float64
}

// simulate plays the kind as the test does, many times. It returns how often a harm was proven, and the mean number of reruns.
func (w world) simulate() (power, reruns float64) {
	const times = 1000
	random := rand.New(rand.NewPCG(1, 2))
	run := func(rate float64) outcome {
		if random.Float64() < rate {
			return outcome{phase: wfv1.WorkflowFailed}
		}
		return outcome{phase: wfv1.WorkflowSucceeded}
	}
	for range times {
		all, found := newDocket(cmp.Or(w.perLead, roundsPerLead)), false
		// The other trials add nothing to any tally.
		for range w.affected {
			d := all.open(trial{extraRounds: w.extraRounds})
			for d.owed() > 0 {
				d.weigh(run(w.argo), run(w.podsweep))
			}
			reruns += float64(max(0, d.rounds-1-w.extraRounds)) / times
			found = found || len(d.proven()) > 0
		}
		if found {
			power += 1.0 / times
		}
	}
	return power, reruns
}

// These are the figures in docs/development/testing.md.
func TestPower(t *testing.T) {
	for _, c := range []struct {
		world
		want float64
	}{
		{world{affected: minPerturbed, podsweep: 1.0 / 3}, 1},
		{world{affected: minPerturbed, podsweep: 0.6, argo: 0.25}, 1},
		{world{affected: minPerturbed, podsweep: 0.1}, 0.11},
		{world{affected: 10, podsweep: 1.0 / 3}, 0.95},
		{world{affected: 1, extraRounds: ownRounds - 1, podsweep: 1.0 / 3}, 0.96},
		{world{affected: 1, podsweep: 1.0 / 3}, 0.30},
		{world{affected: 1, podsweep: 1}, 1},
		{world{affected: 1, perLead: sampleRoundsPerLead, podsweep: 1}, 1},
		{world{affected: sampledPerturbed, perLead: sampleRoundsPerLead, podsweep: 2.0 / 3}, 0.77},
		{world{affected: sampledPerturbed, perLead: sampleRoundsPerLead, podsweep: 1.0 / 3}, 0.01},
	} {
		power, _ := c.simulate()
		assert.InDelta(t, c.want, power, 0.01, "%+v", c.world)
	}
}

func TestARaceOfArgosOwnPassesAndCostsFewRounds(t *testing.T) {
	for _, rate := range []float64{0.05, 1.0 / 3, 0.5} {
		power, reruns := world{affected: 1, argo: rate, podsweep: rate}.simulate()
		assert.Zero(t, power, rate)
		assert.Less(t, reruns, 2.0, rate)
	}
}

func withResult(value string) outcome {
	return finished(func(o *outcome) { o.nodes["a"].outputs["the result"] = value })
}

func TestAValueThatIsNewEachTimeCostsOneRerun(t *testing.T) {
	d := newDocket(roundsPerLead).open(trial{})
	for d.owed() > 0 {
		d.weigh(withResult(fmt.Sprint("stock ", d.rounds)), withResult(fmt.Sprint("got ", d.rounds)))
	}
	assert.Equal(t, 2, d.rounds)
	assert.Empty(t, d.proven())
}

func TestASteadyValueThatChangesInOneRunOfThreeIsProven(t *testing.T) {
	d := newDocket(roundsPerLead).open(trial{})
	for d.owed() > 0 {
		got := finished()
		if d.rounds%3 == 0 {
			got = withResult(fmt.Sprint("garbled ", d.rounds))
		}
		d.weigh(finished(), got)
	}
	assert.Equal(t, []harm{otherValue("a", "the result", "1")}, d.proven())
}

func TestAGainInOneTrialDoesNotHideAHarmInAnother(t *testing.T) {
	all, good, bad := newDocket(roundsPerLead), outcome{phase: wfv1.WorkflowSucceeded}, outcome{phase: wfv1.WorkflowFailed}
	for range minPerturbed {
		all.open(trial{}).weigh(bad, good)
	}
	d := all.open(trial{})
	for d.owed() > 0 {
		d.weigh(good, bad)
	}
	assert.NotEmpty(t, d.proven())
}

func TestAHarmIsProvenOverTheTrialsOfItsKindOnly(t *testing.T) {
	all := newDocket(roundsPerLead)
	harmed := func(kind string) *dossier {
		d := all.open(trial{kind: kind})
		d.weigh(finished(), finished(func(o *outcome) { o.reports.Clear() }))
		return d
	}
	first := harmed("stop")
	assert.Equal(t, roundsPerLead, first.owed())
	for range 14 {
		harmed("stop")
	}
	assert.NotEmpty(t, first.proven())
	assert.Zero(t, first.owed())
	assert.Empty(t, harmed("terminate").proven())
}
