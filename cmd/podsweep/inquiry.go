package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/podsweep/podsweep/cleanup"
)

// inquiryOptions are what status and report share: the pods to look at, and the settings to judge them by.
type inquiryOptions struct {
	kubectl  kubectlOptions
	settings *runSettings
	workflow string
	selector string
	install  cleanup.StateConfig
}

func (o *inquiryOptions) bindScope(command *cobra.Command) {
	flags := command.Flags()
	flags.Var(parsed("name", &o.workflow, parseWorkflowName), "workflow", "only the pods of this workflow")
	flags.VarP(parsed("selector", &o.selector, parseSelector), "selector", "l", "only the pods whose labels match")
	o.kubectl.bindAllNamespaces(command)
}

func (o *inquiryOptions) bindSettings(flags *pflag.FlagSet) {
	flags.Var(unshown("[namespace/]name", &o.install, parseConfigMap), "install", "state ConfigMap of the podsweep whose settings to use; needed only if it is not found")
	o.settings = newRunSettings(flags)
	config := &o.settings.config
	bindModes(flags, &config.Policy)
	bindStopping(flags, &config.Policy)
	bindUnstartable(flags, &config.Policy)
	bindRetention(flags, &config.Policy)
	bindArgo(flags, &config.Argo)
}

// inquire calls show as Controller.Status does.
func (o *inquiryOptions) inquire(command *cobra.Command, names []string, show func(cleanup.Config, cleanup.Status) bool) error {
	config, err := o.settings.confined(command.Flags(), &o.kubectl, o.workflow, o.selector)
	if err != nil {
		return err
	}
	controller, err := o.kubectl.controller(command, config)
	if err != nil {
		return err
	}
	inquiry := cleanup.Inquiry{Names: names, Adopt: o.settings.adopter(), Install: o.install}
	own, _, _ := o.kubectl.loader().Namespace()
	inquiry.Install.Namespace = cmp.Or(o.install.Namespace, own)
	return controller.Inquire(command.Context(), inquiry, func(status cleanup.Status) bool { return show(config, status) })
}

// adopter returns the function that reads a podsweep's published settings, for whatever the flags and the file have left alone.
func (s *runSettings) adopter() func(string) (cleanup.Config, error) {
	// On the command line these say what to look at, and not what podsweep serves.
	for _, name := range []string{"namespace", "exclude-namespace", "namespace-selector", "selector"} {
		s.all.Lookup(name).Changed = false
	}
	given, givenDryRun := s.config, s.dryRun
	given.Namespaces, given.ExcludeNamespaces, given.NamespaceSelector, given.Selector = nil, nil, "", ""
	return func(published string) (cleanup.Config, error) {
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
