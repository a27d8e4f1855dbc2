package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/policy"
)

type unclaimOptions struct {
	kubectl  kubectlOptions
	settings *runSettings
	timeout  time.Duration
	// ignoreBadConfig keeps the chart's Job from blocking the very rollback that would mend the config.
	ignoreBadConfig bool
}

// unclaimed is the command's answer.
type unclaimed struct {
	Pods int `json:"pods"`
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
	o.settings = newRunSettings(flags)
	o.settings.borrow(flags, "instance-id", "state-configmap")
	flags.Var(parsed("duration", &o.timeout, parseTimeout), "timeout", "how long to go on for")
	flags.BoolVar(&o.ignoreBadConfig, "ignore-bad-config", false, "do nothing, and exit with 0, if the config file cannot be used")
	o.kubectl.bind(command)
	return command
}

func (o *unclaimOptions) run(command *cobra.Command, _ []string) error {
	switch err := o.settings.loadScoped(command.Flags(), &o.kubectl, false); {
	case err != nil && o.ignoreBadConfig:
		say(command.ErrOrStderr(), "Gave nothing back: %s", err)
		return nil
	case err != nil:
		return err
	case o.settings.config.Policy.Stop != policy.Enforce:
		say(command.ErrOrStderr(), "That config does not enforce stops, so it has made no claims. Leave out --config to give back another's.")
		return nil
	}
	// A kubeconfig that cannot be loaded is reported next.
	own, _, _ := o.kubectl.loader().Namespace()
	o.settings.placeIn(own)
	controller, err := o.kubectl.controller(command, o.settings.config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(command.Context(), o.timeout)
	defer cancel()
	pods, err := controller.Unclaim(ctx)
	if err != nil {
		return err
	}
	if o.kubectl.output.structured() {
		return encode(command.OutOrStdout(), o.kubectl.output, unclaimed{pods})
	}
	say(command.OutOrStdout(), "Gave back the claims on %s.", count(pods, "pod"))
	return nil
}
