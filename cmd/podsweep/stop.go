package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/command/deletion"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const evenIfWorking = "even-if-working"

type stopOptions struct {
	kubectl  kubectlOptions
	settings *runSettings
	workflow string
	selector string
	dryRun   deletion.DryRun
	demand   policy.Demand
	timeout  time.Duration
}

func newStopCommand() *cobra.Command {
	o := stopOptions{timeout: 10 * time.Minute, dryRun: deletion.NoDryRun}
	command := &cobra.Command{
		Use:   "stop (POD... | wf/NAME | -l SELECTOR)",
		Short: "Stop the containers that workflow pods have left running",
		Long: `Stop the containers that workflow pods have left running: by TERM, then by the kubelet,
then by the pod's deadline. Wait until their statuses confirm it, and say which way worked.`,
		Example: `  # Stop what a finished step has left running
  podsweep stop pod/report-x7k2p

  # Stop one sidecar in every pod of a workflow
  podsweep stop wf/report-x7k2p -c proxy

  # See what would be stopped
  podsweep stop -l team=data --dry-run

  # Stop a step in the middle of its work
  podsweep stop pod/train-9fq4d --even-if-working`,
		ValidArgsFunction: o.kubectl.completePods(argo.WorkflowLabel),
		RunE:              o.run,
	}
	flags := command.Flags()
	flags.Var(parsed("name", &o.workflow, parseWorkflowName), "workflow", "stop the pods of this workflow")
	flags.VarP(parsed("selector", &o.selector, parseSelector), "selector", "l", "stop the workflow pods whose labels match")
	flags.StringArrayVarP(&o.demand.Containers, "container", "c", nil, "stop only the container of this `name` (repeatable)")
	flags.BoolVar(&o.demand.StopWorking, evenIfWorking, false, "stop a step that is still working, saving its outputs or waiting for a sidecar to finish")
	flags.Var(parsed("duration", &o.timeout, parseTimeout), "timeout", "how long to wait for the containers to end")
	flags.Var(oneOf(&o.dryRun, deletion.NoDryRun, deletion.ClientDryRun), "dry-run", "only say how each stop would begin")
	flags.Lookup("dry-run").NoOptDefVal = string(deletion.ClientDryRun)
	o.settings = newRunSettings(flags)
	o.settings.bindInstall(flags)
	o.settings.borrow(flags, "argo-namespace")
	bindStopping(flags, &o.settings.config.Policy)
	bindExec(flags, &o.settings.config.Exec)
	o.kubectl.bind(command, asName)
	return command
}

func (o *stopOptions) run(command *cobra.Command, args []string) error {
	names, err := o.kubectl.podsOrWorkflow(args, o.selector, &o.workflow)
	if err != nil {
		return err
	}
	if (len(names) == 0) == (o.workflow+o.selector == "") {
		return usage(errors.New("give either the pods to stop or --workflow, or a --selector that is not empty"))
	}
	config, err := o.settings.confined(command.Flags(), &o.kubectl, o.workflow, o.selector)
	if err != nil {
		return err
	}
	controller, err := o.kubectl.controller(command, config)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(command.Context(), o.timeout)
	defer cancel()
	if err := controller.Adopt(ctx, o.settings.inquiry(o.kubectl.loader())); err != nil {
		return err
	}
	progress := &stopProgress{progress: newProgress(command, &o.kubectl, "Stopping")}
	stop := controller.Stop
	if o.dryRun != deletion.NoDryRun {
		stop = controller.PlanStop
	}
	results, err := stop(ctx, names, o.demand, progress)
	if errors.Is(err, cleanup.ErrStillWorking) {
		return exitError{code: exitRefused, err: fmt.Errorf("%w: pass --%s to stop it anyway", err, evenIfWorking)}
	}
	if err == nil && o.kubectl.output.structured() {
		err = encodeList(command.OutOrStdout(), &o.kubectl, results)
	}
	if err == nil && progress.failed > 0 {
		err = fmt.Errorf("%d of %s not stopped", progress.failed, count(len(results), "pod"))
	}
	return err
}

type stopProgress struct {
	*progress
	failed int
}

func (p *stopProgress) Done(result cleanup.StopResult) {
	if result.Outcome == cleanup.NotStopped {
		p.failed++
	}
	p.finish(p.podLabel(result.Namespace, result.Name), stopText(result)+p.wideSuffix(result.UID, result.Node), result.Outcome != cleanup.NotStopped)
}

func stopText(result cleanup.StopResult) string {
	switch result.Outcome {
	case cleanup.AlreadyStopped:
		return "already stopped"
	case cleanup.PodGone:
		return "was deleted before its statuses confirmed the stop"
	case cleanup.NotStopped:
		return "not stopped: " + result.Detail
	case cleanup.WouldStop:
		return "would be stopped (dry run): " + result.Detail
	case cleanup.Stopped:
	}
	steps := map[policy.Action]string{
		policy.None: "by itself", policy.Term: "by TERM", policy.EphemeralTerm: "by TERM from an ephemeral container",
		policy.KubeletStop: "by the kubelet stop", policy.Deadline: "by the pod's deadline",
	}
	parts := make([]string, len(result.Containers))
	for i, c := range result.Containers {
		parts[i] = fmt.Sprintf("%s %s (exit code %d)", c.Name, steps[c.Step], c.ExitCode)
	}
	return strings.TrimSuffix("stopped: "+strings.Join(parts, ", "), ": ")
}
