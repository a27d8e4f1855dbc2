package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

type statusOptions struct {
	inquiryOptions
	states []cleanup.Standing
	watch  bool
}

func newStatusCommand() *cobra.Command {
	var o statusOptions
	command := &cobra.Command{
		Use:   "status [POD... | wf/NAME]",
		Short: "Say what podsweep will do next with each workflow pod, when and why",
		Long: `Say what podsweep will do next with each workflow pod, when and why, or what it is
waiting for. Stuck pods come first. Nothing is written.

The answer uses the settings and the pause that the running podsweep has published.
Flags and --config override those.`,
		Example: `  # Every workflow pod in the cluster that needs a person
  podsweep status -A --state stuck

  # Why is this pod still there?
  podsweep status pod/report-x7k2p

  # Follow one workflow
  podsweep status wf/report-x7k2p --watch`,
		ValidArgsFunction: o.kubectl.completePods(argo.WorkflowLabel),
		RunE:              o.run,
	}
	flags := command.Flags()
	o.bindScope(command)
	flags.Var(states(&o.states), "state", "only the pods in these states, such as stuck,overdue")
	flags.BoolVarP(&o.watch, "watch", "w", false, "keep watching, and print each pod again when its state changes")
	o.bindSettings(flags)
	o.kubectl.bind(command, asName)
	return command
}

// states may be given more than once, or with commas, and in any case.
func states(target *[]cleanup.Standing) pflag.Value {
	return value{kind: "states", show: func() string { return "" }, set: func(text string) error {
		all := cleanup.Standings()
		for word := range strings.SplitSeq(text, ",") {
			i := slices.IndexFunc(all, func(state cleanup.Standing) bool { return strings.EqualFold(string(state), strings.TrimSpace(word)) })
			if i < 0 {
				return fmt.Errorf("want some of %v", all)
			}
			*target = append(*target, all[i])
		}
		return nil
	}}
}

func (o *statusOptions) run(command *cobra.Command, args []string) error {
	names, err := o.kubectl.podsOrWorkflow(args, o.selector, &o.workflow)
	if err != nil {
		return err
	}
	printer := &statusPrinter{kubectlOptions: &o.kubectl, stdout: command.OutOrStdout(), stderr: command.ErrOrStderr(), states: o.states}
	var failure error
	first := true
	err = o.inquire(command, names, func(config cleanup.Config, status cleanup.Status) bool {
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
