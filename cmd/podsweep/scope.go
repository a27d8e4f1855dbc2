package main

import (
	"cmp"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/settings/value"
)

// These are for the commands that have to know what podsweep run would do.

// bindConfig offers --config, and returns the settings that it is for.
func bindConfig(flags *pflag.FlagSet) *settings.Input {
	in := settings.NewInput()
	flags.StringVar(&in.File, "config", "", "the YAML `file` that podsweep run is given; a flag overrides it")
	return in
}

func bindInstall(flags *pflag.FlagSet, install *types.NamespacedName) {
	flags.Var(value.ConfigMap(install), "install", "state ConfigMap of the podsweep whose settings to use; needed only if it is not found")
}

// finder looks for the podsweep that runs in the cluster, whose settings fill in what the flags and the file have left alone.
func finder(in *settings.Input, install types.NamespacedName, loader clientcmd.ClientConfig) state.Finder {
	own, _, _ := loader.Namespace()
	install.Namespace = cmp.Or(install.Namespace, own)
	return state.Finder{Adopt: in.Adopt, Install: install}
}

func load(in *settings.Input, flags *pflag.FlagSet) error {
	if err := in.Load(flags); err != nil {
		return usage(err)
	}
	return nil
}

// load also lets the config file name the cluster, unless kubectl's flags do.
func (o *kubectlOptions) load(in *settings.Input, flags *pflag.FlagSet) error {
	err := load(in, flags)
	o.kubeconfig, o.overrides.CurrentContext = cmp.Or(o.kubeconfig, in.Kubeconfig), cmp.Or(o.overrides.CurrentContext, in.Context)
	return err
}

// scopeOfConfig keeps the scope of a config file, unless the command line names another or has named pods.
func (o *kubectlOptions) scopeOfConfig(in *settings.Input, flags *pflag.FlagSet, named bool) (sc scope.Scope, err error) {
	err = o.load(in, flags)
	sc.Settings = in.Settings
	if err == nil && (in.File == "" || o.out.AllNamespaces || flags.Changed("namespace") || named) {
		err = o.confine(&sc.Settings)
	}
	return sc, err
}

// scopeOfFlags replaces the scope of a config file with the one on the command line.
func (o *kubectlOptions) scopeOfFlags(in *settings.Input, flags *pflag.FlagSet, workflow, selector string) (scope.Scope, error) {
	if err := o.load(in, flags); err != nil {
		return scope.Scope{}, err
	}
	sc := scope.Scope{Settings: in.Settings, Workflow: workflow}
	sc.Selector, sc.NamespaceSelector = selector, ""
	err := o.confine(&sc.Settings)
	return sc, err
}
