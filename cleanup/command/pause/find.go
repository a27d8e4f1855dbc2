package pause

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/state"
)

// find returns the install that the request is for.
func (r Request) find(ctx context.Context, client *kube.Client) (state.Install, error) {
	if r.Install.Name != "" {
		return state.Read(ctx, client, r.Install)
	}
	where := "any namespace"
	found, err := state.In(ctx, client, r.Namespace)
	if r.Namespace != "" || apierrors.IsForbidden(err) {
		where = "namespace " + r.Install.Namespace
	}
	if r.Namespace == "" && apierrors.IsForbidden(err) {
		found, err = state.In(ctx, client, r.Install.Namespace)
	}
	switch {
	case apierrors.IsForbidden(err):
		return state.Install{}, fmt.Errorf("look for podsweep: %w: name its ConfigMap with --install NAMESPACE/NAME", err)
	case err != nil:
		return state.Install{}, fmt.Errorf("look for podsweep: %w", err)
	case len(found) == 0:
		return state.Install{}, fmt.Errorf("%w in %s: no ConfigMap has the label %s; a podsweep without one can only be halted by --dry-run (Helm: config.dryRun)", state.ErrNoInstall, where, state.Label)
	}
	return state.Choose(found)
}

// findToResume also takes the namespace for one that is at its cap, unless a podsweep is alive in it.
func (r Request) findToResume(ctx context.Context, client *kube.Client) (state.Install, error) {
	install, err := r.find(ctx, client)
	if r.Namespace == "" || r.Install.Name != "" || install.Alive() {
		return install, err
	}
	// To an account that may not look, the first answer stands.
	elsewhere, _ := state.In(ctx, client, "")
	elsewhere = slices.DeleteFunc(elsewhere, func(i state.Install) bool { return i.Name.Namespace == r.Namespace || !i.Asked.Teams.Has(r.Namespace) })
	switch {
	case len(elsewhere) > 0:
		return state.Choose(elsewhere)
	case err != nil:
		return install, fmt.Errorf("found no install that has namespace %s at its cap, and none there to resume: %w", r.Namespace, err)
	}
	return install, nil
}
