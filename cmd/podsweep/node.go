package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/podsweep/podsweep/cleanup/serve/node"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/settings/value"
)

type nodeOptions struct {
	config   node.Config
	settings *settings.Input
}

func newNodeCommand() *cobra.Command {
	o := nodeOptions{settings: settings.NewInput()}
	command := &cobra.Command{
		Use:   "node --node-name NAME --runtime-endpoint unix://PATH",
		Short: "Enforce shortened grace periods and force deletes on one node, until interrupted",
		Long: `Stop containers that still run after a shortened grace period, or after their pod was force-deleted.

The agent needs the container runtime's socket, and whoever has that is root on the node.`,
		Example: `  # See what the agent would stop among Argo's pods
  podsweep node --node-name "$NODE" --runtime-endpoint unix:///run/containerd/containerd.sock --dry-run

  # Cover other pods instead
  podsweep node --node-name "$NODE" --runtime-endpoint unix:///run/containerd/containerd.sock --selector team=data`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return o.run(command.Context(), newLogger(command, o.settings.Settings))
		},
	}
	o.bind(command.Flags())
	cobra.CheckErr(command.MarkFlagRequired("node-name"))
	cobra.CheckErr(command.MarkFlagRequired("runtime-endpoint"))
	return command
}

func (o *nodeOptions) bind(flags *pflag.FlagSet) {
	c := &o.config
	c.RuntimeTimeout = node.DefaultRuntimeTimeout
	flags.SortFlags = false
	flags.Var(value.Name(&c.NodeName), "node-name", "name of the node that the agent runs on")
	flags.StringVar(&c.RuntimeEndpoint, "runtime-endpoint", "", "the CRI `socket` that the kubelet uses, as unix:///path")
	flags.Var(value.Timeout(&c.RuntimeTimeout), "runtime-timeout", "time limit of one call to the runtime; a stop gets 2s more")
	flags.VarP(value.Selector(&c.Selector), "selector", "l", "cover the pods whose labels match, instead of those with Argo's workflow label")
	flags.VarP(value.Namespaces(&c.Namespaces), "namespace", "n", "cover only these namespaces (repeatable); all by default")
	o.settings.BindNamed(flags, "exclude-namespace")
	flags.BoolVar(&c.DryRun, "dry-run", false, "log what would be stopped, and write nothing")
	o.settings.BindNamed(flags, "kubeconfig", "context", "listen", "log-level", "log-format")
}

func (o *nodeOptions) run(ctx context.Context, log *logrus.Logger) error {
	cluster, err := restConfig(serviceLoader(o.settings.Settings))
	if err != nil {
		return err
	}
	o.config.ExcludeNamespaces = o.settings.ExcludeNamespaces
	agent, err := node.New(cluster, o.config, log)
	if err != nil {
		return usage(err)
	}
	log.WithFields(logrus.Fields{
		"node": o.config.NodeName, "namespaces": cmp.Or(strings.Join(o.config.Namespaces, ","), "(all)"),
		"dryRun": o.config.DryRun, "cluster": cluster.Host, "version": version(),
	}).Info("Starting the node agent")
	return serve(ctx, log, o.settings.Listen, agent, agent.Run)
}
