package differential

import (
	"fmt"
	"math"
)

const (
	// falseAlarm bounds the chance that a harm is ever proven which is no more frequent with podsweep than without.
	falseAlarm = 1e-4
	// roundsPerLead is how many more rounds a trial gets for each that counts against podsweep, less those that count against Argo.
	// So a harm that strikes more often than once in that many rounds pays for its own reruns, and a race of Argo's soon runs out of them.
	roundsPerLead = 5
	// sampleRoundsPerLead keeps the sample short: at the usual rate, one race of Argo's can double its time.
	sampleRoundsPerLead = 2
	mostRounds          = 90
)

// tally counts the rounds in which only one of two runs had a harm. If podsweep makes no difference, each is a toss of a fair coin.
type tally struct {
	podsweep, argo int
	// proven stays true, whatever comes later.
	proven bool
}

func (t *tally) count(withPodsweep, underArgo bool) {
	switch {
	case withPodsweep == underArgo:
	case withPodsweep:
		t.podsweep++
	default:
		t.argo++
	}
	t.proven = t.proven || t.evidence() >= 1/falseAlarm
}

// evidence is what a gambler has made of 1 by betting, at even odds, that each toss goes against podsweep. With a fair coin the chance
// of ever reaching x is at most 1/x (Ville's inequality). So the test may look after every round, and choose what to rerun by what it sees.
func (t tally) evidence() float64 {
	won := func(stake float64) float64 {
		return math.Pow(1+stake, float64(t.podsweep)) * math.Pow(1-stake, float64(t.argo))
	}
	// Staking everything is quickest where Argo never has the harm, and a part survives where it sometimes does.
	return (won(1) + won(0.6)) / 2
}

func (t tally) lead() int { return t.podsweep - t.argo }

func (t tally) String() string {
	return fmt.Sprintf("%d against %d under Argo alone", t.podsweep, t.argo)
}
