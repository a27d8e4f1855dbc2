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
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/text"
)

// panel is all the judges of one status.
type panel struct {
	// running are the installs that are alive. The silent ones decide nothing.
	running, silent []*judge
	// asked are the namespaces of the status.
	asked []string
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

// serving returns the judges of a namespace's workflows, of which there is at least one.
func (p *panel) serving(namespace string) (judges []*judge) {
	for _, j := range p.running {
		if j.scope.ServesNamespace(namespace) {
			judges = append(judges, j)
		}
	}
	if len(judges) == 0 {
		return []*judge{p.fallback}
	}
	return judges
}

// newPanel takes the installs that have been found. sc has what the caller itself has set.
func newPanel(ctx context.Context, client *kube.Client, sc scope.Scope, inquiry Inquiry, installs []state.Install) *panel {
	p := &panel{asked: sc.Namespaces}
	if inquiry.Install.Name != "" {
		p.asked = nil
	}
	for _, install := range installs {
		switch adopted, err := inquiry.Adopt(install.Settings); {
		case !install.Alive():
			p.silent = append(p.silent, judgeOf(scope.Scope{Settings: adopted}, install))
		case err != nil:
			p.notes = append(p.notes, fmt.Sprintf("The settings in %s cannot be read: %s.", install.Name, text.Clip(err.Error(), 200)))
		default:
			p.running = append(p.running, newJudge(ctx, client, scope.Scope{Settings: adopted}, install, false))
		}
	}
	slices.SortStableFunc(p.running, byClaim)
	p.fallback = newJudge(ctx, client, sc, state.Install{}, inquiry.Adopt == nil)
	if len(p.running) > 0 {
		p.fallback.setup.Policy = p.fallback.setup.Observing()
	} else if inquiry.Adopt != nil {
		s, none := sc.Policy, "Found no podsweep"
		if len(p.standings(nil)) > 0 {
			none += " that is alive"
		}
		p.notes = append(p.notes, none+fmt.Sprintf(", so assumed one that is not paused, with stop %s, gc %s, and retention %s after success and %s after failure. "+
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

// standings tells of the installs that serve the namespaces asked about. A silent one counts only if none is alive, or if it is missed.
func (p *panel) standings(missed map[*judge]bool) (all []state.Standing) {
	add := func(j *judge) {
		if j.scope.SharesANamespace(settings.Settings{Namespaces: p.asked}) {
			all = append(all, j.install.Standing())
		}
	}
	for _, j := range p.running {
		add(j)
	}
	none := len(all) == 0
	for _, j := range p.silent {
		if none || missed[j] {
			add(j)
		}
	}
	return all
}

// byClaim puts first, of several that serve a pod, the one that acts on it. The newer one counts next, as the other may just have been killed.
func byClaim(a, b *judge) int {
	holds := func(j *judge) int {
		if pause := j.setup.Pause; !j.scope.Writes() {
			return 2
		} else if pause.Stop || pause.GC {
			return 1
		}
		return 0
	}
	return cmp.Or(holds(a)-holds(b), b.install.Controller.Started.Compare(a.install.Controller.Started))
}
