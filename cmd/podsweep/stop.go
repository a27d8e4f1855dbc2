package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const evenIfWorking = "even-if-working"

type stopOptions struct {
	kubectl  kubectlOptions
	settings *runSettings
	workflow string
	demand   policy.Demand
	timeout  time.Duration
}

func newStopCommand() *cobra.Command {
	o := stopOptions{timeout: 10 * time.Minute}
	command := &cobra.Command{
		Use:   "stop (POD... | --workflow NAME)",
		Short: "Stop the containers that workflow pods have left running",
		Long: `Stop the containers that workflow pods have left running: by TERM, then by the kubelet,
then by the pod's deadline. Wait until their statuses confirm it, and say which step worked.`,
		Example: `  # Stop what a finished step has left running
  podsweep stop pod/report-x7k2p

  # Stop one sidecar in every pod of a workflow
  podsweep stop --workflow report-x7k2p -c proxy

  # Stop a step in the middle of its work
  podsweep stop pod/train-9fq4d --even-if-working`,
		ValidArgsFunction: o.kubectl.completePods(argo.WorkflowLabel),
		RunE:              o.run,
	}
	flags := command.Flags()
	flags.Var(parsed("name", &o.workflow, parseWorkflowName), "workflow", "stop the pods of this workflow")
	flags.StringArrayVarP(&o.demand.Containers, "container", "c", nil, "stop only the container of this `name` (repeatable)")
	flags.BoolVar(&o.demand.StopWorking, evenIfWorking, false, "stop a step that is still working, saving its outputs or waiting for a sidecar to finish")
	flags.Var(parsed("duration", &o.timeout, parseTimeout), "timeout", "how long to wait for the containers to end")
	o.settings = newRunSettings(flags)
	bindStopping(flags, &o.settings.config.Policy)
	bindExec(flags, &o.settings.config.Exec)
	o.kubectl.bind(command)
	return command
}

func (o *stopOptions) run(command *cobra.Command, args []string) error {
	if (len(args) == 0) == (o.workflow == "") {
		return usage(errors.New("give either the pods to stop or --workflow"))
	}
	names, err := o.kubectl.podNames(args, "")
	if err != nil {
		return err
	}
	config, err := o.settings.confined(command.Flags(), &o.kubectl, o.workflow, "")
	if err != nil {
		return err
	}
	controller, err := o.kubectl.controller(command, config)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(command.Context(), o.timeout)
	defer cancel()
	progress := &stopProgress{progress: newProgress(command, &o.kubectl, "Stopping")}
	results, err := controller.Stop(ctx, names, o.demand, progress)
	if errors.Is(err, cleanup.ErrStillWorking) {
		return exitError{code: exitRefused, err: fmt.Errorf("%w: pass --%s to stop it anyway", err, evenIfWorking)}
	}
	if err == nil && o.kubectl.output.structured() {
		err = encodeList(command.OutOrStdout(), o.kubectl.output, results)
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
	line := p.podLabel(result.Namespace, result.Name) + " " + stopText(result) + p.wideSuffix(result.UID, result.Node)
	p.finish(line, result.Outcome != cleanup.NotStopped)
}

func stopText(result cleanup.StopResult) string {
	switch result.Outcome {
	case cleanup.AlreadyStopped:
		return "already stopped"
	case cleanup.PodGone:
		return "was deleted before its statuses confirmed the stop"
	case cleanup.NotStopped:
		return "not stopped: " + result.Detail
	case cleanup.Stopped:
	}
	steps := map[policy.Action]string{
		policy.None: "by itself", policy.Term: "by TERM", policy.KubeletStop: "by the kubelet stop", policy.Deadline: "by the pod's deadline",
	}
	parts := make([]string, len(result.Containers))
	for i, c := range result.Containers {
		parts[i] = fmt.Sprintf("%s %s (exit code %d)", c.Name, steps[c.Step], c.ExitCode)
	}
	return strings.TrimSuffix("stopped: "+strings.Join(parts, ", "), ": ")
}
