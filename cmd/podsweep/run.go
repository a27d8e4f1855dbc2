package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/policy"
)

type runOptions struct {
	config  cleanup.Config
	cluster clusterOptions
	log     logOptions
	file    string
	listen  string
	dryRun  bool
	elect   bool
	lease   cleanup.Lease
}

func newRunCommand() *cobra.Command {
	var o runOptions
	command := &cobra.Command{
		Use:   "run",
		Short: "Stop leftover containers and remove finished pods, until interrupted",
		Example: `  # See what podsweep would do, with read permissions only; Ctrl-C ends it with a report
  podsweep run --dry-run

  # Serve two namespaces, and leave pod GC to Argo
  podsweep run --namespace data --namespace ml --gc off`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.complete(command.Flags()); err != nil {
				return err
			}
			return o.run(command.Context(), command.OutOrStdout(), o.log.logger(command.ErrOrStderr()))
		},
	}
	o.bind(command.Flags())
	return command
}

func (o *runOptions) bind(flags *pflag.FlagSet) {
	o.config = cleanup.DefaultConfig()
	flags.SortFlags = false
	flags.StringVar(&o.file, "config", "", "YAML `file` with these settings; a flag overrides it")
	o.cluster.bind(flags)
	bindScope(flags, &o.config)
	flags.BoolVar(&o.dryRun, "dry-run", false, "only log what would be done, and end with a report; needs only read rights")
	bindModes(flags, &o.config.Policy)
	bindStopping(flags, &o.config.Policy)
	bindUnstartable(flags, &o.config.Policy)
	bindRetention(flags, &o.config.Policy)
	bindControl(flags, &o.config)
	bindArgo(flags, &o.config.Argo)
	bindExec(flags, &o.config.Exec)
	bindPace(flags, &o.config)
	flags.BoolVar(&o.elect, "leader-elect", false, "act only while holding a Lease, so that replicas can stand by")
	flags.Var(parsed("namespace", &o.lease.Namespace, parseNamespace), "leader-elect-namespace", "namespace of the Lease; by default that of podsweep's pod, or of the context")
	flags.Var(parsed("name", &o.lease.Name, parseObjectName), "leader-elect-name", "name of the Lease; derived from the scope and the modes by default")
	bindListen(flags, &o.listen)
	o.log.bind(flags)
}

func (o *runOptions) complete(flags *pflag.FlagSet) (err error) {
	if o.file != "" {
		if o.config.Recipes, err = loadConfig(o.file, flags); err != nil {
			return err
		}
	}
	if o.dryRun {
		o.config.Policy = o.config.Policy.Observing()
	}
	// A Lease is a write, and observers cannot get in each other's way.
	o.elect = o.elect && o.enforces()
	return nil
}

// enforces is false for a dry run, however it is spelt.
func (o *runOptions) enforces() bool {
	return o.config.Policy.Stop == policy.Enforce || o.config.Policy.GC == policy.Enforce
}

// placeIn gives the Lease and the ConfigMap podsweep's own namespace, unless they have one.
func (o *runOptions) placeIn(own string) {
	o.lease.Namespace = cmp.Or(o.lease.Namespace, own)
	o.config.State.Namespace = cmp.Or(o.config.State.Namespace, o.lease.Namespace)
}

func (o *runOptions) run(ctx context.Context, stdout io.Writer, log *logrus.Logger) error {
	loader := o.cluster.loader()
	cluster, err := restConfig(loader)
	if err != nil {
		return err
	}
	own, _, err := loader.Namespace()
	if err != nil {
		return fmt.Errorf("find podsweep's own namespace: %w", err)
	}
	o.placeIn(own)
	controller, err := cleanup.New(cluster, o.config, log)
	if err != nil {
		return usage(err)
	}
	var lease *cleanup.Lease
	if o.elect {
		// The host's name is only a courtesy to whoever reads the Lease.
		host, _ := os.Hostname()
		lease = &cleanup.Lease{Namespace: o.lease.Namespace, Name: o.lease.Name, Identity: host + "_" + string(uuid.NewUUID())}
	}

	log.WithFields(o.scope()).WithFields(o.deleting()).WithFields(logrus.Fields{"cluster": cluster.Host, "version": version()}).Info("Starting podsweep")
	o.warnOfZeroRetention(log)
	go boundGarbage(ctx)
	return serve(ctx, log, o.listen, controller, func(ctx context.Context) error {
		if err := controller.Await(ctx, lease); err != nil {
			return err
		}
		if lease != nil {
			return controller.Lead(ctx, *lease)
		}
		if o.enforces() {
			controller.Run(ctx)
			return nil
		}
		if last, ok := controller.RunAndTell(ctx); ok {
			return o.sumUp(stdout, log, last.Summary(time.Now()))
		}
		return nil
	})
}

// sumUp ends a dry run as podsweep report would. In a pod both streams go to one log, which has to stay JSON if it is.
func (o *runOptions) sumUp(stdout io.Writer, log logrus.FieldLogger, summary cleanup.Summary) error {
	if o.log.format == "json" {
		log.WithField("report", summary).Info("Summed up the dry run")
		return nil
	}
	return printSummary(stdout, stdout, &kubectlOptions{}, summary)
}

func (o *runOptions) scope() logrus.Fields {
	c := &o.config
	fields := logrus.Fields{"namespaces": cmp.Or(strings.Join(c.Namespaces, ","), "(all)"), "stop": c.Policy.Stop, "gc": c.Policy.GC}
	if len(c.ExcludeNamespaces) > 0 {
		fields["excludeNamespaces"] = strings.Join(c.ExcludeNamespaces, ",")
	}
	if c.NamespaceSelector != "" {
		fields["namespaceSelector"] = c.NamespaceSelector
	}
	if c.Selector != "" {
		fields["selector"] = c.Selector
	}
	if c.Argo.InstanceID != nil {
		fields["instanceID"] = *c.Argo.InstanceID
	}
	return fields
}

// deleting is every setting that makes podsweep delete or fail a pod, or limits that.
func (o *runOptions) deleting() logrus.Fields {
	c := &o.config
	fields := logrus.Fields{
		"retainSucceeded": cleanup.FormatDuration(c.Policy.RetainSucceeded), "retainFailed": cleanup.FormatDuration(c.Policy.RetainFailed),
		"forceDeleteLostAfter": cleanup.FormatDuration(c.Policy.ForceDeleteLostAfter), "teamSettings": c.Policy.TeamSettings,
		"failUnstartableAfter": cleanup.FormatDuration(c.Policy.FailUnstartableAfter), "maxDeletes": c.MaxDeletes.String(), "gcDeleteDelay": "(Argo's)",
	}
	if c.Argo.DeleteDelay != nil {
		fields["gcDeleteDelay"] = cleanup.FormatDuration(c.Argo.DeleteDelay)
	}
	return fields
}

func (o *runOptions) warnOfZeroRetention(log logrus.FieldLogger) {
	s := &o.config.Policy
	for key, period := range map[string]*time.Duration{"retainSucceeded": s.RetainSucceeded, "retainFailed": s.RetainFailed} {
		if period != nil && *period == 0 && s.GC.On() {
			log.WithField("setting", key).Warn("A retention period of 0s deletes pods as soon as their workflow ends; off keeps them")
		}
	}
}
