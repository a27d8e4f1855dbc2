package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/serve/webhook"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/settings/value"
)

type webhookOptions struct {
	settings          *settings.Input
	mode              settings.Mode
	address           string
	certFile, keyFile string
}

func newWebhookCommand() *cobra.Command {
	o := webhookOptions{mode: settings.Enforce}
	command := &cobra.Command{
		Use:   "webhook --tls-cert-file FILE --tls-key-file FILE",
		Short: "Make injected sidecars native as Argo's pods are created, until interrupted",
		Long: `Serve a mutating admission webhook. It moves the sidecars that a recipe or the annotation
podsweep/native names to the init containers, where the kubelet ends them by itself.
Its configuration calls /move and then /mark, or /mutate alone.

It never refuses a pod, and needs no access to the cluster. The chart value webhook.enabled installs it.`,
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
	flags.StringVar(&o.certFile, "tls-cert-file", "", "PEM `file` with the certificate; it is read again when it changes")
	flags.StringVar(&o.keyFile, "tls-key-file", "", "PEM `file` with its key")
	flags.StringVar(&o.address, "tls-listen", ":9443", "`address` that the API server calls")
	flags.Var(value.OneOf(&o.mode, settings.Enforce, settings.Observe), "mode", "make sidecars native; observe only notes on the pod which ones would be moved")
	o.settings = bindConfig(flags)
	flags.BoolVar(&o.settings.DryRun, "dry-run", false, "the same as --mode observe")
	flags.Var(value.InstanceID(&o.settings.Argo.InstanceID), "instance-id", "Argo instance to serve; '' for the one with no ID; all by default")
	o.settings.BindNamed(flags, "namespace", "exclude-namespace", "selector", "listen", "log-level", "log-format")
	cobra.CheckErr(command.MarkFlagRequired("tls-cert-file"))
	cobra.CheckErr(command.MarkFlagRequired("tls-key-file"))
	command.AddCommand(newCertifyCommand())
	return command
}

func (o *webhookOptions) run(ctx context.Context, log *logrus.Logger) error {
	if !o.settings.Writes() {
		o.mode = settings.Observe
	}
	hook, err := webhook.New(webhook.Options{Settings: o.settings.Settings, Observe: o.mode == settings.Observe}, log)
	if err != nil {
		return usage(err)
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", o.address)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --tls-listen", err)
	}
	defer listener.Close()

	log.WithFields(logrus.Fields{
		"address": listener.Addr().String(), "mode": o.mode, "namespaces": cmp.Or(strings.Join(o.settings.Namespaces, ","), "(all)"), "version": version(),
	}).Info("Starting the webhook")
	return serve(ctx, log, o.settings.Listen, hook, func(ctx context.Context) error { return hook.Serve(ctx, listener, o.certFile, o.keyFile) })
}

func newCertifyCommand() *cobra.Command {
	var target webhook.Target
	in := settings.NewInput()
	command := &cobra.Command{
		Use:   "certify --configuration NAME --secret NAME",
		Short: "Give the webhook a certificate that the API server trusts",
		Long: `Put a self-signed certificate in a Secret, unless it has a good one, and add that to the caBundle of
each entry of a MutatingWebhookConfiguration. The chart runs this as a Job.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := restConfig(serviceLoader(in.Settings))
			if err != nil {
				return err
			}
			config.Timeout = 30 * time.Second
			return webhook.Certify(command.Context(), config, target, newLogger(command, in.Settings))
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(value.Name(&target.Configuration), "configuration", "name of the MutatingWebhookConfiguration")
	flags.Var(value.Name(&target.Secret), "secret", "name of the Secret, in the namespace of the webhook's Service")
	flags.IntVar(&target.Entries, "entries", 1, "fail unless the configuration has at least this `number` of entries, as an upgrade may not have added one yet")
	in.Bind(flags, settings.ClusterGroup, settings.LogGroup)
	cobra.CheckErr(command.MarkFlagRequired("configuration"))
	cobra.CheckErr(command.MarkFlagRequired("secret"))
	return command
}
