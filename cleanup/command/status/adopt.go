package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/config"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/control"
	"github.com/podsweep/podsweep/executor"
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
// Of several, it takes the mildest settings.
func Adopted(ctx context.Context, client *kube.Client, cfg config.Config, inquiry Inquiry) (config.Config, error) {
	installs, err := inquiry.installs(ctx, client, cfg)
	if err != nil {
		return cfg, err
	}
	slices.SortFunc(installs, func(a, b control.Install) int { return cmp.Compare(a.Name.String(), b.Name.String()) })
	var serving []config.Config
	for _, install := range installs {
		if install.Settings == "" {
			continue
		}
		theirs, err := inquiry.Adopt(install.Settings)
		// Anyone can make a ConfigMap that passes for an install, and one from elsewhere must not hold up every stop.
		near := inquiry.Install.Name != "" || install.Name.Namespace == cfg.Argo.Namespace || slices.Contains(cfg.Namespaces, install.Name.Namespace)
		if err != nil && near {
			return cfg, fmt.Errorf("read the settings in ConfigMap %s, which may say to leave a sidecar alone: %w: name the podsweep to go by with --install", install.Name, err)
		}
		if err == nil && slices.ContainsFunc(cfg.Namespaces, func(name string) bool { return servesNamespace(theirs, name) }) {
			theirs.Policy.Unpatchable, theirs.Policy.Kinds = install.Unpatchable(), install.Kinds()
			serving = append(serving, theirs)
		}
	}
	return mildest(cfg, serving), nil
}

func mildest(cfg config.Config, serving []config.Config) config.Config {
	var recipes, never []executor.Recipe
	for i, theirs := range serving {
		ours := &cfg.Policy
		for wait, other := range map[**time.Duration]*time.Duration{&ours.WaitTimeout: theirs.Policy.WaitTimeout, &ours.UnknownSidecarWait: theirs.Policy.UnknownSidecarWait} {
			if i == 0 || other == nil || (*wait != nil && *other > **wait) {
				*wait = other
			}
		}
		ours.Claims, ours.Kinds = ours.Claims && theirs.Policy.Claims, ours.Kinds.And(theirs.Policy.Kinds)
		ours.KubeletStop, ours.Unpatchable = ours.KubeletStop && theirs.Policy.KubeletStop, ours.Unpatchable.Union(theirs.Policy.Unpatchable)
		cfg.OtherSelectors = slices.Concat(cfg.OtherSelectors, []string{theirs.Selector, theirs.NamespaceSelector})
		recipes = append(recipes, theirs.Recipes...)
	}
	// The first recipe that matches applies, so one install's could hide another's.
	if len(serving) > 1 {
		never = slices.DeleteFunc(slices.Clone(recipes), func(r executor.Recipe) bool { return r.Stop != executor.StopNever })
	}
	cfg.Recipes = slices.Concat(cfg.Recipes, never, recipes)
	return cfg
}

func servesNamespace(cfg config.Config, name string) bool {
	return (len(cfg.Namespaces) == 0 || slices.Contains(cfg.Namespaces, name)) && !slices.Contains(cfg.ExcludeNamespaces, name)
}
