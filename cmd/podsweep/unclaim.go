package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/command/unclaim"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/settings/value"
	"github.com/podsweep/podsweep/cmd/podsweep/show"
)

type unclaimOptions struct {
	kubectl  kubectlOptions
	settings *settings.Input
	timeout  time.Duration
	// ignoreBadConfig keeps the chart's Job from blocking the very rollback that would mend the config.
	ignoreBadConfig bool
}

func newUnclaimCommand() *cobra.Command {
	o := unclaimOptions{timeout: 4 * time.Minute}
	command := &cobra.Command{
		Use:   "unclaim",
		Short: "Give Argo back the containers that podsweep has claimed",
		Long: `Give Argo back the containers that podsweep has claimed, so that Argo signals them again.
podsweep does that itself when it is paused or ends. Use this after one was killed for good, or lost its rights.

A podsweep that runs claims them again, unless its state ConfigMap is named: it then makes no claim for five minutes.`,
		Example: `  # After podsweep was removed while it was down
  podsweep unclaim -A`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	flags := command.Flags()
	o.kubectl.bindAllNamespaces(command)
	o.settings = bindConfig(flags)
	o.settings.BindNamed(flags, "instance-id", "state-configmap")
	flags.Var(value.Timeout(&o.timeout), "timeout", "how long to go on for")
	flags.BoolVar(&o.ignoreBadConfig, "ignore-bad-config", false, "do nothing, and exit with 0, if the config file cannot be used")
	o.kubectl.bind(command)
	return command
}

func (o *unclaimOptions) run(command *cobra.Command, _ []string) error {
	sc, err := o.kubectl.scopeOfConfig(o.settings, command.Flags(), false)
	switch {
	case err != nil && o.ignoreBadConfig:
		show.Say(command.ErrOrStderr(), "Gave nothing back: %s", err)
		return nil
	case err != nil:
		return err
	case sc.Stop != settings.Enforce:
		show.Say(command.ErrOrStderr(), "That config does not enforce stops, so it has made no claims. Leave out --config to give back another's.")
		return nil
	}
	// A kubeconfig that cannot be loaded is reported next.
	own, _, _ := o.kubectl.loader().Namespace()
	sc.PlaceIn(own)
	to, err := o.kubectl.connect(command, sc)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(command.Context(), o.timeout)
	defer cancel()
	pods, err := unclaim.Run(ctx, to.client, sc)
	if err != nil {
		return err
	}
	return show.Unclaimed(o.kubectl.output(command), pods)
}
