package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

// panel is all the judges of one status.
type panel struct {
	running []*judge
	// fallback is for the pods that none of them serves.
	fallback *judge
	notes    []string
}

// seat returns the judge of a pod, and whether that is known to serve it or else is all there is to go by.
func (p *panel) seat(facts policy.Facts) (_ *judge, served bool) {
	var other *judge
	for _, j := range p.running {
		if j.serves(facts) && j.owns(facts) {
			return j, true
		} else if j.serves(facts) {
			other = cmp.Or(other, j)
		}
	}
	return cmp.Or(other, p.fallback), other != nil || len(p.running) == 0
}

// newPanel takes the installs that have been found. sc has what the caller itself has set.
func newPanel(ctx context.Context, client *kube.Client, sc scope.Scope, inquiry Inquiry, installs []state.Install) *panel {
	p := &panel{}
	for _, install := range installs {
		if install.Settings == "" {
			p.notes = append(p.notes, "No podsweep has published its settings in "+install.Name.String()+" yet.")
		} else if adopted, err := inquiry.Adopt(install.Settings); err != nil {
			p.notes = append(p.notes, fmt.Sprintf("The settings in %s cannot be read: %s.", install.Name, text.Clip(err.Error(), 200)))
		} else {
			p.running = append(p.running, newJudge(ctx, client, scope.Scope{Settings: adopted}, install, false))
		}
	}
	slices.SortFunc(p.running, byClaim)
	p.fallback = newJudge(ctx, client, sc, state.Install{}, inquiry.Adopt == nil)
	if len(p.running) > 0 {
		p.fallback.setup.Policy = p.fallback.setup.Observing()
	} else if inquiry.Adopt != nil {
		s := sc.Policy
		p.notes = append(p.notes, fmt.Sprintf("Found no podsweep, so assumed one that is not paused, with stop %s, gc %s, and retention %s after success and %s after failure. "+
			"If one runs, name it with --install.", s.Stop, s.GC, text.Duration(s.RetainSucceeded), text.Duration(s.RetainFailed)))
	}
	return p
}

// observer is the scope of the sweep that gathers the facts. It has the settings of the first judge of its scope, so it makes the live reads which that would.
func (p *panel) observer(sc scope.Scope) scope.Scope {
	first := p.fallback
	for _, j := range slices.Backward(p.running) {
		if len(sc.Namespaces) == 0 || j.scope.ServesNamespace(sc.Namespaces[0]) {
			first, sc.Recipes = j, slices.Concat(j.scope.Recipes, sc.Recipes)
			sc.OtherSelectors = append(sc.OtherSelectors, j.scope.Selector, j.scope.NamespaceSelector)
		}
	}
	s := first.setup
	sc.Learned, sc.Doubt = s.Learned, s.Doubt
	// The judges apply their selectors. With one here, an account that may not read Namespaces would wait for them.
	sc.Policy, sc.NamespaceSelector, sc.OtherSelectors = s.Observing(), "", append(sc.OtherSelectors, sc.NamespaceSelector)
	sc.Argo.InstanceID, sc.Argo.DeleteDelay, sc.Argo.DeleteGrace = &s.Argo.InstanceID, &s.Argo.DeleteDelay, ptr.To(ptr.Deref(s.Argo.DeleteGrace, 0))
	return sc
}

// byClaim puts first the podsweep that has most likely the say over a pod that several serve. One that has gone may leave its ConfigMap behind.
func byClaim(a, b *judge) int {
	weight := func(j *judge) (weight int) {
		if j.scope.Writes() {
			weight += 2
		}
		if len(j.scope.Namespaces) > 0 {
			weight++
		}
		return weight
	}
	return cmp.Or(weight(b)-weight(a), b.install.Made.Compare(a.install.Made), cmp.Compare(a.install.Name.String(), b.install.Name.String()))
}
