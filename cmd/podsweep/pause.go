package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup"
)

type pauseOptions struct {
	kubectl kubectlOptions
	request cleanup.PauseRequest
	install cleanup.StateConfig
	timeout time.Duration
}

func newPauseCommand() *cobra.Command {
	var o pauseOptions
	command := &cobra.Command{
		Use:   "pause",
		Short: "Pause the running podsweep's stops and deletes, until podsweep resume",
		Long: `Halt every write and exec of podsweep run, and wait until it has confirmed that.
The pause outlasts restarts and upgrades. Claimed containers are given back to Argo.

It does not cover Argo's own cleanup, the webhook, the node agent or the plugin.`,
		Example: `  # Halt everything
  podsweep pause --reason "retainFailed is too short"

  # Delete nothing, and go on stopping leftover containers
  podsweep pause --gc`,
	}
	command.Flags().StringVar(&o.request.Reason, "reason", "", "`text` for whoever finds it paused; every signed-in user can read it")
	o.bind(command, "pause")
	return command
}

func newResumeCommand() *cobra.Command {
	o := pauseOptions{request: cleanup.PauseRequest{Resume: true}}
	command := &cobra.Command{
		Use:   "resume",
		Short: "End a pause, and let deletes go on after they have reached the cap",
		Long: `End a pause of podsweep run, and wait until it has confirmed that.
If deletes have reached --max-deletes, they go on too, with a new count.`,
	}
	o.bind(command, "resume")
	return command
}

func (o *pauseOptions) bind(command *cobra.Command, verb string) {
	command.Args, command.RunE, o.timeout = cobra.NoArgs, o.run, time.Minute
	flags := command.Flags()
	flags.BoolVar(&o.request.GC, "gc", false, verb+" only the labelling and deleting of finished pods")
	flags.BoolVar(&o.request.Stop, "stop", false, verb+" only the stopping of leftover containers")
	flags.Var(unshown("[namespace/]name", &o.install, parseConfigMap), "install", "the install's state ConfigMap; needed only if there are several")
	flags.Var(parsed("duration", &o.timeout, parseTimeout), "timeout", "how long to wait for the confirmation")
	o.kubectl.bind(command)
}

func (o *pauseOptions) run(command *cobra.Command, _ []string) error {
	flags, request := command.Flags(), o.request
	if !flags.Changed("gc") && !flags.Changed("stop") {
		request.GC, request.Stop = true, true
	} else if !request.GC && !request.Stop {
		return usage(errors.New("that leaves nothing to do: give --gc, --stop or neither"))
	}
	controller, err := o.kubectl.controller(command, cleanup.DefaultConfig())
	if err != nil {
		return err
	}
	namespace, err := o.kubectl.namespace()
	if err != nil {
		return err
	}
	request.Namespace, request.Name, request.Anywhere = cmp.Or(o.install.Namespace, namespace), o.install.Name, !flags.Changed("namespace")

	ctx, cancel := context.WithTimeout(command.Context(), o.timeout)
	defer cancel()
	answer, err := controller.Pause(ctx, request)
	if err != nil {
		return err
	}
	out := command.OutOrStdout()
	if o.kubectl.output.structured() {
		return encodeList(out, &o.kubectl, []cleanup.PauseAnswer{answer})
	}
	states := map[bool]string{true: "paused", false: "not paused"}
	say(out, "%s: stopping is %s, and GC is %s.", answer.Install, states[answer.StopPaused], states[answer.GCPaused])
	if answer.Reason != "" {
		say(out, "Reason: %s", answer.Reason)
	}
	if answer.CapLifted {
		say(out, "Deletes had reached the cap. They go on, with a new count.")
	} else if answer.CapReached {
		say(out, "Deletes have reached the cap, and wait for podsweep resume --gc.")
	}
	if answer.DryRun {
		say(out, "This install is a dry run, so it confirms nothing. The request holds once it enforces.")
	}
	return nil
}
