package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/command/pause"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/settings/value"
	"github.com/podsweep/podsweep/cmd/podsweep/show"
)

// pauseOptions are what pause and resume share.
type pauseOptions struct {
	kubectl kubectlOptions
	request pause.Request
}

func newPauseCommand() *cobra.Command {
	var o pauseOptions
	var reason string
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
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			to, err := o.connect(command)
			if err != nil {
				return err
			}
			answer, err := pause.Pause(command.Context(), to.client, o.request, reason)
			if err != nil {
				return err
			}
			return show.Pause(o.kubectl.output(command), answer)
		},
	}
	command.Flags().StringVar(&reason, "reason", "", "`text` for whoever finds it paused; every signed-in user can read it")
	o.bind(command, "pause")
	return command
}

func (o *pauseOptions) bind(command *cobra.Command, verb string, more ...show.Format) {
	o.request.Timeout = time.Minute
	flags := command.Flags()
	flags.BoolVar(&o.request.GC, "gc", false, verb+" only the labelling and deleting of finished pods")
	flags.BoolVar(&o.request.Stop, "stop", false, verb+" only the stopping of leftover containers")
	flags.Var(value.ConfigMap(&o.request.Install), "install", "the install's state ConfigMap; needed only if there are several")
	flags.Var(value.Timeout(&o.request.Timeout), "timeout", "how long to wait for the confirmation")
	o.kubectl.bind(command, more...)
}

// connect also completes the request.
func (o *pauseOptions) connect(command *cobra.Command) (connection, error) {
	flags, request := command.Flags(), &o.request
	if !flags.Changed("gc") && !flags.Changed("stop") {
		request.GC, request.Stop = true, true
	} else if !request.GC && !request.Stop {
		return connection{}, usage(errors.New("that leaves nothing to do: give --gc, --stop or neither"))
	}
	to, err := o.kubectl.connect(command, scope.Scope{Settings: settings.Default()})
	if err != nil {
		return to, err
	}
	namespace, err := o.kubectl.namespace()
	request.Install.Namespace = cmp.Or(request.Install.Namespace, namespace)
	if flags.Changed("namespace") {
		request.Namespace = namespace
	}
	return to, err
}
