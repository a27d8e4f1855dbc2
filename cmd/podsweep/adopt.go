package main

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podsweep/podsweep/cleanup"
)

// status, report, stop and the plugin go by the settings of the podsweep that runs in the cluster.

func (s *runSettings) bindInstall(flags *pflag.FlagSet) {
	flags.Var(unshown("[namespace/]name", &s.install, parseConfigMap), "install", "state ConfigMap of the podsweep whose settings to use; needed only if it is not found")
}

// inquiry says how to find that podsweep, and how to read its settings. After this call, s.config is no longer the caller's.
func (s *runSettings) inquiry(loader clientcmd.ClientConfig) cleanup.Inquiry {
	own, _, _ := loader.Namespace()
	return cleanup.Inquiry{Adopt: s.adopter(), Install: cleanup.StateConfig{Namespace: cmp.Or(s.install.Namespace, own), Name: s.install.Name}}
}

// adopter returns the function that reads a podsweep's published settings, for whatever the flags and the file have left alone.
func (s *runSettings) adopter() func(string) (cleanup.Config, error) {
	// On the command line these say what to look at, and not what podsweep serves.
	for _, name := range []string{"namespace", "exclude-namespace", "namespace-selector", "selector"} {
		s.all.Lookup(name).Changed = false
	}
	given, givenDryRun := s.config, s.dryRun
	given.Namespaces, given.ExcludeNamespaces, given.NamespaceSelector, given.Selector = nil, nil, "", ""
	var reading sync.Mutex
	return func(published string) (cleanup.Config, error) {
		// The flags write to s, and the plugin's steps ask at once.
		reading.Lock()
		defer reading.Unlock()
		s.config, s.dryRun = given, givenDryRun
		file := configFile{flags: s.all, published: true}
		if err := file.read(strings.NewReader(published)); err != nil {
			return cleanup.Config{}, err
		}
		config := s.config
		config.Recipes = slices.Concat(config.Recipes, file.recipes)
		if observing := config.Policy.Observing(); s.dryRun {
			if !s.all.Changed("stop") {
				config.Policy.Stop = observing.Stop
			}
			if !s.all.Changed("gc") {
				config.Policy.GC = observing.GC
			}
		}
		return config, nil
	}
}
