package main

import (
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
}

func (o *inquiryOptions) bindScope(command *cobra.Command) {
	flags := command.Flags()
	flags.Var(parsed("name", &o.workflow, parseWorkflowName), "workflow", "only the pods of this workflow")
	flags.VarP(parsed("selector", &o.selector, parseSelector), "selector", "l", "only the pods whose labels match")
	o.kubectl.bindAllNamespaces(command)
}

func (o *inquiryOptions) bindSettings(flags *pflag.FlagSet) {
	o.settings = newRunSettings(flags)
	o.settings.bindInstall(flags)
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
	inquiry := o.settings.inquiry(o.kubectl.loader())
	inquiry.Names = names
	return controller.Inquire(command.Context(), inquiry, func(status cleanup.Status) bool { return show(config, status) })
}
