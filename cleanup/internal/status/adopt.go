package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/internal/config"
	"github.com/podsweep/podsweep/cleanup/internal/control"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
)

// installs returns those that the inquiry goes by.
func (i Inquiry) installs(ctx context.Context, client *kube.Client, cfg config.Config) ([]control.Install, error) {
	switch {
	case i.Adopt == nil:
		return nil, nil
	case i.Install.Name != "":
		install, err := control.ReadInstall(ctx, client, types.NamespacedName(i.Install))
		return []control.Install{install}, err
	}
	installs, err := control.Discover(ctx, client, append(slices.Clone(cfg.Namespaces), cfg.Argo.Namespace)...)
	if err != nil {
		return nil, fmt.Errorf("look for podsweep: %w", err)
	}
	return installs, nil
}

// Adopted returns a Config for one namespace that stops containers as the podsweep which serves that namespace does.
// Of several, it takes the recipes of all and the mildest of their other settings.
func Adopted(ctx context.Context, client *kube.Client, cfg config.Config, inquiry Inquiry) (config.Config, error) {
	installs, err := inquiry.installs(ctx, client, cfg)
	if err != nil {
		return cfg, err
	}
	slices.SortFunc(installs, func(a, b control.Install) int { return cmp.Compare(a.Name.String(), b.Name.String()) })
	first := true
	for _, install := range installs {
		if install.Settings == "" {
			continue
		}
		theirs, err := inquiry.Adopt(install.Settings)
		if err != nil {
			return cfg, fmt.Errorf("read the settings in ConfigMap %s, which may say to leave a sidecar alone: %w: name the podsweep to go by with --install", install.Name, err)
		}
		if !slices.ContainsFunc(cfg.Namespaces, func(name string) bool { return servesNamespace(theirs, name) }) {
			continue
		}
		ours, limit := &cfg.Policy, theirs.Policy.WaitTimeout
		if first || limit == nil || (ours.WaitTimeout != nil && *limit > *ours.WaitTimeout) {
			ours.WaitTimeout = limit
		}
		ours.KubeletStop, ours.Unpatchable = ours.KubeletStop && theirs.Policy.KubeletStop, install.Unpatchable().Union(ours.Unpatchable)
		cfg.Recipes = slices.Concat(cfg.Recipes, theirs.Recipes)
		cfg.OtherSelectors = slices.Concat(cfg.OtherSelectors, []string{theirs.Selector, theirs.NamespaceSelector})
		first = false
	}
	return cfg, nil
}

func servesNamespace(cfg config.Config, name string) bool {
	return (len(cfg.Namespaces) == 0 || slices.Contains(cfg.Namespaces, name)) && !slices.Contains(cfg.ExcludeNamespaces, name)
}
