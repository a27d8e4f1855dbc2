package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/command/pause"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/settings/value"
	"github.com/podsweep/podsweep/cmd/podsweep/show"
)

type pauseOptions struct {
	kubectl kubectlOptions
	request pause.Request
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
	o := pauseOptions{request: pause.Request{Resume: true}}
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
	flags.Var(value.ConfigMap(&o.request.Install), "install", "the install's state ConfigMap; needed only if there are several")
	flags.Var(value.Timeout(&o.timeout), "timeout", "how long to wait for the confirmation")
	o.kubectl.bind(command)
}

func (o *pauseOptions) run(command *cobra.Command, _ []string) error {
	flags, request := command.Flags(), o.request
	if !flags.Changed("gc") && !flags.Changed("stop") {
		request.GC, request.Stop = true, true
	} else if !request.GC && !request.Stop {
		return usage(errors.New("that leaves nothing to do: give --gc, --stop or neither"))
	}
	to, err := o.kubectl.connect(command, scope.Scope{Settings: settings.Default()})
	if err != nil {
		return err
	}
	namespace, err := o.kubectl.namespace()
	if err != nil {
		return err
	}
	request.Install.Namespace, request.Anywhere = cmp.Or(request.Install.Namespace, namespace), !flags.Changed("namespace")

	ctx, cancel := context.WithTimeout(command.Context(), o.timeout)
	defer cancel()
	answer, err := pause.Send(ctx, to.client, request)
	if err != nil {
		return err
	}
	return show.Pause(o.kubectl.output(command), answer)
}
