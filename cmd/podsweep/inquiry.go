package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/settings/value"
)

// inquiryOptions are what status and report share: the pods to look at, and the settings to judge them by.
type inquiryOptions struct {
	kubectl  kubectlOptions
	settings *settings.Input
	install  types.NamespacedName
	workflow string
	selector string
}

func (o *inquiryOptions) bindScope(command *cobra.Command) {
	flags := command.Flags()
	flags.Var(value.Workflow(&o.workflow), "workflow", "only the pods of this workflow")
	flags.VarP(value.Selector(&o.selector), "selector", "l", "only the pods whose labels match")
	o.kubectl.bindAllNamespaces(command)
}

func (o *inquiryOptions) bindSettings(flags *pflag.FlagSet) {
	o.settings = bindConfig(flags)
	bindInstall(flags, &o.install)
	o.settings.Bind(flags, settings.ModeGroup, settings.StopGroup, settings.DeleteGroup, settings.ArgoGroup)
}

// inquire calls look with the state of the pods, again and again until that returns false. It fills in the inquiry's Finder.
func (o *inquiryOptions) inquire(command *cobra.Command, inquiry status.Inquiry, look func(scope.Scope, status.Status) (again bool)) error {
	sc, err := o.kubectl.scopeOfFlags(o.settings, command.Flags(), o.workflow, o.selector)
	if err != nil {
		return err
	}
	to, err := o.kubectl.connect(command, sc)
	if err != nil {
		return err
	}
	boundGarbage(commandGarbage)
	inquiry.Finder = finder(o.settings, o.install, o.kubectl.loader())
	return status.Run(command.Context(), to.rest, sc, to.log, inquiry, func(s status.Status) bool { return look(sc, s) })
}
