package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings/value"
	"github.com/podsweep/podsweep/cmd/podsweep/show"
)

type statusOptions struct {
	inquiryOptions
	states []status.Standing
	watch  bool
}

func newStatusCommand() *cobra.Command {
	var o statusOptions
	command := &cobra.Command{
		Use:   "status [POD... | wf/NAME]",
		Short: "Say why a workflow is not finishing, and what podsweep will do next with each pod",
		Long: `Show the workflows that are stuck or wait, with the root cause of each. Then say what
podsweep will do next with each workflow pod, when and why. With wf/NAME, draw that
workflow's chain of causes and print the way out, or once it has ended, list what it
still holds. Nothing is written.

The answer uses the settings and the pause that a podsweep which is alive has confirmed.
Flags and --config override those.`,
		Example: `  # Every workflow and pod in the cluster that needs a person
  podsweep status -A --state stuck

  # Why does this workflow not finish?
  podsweep status wf/report-x7k2p

  # Why is this pod still there?
  podsweep status pod/report-x7k2p

  # Follow one workflow
  podsweep status wf/report-x7k2p --watch`,
		ValidArgsFunction: o.kubectl.completePods(argo.WorkflowLabel),
		RunE:              o.run,
	}
	flags := command.Flags()
	o.bindScope(command)
	flags.Var(states(&o.states), "state", "only the workflows and pods in these states, such as stuck,overdue")
	flags.BoolVarP(&o.watch, "watch", "w", false, "keep watching, and print each pod again when its state changes")
	o.bindSettings(flags)
	o.kubectl.bind(command, show.AsName)
	return command
}

// states may be given more than once, or with commas, and in any case.
func states(target *[]status.Standing) value.Value {
	return value.Parsed("states", target, func(raw string) ([]status.Standing, error) {
		all, chosen := status.Standings(), *target
		for word := range strings.SplitSeq(raw, ",") {
			i := slices.IndexFunc(all, func(state status.Standing) bool { return strings.EqualFold(string(state), strings.TrimSpace(word)) })
			if i < 0 {
				return nil, fmt.Errorf("want some of %v", all)
			}
			chosen = append(chosen, all[i])
		}
		return chosen, nil
	}).NoDefault()
}

func (o *statusOptions) run(command *cobra.Command, args []string) error {
	names, err := o.kubectl.podsOrWorkflow(args, o.selector, &o.workflow)
	if err != nil {
		return err
	}
	printer := &show.Status{Output: o.kubectl.output(command), States: o.states, Named: o.workflow != ""}
	var failure error
	first := true
	err = o.inquire(command, status.Inquiry{Names: names, Holdings: printer.Named && len(names) == 0 && !o.watch}, func(sc scope.Scope, s status.Status) bool {
		if first && len(s.Pods)+len(s.Workflows)+len(s.Missing) == 0 && !o.kubectl.out.Format.Structured() {
			show.Say(printer.Stderr, "No workflow pods found in %s.", scopeName(sc))
		}
		first = false
		if o.watch && len(s.Missing) == 0 {
			failure = printer.Changes(s)
			return failure == nil
		}
		if failure = printer.All(s); failure == nil && len(s.Missing) > 0 {
			failure = fmt.Errorf("%s has no pod %s", scopeName(sc), strings.Join(s.Missing, ", "))
		}
		return false
	})
	// An interrupt is how a watch ends.
	if err != nil && (!o.watch || command.Context().Err() == nil) {
		return err
	}
	return failure
}

func scopeName(sc scope.Scope) string {
	if len(sc.Namespaces) == 0 {
		return "any namespace"
	}
	return "namespace " + sc.Namespaces[0]
}
