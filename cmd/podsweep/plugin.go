package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/serve/plugin"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/settings/value"
)

type pluginOptions struct {
	plugin    plugin.Options
	settings  *settings.Input
	install   types.NamespacedName
	listen    string
	tokenFile string
}

func newPluginCommand() *cobra.Command {
	o := pluginOptions{settings: settings.NewInput(), listen: "127.0.0.1:4355"}
	command := &cobra.Command{
		Use:   "plugin",
		Short: "Serve plugin steps, as a sidecar of Argo's agent pod",
		Long: `Serve the steps that say plugin: {podsweep: ...}, each of which cleans up the pods of its own workflow.
Argo starts this command in the workflow's agent pod once the chart value plugin.enabled is set.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := load(o.settings, command.Flags()); err != nil {
				return err
			}
			return o.run(command.Context(), newLogger(command, o.settings.Settings))
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(value.Parsed("address", &o.listen, parseLoopback), "listen", "loopback address that the agent calls")
	flags.StringVar(&o.tokenFile, "token-file", "/var/run/argo/token", "`file` with the token that the agent presents")
	flags.BoolVar(&o.plugin.AllowDelete, "allow-delete", false, "let steps delete pods; the account needs that right too")
	o.settings.Bind(flags, settings.ClusterGroup)
	bindInstall(flags, &o.install)
	o.settings.BindNamed(flags, "argo-namespace")
	o.settings.Bind(flags, settings.StopGroup, settings.ExecGroup, settings.PaceGroup, settings.LogGroup)
	return command
}

func parseLoopback(text string) (string, error) {
	if address, err := netip.ParseAddrPort(text); err != nil || !address.Addr().IsLoopback() {
		return "", errors.New("want a loopback IP address and a port, such as 127.0.0.1:4355")
	}
	return text, nil
}

func (o *pluginOptions) run(ctx context.Context, log *logrus.Logger) error {
	token, err := os.ReadFile(o.tokenFile)
	if err != nil {
		return fmt.Errorf("read the agent's token: %w: run in an agent pod as user 8737, or set --token-file", err)
	}
	if o.plugin.Token = strings.TrimSpace(string(token)); o.plugin.Token == "" {
		return fmt.Errorf("the token file %s is empty", o.tokenFile)
	}
	loader := serviceLoader(o.settings.Settings)
	cluster, err := restConfig(loader)
	if err != nil {
		return err
	}
	o.plugin.Settings, o.plugin.Finder = o.settings.Settings, finder(o.settings, o.install, loader)
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return fmt.Errorf("%w: choose another port with --listen", err)
	}
	defer listener.Close()

	log.WithFields(logrus.Fields{"address": listener.Addr().String(), "allowDelete": o.plugin.AllowDelete, "version": version()}).Info("Starting the plugin")
	return serve(ctx, log, "", nil, func(ctx context.Context) error { return plugin.Serve(ctx, listener, cluster, o.plugin, log) })
}
