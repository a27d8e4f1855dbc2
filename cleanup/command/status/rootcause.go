package status

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

// RootCause is the roots of one kind, state and reason, and what they hold up. A workflow that is its own root counts too, unless it is working.
type RootCause struct {
	Kind   why.Kind      `json:"kind"`
	State  why.State     `json:"state"`
	Reason policy.Reason `json:"reason"`
	// Count is that of the roots.
	Count     int `json:"count"`
	Workflows int `json:"workflows"`
	Crons     int `json:"crons"`
	// Worst is the root that holds up most, and Example one of the workflows behind it, as NAMESPACE/NAME.
	Worst   why.Link `json:"worst"`
	Example string   `json:"example"`
}

// Counts are of the workflows.
func (s Status) Counts() (counts why.Counts) {
	for i := range s.Workflows {
		counts.Add(s.Workflows[i].State)
	}
	return counts
}

func rootCauses(verdicts []why.Verdict) []RootCause {
	type likeness struct {
		kind   why.Kind
		state  why.State
		reason policy.Reason
	}
	type root struct {
		behind int
		first  *why.Verdict
	}
	type group struct {
		RootCause
		roots map[why.Subject]*root
		worst *root
		crons sets.Set[types.NamespacedName]
	}
	groups := map[likeness]*group{}
	for i := range verdicts {
		v := &verdicts[i]
		if v.Root == nil || (v.State == why.Working && v.Cron == "") {
			continue
		}
		key := likeness{v.Root.Kind, v.Root.State, v.Root.Reason}
		g := groups[key]
		if g == nil {
			g = &group{RootCause: RootCause{Kind: key.kind, State: key.state, Reason: key.reason}, roots: map[why.Subject]*root{}, crons: sets.New[types.NamespacedName]()}
			groups[key] = g
		}
		r := cmp.Or(g.roots[v.Root.Subject], &root{first: v})
		if g.roots[v.Root.Subject], r.behind = r, r.behind+1; g.worst == nil || r.behind > g.worst.behind {
			g.worst = r
		}
		if v.State != why.Working {
			g.Workflows++
		}
		if v.Cron != "" {
			g.crons.Insert(types.NamespacedName{Namespace: v.Namespace, Name: v.Cron})
		}
	}

	causes := make([]RootCause, 0, len(groups))
	for _, g := range groups {
		first := g.worst.first
		g.Count, g.Crons, g.Worst, g.Example = len(g.roots), len(g.crons), *first.Root, first.Namespace+"/"+first.Name
		causes = append(causes, g.RootCause)
	}
	// The states happen to sort by name from the most pressing to the least.
	slices.SortFunc(causes, func(a, b RootCause) int {
		return cmp.Or(b.Workflows-a.Workflows, b.Crons-a.Crons, cmp.Compare(a.State, b.State), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Kind, b.Kind))
	})
	return causes
}
