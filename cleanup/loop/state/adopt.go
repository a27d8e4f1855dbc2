package state

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// Finder says how a command finds the running podsweeps whose settings it goes by. The zero value finds none.
type Finder struct {
	// Adopt reads the settings that one has published.
	Adopt func(published string) (settings.Settings, error)
	// Install is the state ConfigMap of the only one to go by, if it has a name.
	Install types.NamespacedName
}

// Installs returns those that it finds.
func (f Finder) Installs(ctx context.Context, client *kube.Client, s settings.Settings) ([]Install, error) {
	switch {
	case f.Adopt == nil:
		return nil, nil
	case f.Install.Name != "":
		install, err := Read(ctx, client, f.Install)
		return []Install{install}, err
	}
	installs, err := discover(ctx, client, append(slices.Clone(s.Namespaces), s.Argo.Namespace)...)
	if err != nil {
		return nil, fmt.Errorf("look for podsweep: %w", err)
	}
	return installs, nil
}

// Current is Installs, once any change of leader is over in those that may serve the namespaces of the settings.
func (f Finder) Current(ctx context.Context, client *kube.Client, s settings.Settings) ([]Install, error) {
	installs, err := f.Installs(ctx, client, s)
	if err != nil {
		return nil, err
	}
	for i, install := range installs {
		if install.Controller.Ended && install.MayServe(s.Namespaces) {
			installs[i] = AfterHandover(ctx, client, install)
		}
	}
	return installs, nil
}

// Adopted returns a scope of one namespace that stops containers as the podsweep which serves that namespace does.
// Of several, it takes the mildest settings. One that is silent counts too: its recipes still say what must not be stopped.
func (f Finder) Adopted(ctx context.Context, client *kube.Client, sc scope.Scope) (scope.Scope, error) {
	installs, err := f.Installs(ctx, client, sc.Settings)
	if err != nil {
		return sc, err
	}
	var serving []settings.Settings
	for _, install := range installs {
		if install.Settings == "" {
			continue
		}
		theirs, err := f.Adopt(install.Settings)
		// Anyone can make a ConfigMap that passes for an install, and one from elsewhere must not hold up every stop.
		near := f.Install.Name != "" || install.Name.Namespace == sc.Argo.Namespace || slices.Contains(sc.Namespaces, install.Name.Namespace)
		if err != nil && near {
			return sc, fmt.Errorf("read the settings in ConfigMap %s, which may say to leave a sidecar alone: %w: name the podsweep to go by with --install", install.Name, err)
		}
		if err == nil && slices.ContainsFunc(sc.Namespaces, theirs.ServesNamespace) {
			serving, sc.Learned = append(serving, theirs), sc.Learned.And(install.Learned())
			sc.OtherSelectors = slices.Concat(sc.OtherSelectors, []string{theirs.Selector, theirs.NamespaceSelector})
		}
	}
	sc.Settings = sc.StoppingAs(serving...)
	return sc, nil
}
