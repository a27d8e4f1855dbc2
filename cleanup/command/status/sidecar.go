package status

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/text"
)

// Sidecar is a kind of sidecar that has no shell and no recipe. Its names come from the cluster.
type Sidecar struct {
	sidecar.Kind
	sidecar.Habits
	// Finding says in words what podsweep makes of the kind.
	Finding string `json:"finding"`
	// Recipe settles it, for all namespaces.
	Recipe string `json:"recipe"`
}

// sidecars leaves out the kinds that a recipe has been written for since. Those that hold up their steps come first.
func (p *panel) sidecars(sc scope.Scope) (found []Sidecar) {
	for _, j := range p.running {
		for kind, habits := range j.setup.Kinds {
			if habits.NoShell && sc.ServesNamespace(kind.Namespace) && !kind.NamedBy(j.scope.Recipes) {
				found = append(found, Sidecar{Kind: kind, Habits: habits, Finding: finding(habits), Recipe: kind.Recipe(habits)})
			}
		}
	}
	settled := func(s Sidecar) int {
		if s.Finishes || s.OutlivedSeconds > 0 {
			return 1
		}
		return 0
	}
	slices.SortFunc(found, func(a, b Sidecar) int {
		return cmp.Or(settled(a)-settled(b), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Recipe, b.Recipe))
	})
	return slices.Compact(found)
}

func finding(habits sidecar.Habits) string {
	switch {
	case habits.Finishes:
		return "one has finished by itself, so podsweep leaves them"
	case habits.OutlivedSeconds > 0:
		return "it listens, and one has outlived its step by " + text.Duration(ptr.To(time.Duration(habits.OutlivedSeconds)*time.Second))
	case habits.Listens:
		return "it listens, and may yet finish by itself"
	}
	return "it may yet finish by itself, so each step waits for it"
}
