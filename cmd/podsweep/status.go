package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/argo"
)

type statusOptions struct {
	kubectl  kubectlOptions
	settings *runSettings
	workflow string
	selector string
	watch    bool
}

func newStatusCommand() *cobra.Command {
	var o statusOptions
	command := &cobra.Command{
		Use:   "status [POD...]",
		Short: "Say what podsweep will do next with each workflow pod, when and why",
		Long: `Say what podsweep will do next with each workflow pod, when and why, or what it is
waiting for. Stuck pods come first. Nothing is written.

The answer depends on the settings of podsweep run: give the same flags, or its --config.`,
		Example: `  # Every workflow pod in the cluster
  podsweep status -A

  # Why is this pod still there?
  podsweep status pod/report-x7k2p

  # Follow one workflow
  podsweep status --workflow report-x7k2p --watch`,
		ValidArgsFunction: o.kubectl.completePods(argo.WorkflowLabel),
		RunE:              o.run,
	}
	flags := command.Flags()
	flags.Var(parsed("name", &o.workflow, parseWorkflowName), "workflow", "only the pods of this workflow")
	flags.VarP(parsed("selector", &o.selector, parseSelector), "selector", "l", "only the pods whose labels match")
	o.kubectl.bindAllNamespaces(command)
	flags.BoolVarP(&o.watch, "watch", "w", false, "go on, and print each pod again when its state changes")
	o.settings = newRunSettings(flags)
	config := &o.settings.config
	bindModes(flags, &config.Policy)
	bindStopping(flags, &config.Policy)
	bindRetention(flags, &config.Policy)
	bindArgo(flags, &config.Argo)
	o.kubectl.bind(command)
	return command
}

func (o *statusOptions) run(command *cobra.Command, args []string) error {
	names, err := o.kubectl.podNames(args, o.selector)
	if err != nil {
		return err
	}
	config, err := o.settings.confined(command.Flags(), &o.kubectl, o.workflow, o.selector)
	if err != nil {
		return err
	}
	controller, err := o.kubectl.controller(command, config)
	if err != nil {
		return err
	}

	printer := &statusPrinter{kubectlOptions: &o.kubectl, stdout: command.OutOrStdout(), stderr: command.ErrOrStderr()}
	var failure error
	first := true
	err = controller.Status(command.Context(), names, func(status cleanup.Status) bool {
		if first && len(status.Pods)+len(status.Missing) == 0 && !o.kubectl.output.structured() {
			say(printer.stderr, "No workflow pods found in %s.", scopeName(config))
		}
		first = false
		if o.watch && len(status.Missing) == 0 {
			failure = printer.changes(status)
			return failure == nil
		}
		if failure = printer.all(status); failure == nil && len(status.Missing) > 0 {
			failure = fmt.Errorf("%s has no pod %s", scopeName(config), strings.Join(status.Missing, ", "))
		}
		return false
	})
	// An interrupt is how a watch ends.
	if err != nil && (!o.watch || command.Context().Err() == nil) {
		return err
	}
	return failure
}

func scopeName(config cleanup.Config) string {
	if len(config.Namespaces) == 0 {
		return "any namespace"
	}
	return "namespace " + config.Namespaces[0]
}
