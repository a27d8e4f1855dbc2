package main

import (
	"cmp"

	"github.com/spf13/pflag"

	"github.com/podsweep/podsweep/cleanup"
)

// runSettings are the settings of podsweep run, for the commands that have to know what it would do.
type runSettings struct {
	runOptions
	// all holds every flag of run, so that its config file can be read as it is.
	all     *pflag.FlagSet
	install cleanup.StateConfig
}

func defaultRunSettings() *runSettings {
	s := &runSettings{all: pflag.NewFlagSet("run", pflag.ContinueOnError)}
	s.bind(s.all)
	return s
}

// newRunSettings also offers --config.
func newRunSettings(flags *pflag.FlagSet) *runSettings {
	s := defaultRunSettings()
	flags.StringVar(&s.file, "config", "", "the YAML `file` that podsweep run is given; a flag overrides it")
	return s
}

// borrow offers some of run's flags as they are.
func (s *runSettings) borrow(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.AddFlag(s.all.Lookup(name))
	}
}

// load reads the config file, for whatever flags left alone.
func (s *runSettings) load(flags *pflag.FlagSet) error {
	flags.Visit(func(given *pflag.Flag) {
		if same := s.all.Lookup(given.Name); same != nil {
			same.Changed = true
		}
	})
	return s.complete(s.all)
}

// loadFor is load, for a command that finds its cluster as kubectl does.
func (s *runSettings) loadFor(flags *pflag.FlagSet, kubectl *kubectlOptions) error {
	err := s.load(flags)
	kubectl.kubeconfig = cmp.Or(kubectl.kubeconfig, s.cluster.kubeconfig)
	kubectl.overrides.CurrentContext = cmp.Or(kubectl.overrides.CurrentContext, s.cluster.context)
	return err
}

// loadScoped keeps the scope of a config file, unless the command line names another or has named pods.
func (s *runSettings) loadScoped(flags *pflag.FlagSet, kubectl *kubectlOptions, named bool) error {
	if err := s.loadFor(flags, kubectl); err != nil {
		return err
	}
	if s.file == "" || kubectl.allNamespaces || flags.Changed("namespace") || named {
		return kubectl.scope(&s.config)
	}
	return nil
}

// confined loads the settings, and replaces their scope with the one on the command line.
func (s *runSettings) confined(flags *pflag.FlagSet, kubectl *kubectlOptions, workflow, selector string) (cleanup.Config, error) {
	if err := s.loadFor(flags, kubectl); err != nil {
		return cleanup.Config{}, err
	}
	config := s.config
	config.Workflow, config.Selector, config.NamespaceSelector = workflow, selector, ""
	err := kubectl.scope(&config)
	return config, err
}
