package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/command/deletion"
	"github.com/podsweep/podsweep/cleanup/command/stop"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/settings/value"
	"github.com/podsweep/podsweep/cmd/podsweep/show"
)

const evenIfWorking = "even-if-working"

type stopOptions struct {
	kubectl  kubectlOptions
	settings *settings.Input
	install  types.NamespacedName
	workflow string
	selector string
	dryRun   deletion.DryRun
	demand   policy.Demand
	timeout  time.Duration
	owned    bool
}

func newStopCommand() *cobra.Command {
	o := stopOptions{timeout: 10 * time.Minute, dryRun: deletion.NoDryRun}
	command := &cobra.Command{
		Use:   "stop (POD... | wf/NAME | -l SELECTOR)",
		Short: "Stop the containers that workflow pods have left running",
		Long: `Stop the containers that workflow pods have left running: by TERM, then by the kubelet,
then by the pod's deadline. Wait until their statuses confirm it, and say which way worked.

With --owned, stop instead the Jobs and the child workflows that a workflow was waiting for
when it was stopped, terminated or past its deadline. Nothing is deleted.`,
		Example: `  # Stop what a finished step has left running
  podsweep stop pod/report-x7k2p

  # Stop one sidecar in every pod of a workflow
  podsweep stop wf/report-x7k2p -c proxy

  # See what would be stopped
  podsweep stop -l team=data --dry-run

  # Suspend the Jobs and shut down the child workflows of a workflow that was terminated
  podsweep stop wf/train-9fq4d --owned

  # Stop a step in the middle of its work
  podsweep stop pod/train-9fq4d --even-if-working`,
		ValidArgsFunction: o.kubectl.completePods(argo.WorkflowLabel),
		RunE:              o.run,
	}
	flags := command.Flags()
	flags.Var(value.Workflow(&o.workflow), "workflow", "stop the pods of this workflow")
	flags.VarP(value.Selector(&o.selector), "selector", "l", "stop the workflow pods whose labels match")
	flags.StringArrayVarP(&o.demand.Containers, "container", "c", nil, "stop only the container of this `name` (repeatable)")
	flags.BoolVar(&o.demand.StopWorking, evenIfWorking, false, "stop a step that is still working, saving its outputs or waiting for a sidecar to finish")
	flags.BoolVar(&o.owned, "owned", false, "suspend the Jobs and shut down the child workflows that the workflow was waiting for")
	flags.Var(value.Timeout(&o.timeout), "timeout", "how long to wait for the containers to end")
	flags.Var(value.OneOf(&o.dryRun, deletion.NoDryRun, deletion.ClientDryRun), "dry-run", "only say how each stop would begin")
	flags.Lookup("dry-run").NoOptDefVal = string(deletion.ClientDryRun)
	o.settings = bindConfig(flags)
	bindInstall(flags, &o.install)
	o.settings.BindNamed(flags, "argo-namespace")
	o.settings.Bind(flags, settings.StopGroup, settings.ExecGroup)
	o.kubectl.bind(command, show.AsName)
	return command
}

func (o *stopOptions) run(command *cobra.Command, args []string) error {
	names, err := o.kubectl.podsOrWorkflow(args, o.selector, &o.workflow)
	if err != nil {
		return err
	}
	if o.owned && (o.workflow == "" || len(names)+len(o.selector)+len(o.demand.Containers) > 0 || o.demand.StopWorking) {
		return usage(errors.New("--owned takes one workflow, as wf/NAME, and no pods, --selector, --container or --" + evenIfWorking))
	}
	if (len(names) == 0) == (o.workflow+o.selector == "") {
		return usage(errors.New("give either the pods to stop or --workflow, or a --selector that is not empty"))
	}
	sc, err := o.kubectl.scopeOfFlags(o.settings, command.Flags(), o.workflow, o.selector)
	if err != nil {
		return err
	}
	to, err := o.kubectl.connect(command, sc)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(command.Context(), o.timeout)
	defer cancel()
	if o.owned {
		return o.stopOwned(ctx, to.client, types.NamespacedName{Namespace: sc.Namespaces[0], Name: o.workflow}, o.kubectl.output(command))
	}
	if sc, err = finder(o.settings, o.install, o.kubectl.loader()).Adopted(ctx, to.client, sc); err != nil {
		return err
	}

	out, carryOut := o.kubectl.output(command), stop.Run
	if o.dryRun != deletion.NoDryRun {
		carryOut = stop.DryRun
	}
	results, err := carryOut(ctx, to.rest, sc, to.log, names, o.demand, show.StopProgress(out))
	if errors.Is(err, stop.ErrStillWorking) {
		return exitError{code: exitRefused, err: fmt.Errorf("%w: pass --%s to stop it anyway", err, evenIfWorking)}
	}
	if err == nil {
		err = show.List(out, results)
	}
	failed := slices.DeleteFunc(slices.Clone(results), func(r stop.Result) bool { return r.Outcome != stop.NotStopped })
	if err == nil && len(failed) > 0 {
		err = fmt.Errorf("%d of %s not stopped", len(failed), show.Count(len(results), "pod"))
	}
	return err
}

func (o *stopOptions) stopOwned(ctx context.Context, client *kube.Client, name types.NamespacedName, out show.Output) error {
	results, err := stop.Owned(ctx, client, name, o.dryRun != deletion.NoDryRun, show.OwnedProgress(out))
	switch {
	case errors.Is(err, stop.ErrNotCut):
		return exitError{code: exitRefused, err: fmt.Errorf("%w: run argo stop or argo terminate first", err)}
	case len(results) == 0 && err != nil:
		return err
	case len(results) == 0:
		show.Say(out.Stderr, "No Job or workflow that workflow %s owns is running. podsweep status wf/%[1]s shows other kinds too.", name.Name)
	}
	failed := slices.DeleteFunc(slices.Clone(results), func(r stop.OwnedResult) bool { return r.Outcome != stop.NotStopped })
	if err = cmp.Or(show.List(out, results), err); err == nil && len(failed) > 0 {
		err = fmt.Errorf("%d of %s not stopped: podsweep status wf/%s has a command for each", len(failed), show.Count(len(results), "object"), name.Name)
	}
	return err
}
