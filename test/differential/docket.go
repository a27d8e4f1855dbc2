package differential

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// docket holds the evidence on one way, against Argo alone. It says which harms are proven, and which trials need more rounds.
type docket struct {
	roundsPerLead int
	pools         map[pooled]*tally
}

// pooled is a harm anywhere in the trials of one kind.
type pooled struct{ kind, what string }

// dossier is a docket's evidence from one trial.
type dossier struct {
	trial
	docket  *docket
	rounds  int
	tallies map[harm]*tally
	// values counts the runs that gave each output's value.
	values map[harm]int
	// better is true if the first round was, with no harm.
	better bool
}

func newDocket(perLead int) *docket { return &docket{perLead, map[pooled]*tally{}} }

func (d *docket) open(t trial) *dossier {
	return &dossier{trial: t, docket: d, tallies: map[harm]*tally{}, values: map[harm]int{}}
}

// weigh adds a round, and returns how got compares with stock. It also judges stock against got, by the same rules.
func (d *dossier) weigh(stock, got outcome) verdict {
	v, mirrored := d.judge(stock, got), d.judge(got, stock)
	if d.rounds++; d.rounds == 1 {
		d.better = v.better && len(v.worse) == 0
	}
	for _, value := range slices.Concat(stock.values(), got.values()) {
		d.values[value]++
	}
	countAll(d.tallies, v, mirrored, func(h harm) harm { return h })
	// A round counts once in a pool, however many nodes had the harm: they are not independent.
	countAll(d.docket.pools, v, mirrored, func(h harm) pooled { return pooled{d.kind, h.what} })
	return v
}

func countAll[Key comparable](tallies map[Key]*tally, v, mirrored verdict, key func(harm) Key) {
	keys := func(v verdict) sets.Set[Key] {
		all := sets.New[Key]()
		for h := range v.worse {
			all.Insert(key(h))
		}
		return all
	}
	withPodsweep, underArgo := keys(v), keys(mirrored)
	for k := range withPodsweep.Union(underArgo) {
		if tallies[k] == nil {
			tallies[k] = &tally{}
		}
		tallies[k].count(withPodsweep.Has(k), underArgo.Has(k))
	}
}

func (d *dossier) pool(h harm) *tally { return d.docket.pools[pooled{d.kind, h.what}] }

// suspects are the harms that this trial has shown more often with podsweep, the most frequent first.
func (d *dossier) suspects() []harm {
	all := slices.DeleteFunc(slices.Collect(maps.Keys(d.tallies)), func(h harm) bool { return d.tallies[h].lead() <= 0 && !d.tallies[h].proven })
	slices.SortFunc(all, func(a, b harm) int {
		return cmp.Or(d.tallies[b].lead()-d.tallies[a].lead(), cmp.Compare(a.String(), b.String()))
	})
	return all
}

// proven are the suspects that are proven, by this trial alone or by its kind.
func (d *dossier) proven() []harm {
	return slices.DeleteFunc(d.suspects(), func(h harm) bool { return !d.tallies[h].proven && !d.pool(h).proven })
}

// owed is how many more rounds the trial should get, as things stand.
func (d *dossier) owed() int {
	if len(d.proven()) > 0 {
		return 0
	}
	bought := 0
	for _, h := range d.suspects() {
		if d.values[h] == 1 {
			// Some outputs are new each time. One more round shows whether this value ever comes again.
			bought = max(bought, 1)
		} else {
			bought = max(bought, d.docket.roundsPerLead*d.tallies[h].lead())
		}
	}
	return max(0, min(1+d.extraRounds+bought, mostRounds)-d.rounds)
}
