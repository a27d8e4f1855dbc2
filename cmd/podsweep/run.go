package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cmd/podsweep/show"
)

func newRunCommand() *cobra.Command {
	in := settings.NewInput()
	command := &cobra.Command{
		Use:   "run",
		Short: "Stop leftover containers and remove finished pods, until interrupted",
		Example: `  # See what podsweep would do, with read permissions only; Ctrl-C ends it with a report
  podsweep run --dry-run

  # Serve two namespaces, and leave pod GC to Argo
  podsweep run --namespace data --namespace ml --gc off`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := load(in, command.Flags()); err != nil {
				return err
			}
			return run(command, in.Settings)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&in.File, "config", "", "YAML `file` with these settings; a flag overrides it")
	in.Bind(flags)
	return command
}

func run(command *cobra.Command, s settings.Settings) error {
	ctx, log, loader := command.Context(), newLogger(command, s), serviceLoader(s)
	cluster, err := restConfig(loader)
	if err != nil {
		return err
	}
	own, _, err := loader.Namespace()
	if err != nil {
		return fmt.Errorf("find podsweep's own namespace: %w", err)
	}
	s.PlaceIn(own)
	controller, err := loop.New(cluster, s, thisProcess(own), log)
	if err != nil {
		return usage(err)
	}

	logStart(log.WithField("cluster", cluster.Host), s)
	warnOfZeroRetention(log, s)
	boundGarbage(serviceGarbage)
	return serve(ctx, log, s.Listen, controller, func(ctx context.Context) error {
		facts, err := controller.Run(ctx)
		if err != nil || s.Writes() {
			return err
		}
		// A dry run ends as podsweep report would. In a pod both streams go to one log, which has to stay JSON if it is.
		switch last, listed := status.Of(ctx, facts, scope.Scope{Settings: s}); {
		case !listed:
		case s.LogFormat == "json":
			log.WithField("report", last.Summary(time.Now())).Info("Summed up the dry run")
		default:
			return show.Report(show.Output{Stdout: command.OutOrStdout(), Stderr: command.OutOrStdout()}, last.Summary(time.Now()))
		}
		return nil
	})
}

// thisProcess tells podsweep resume where to look for a rollout.
func thisProcess(namespace string) state.Process {
	self := state.Process{Revision: os.Getenv("PODSWEEP_REVISION"), Started: time.Now().UTC()}
	if pod, err := os.Hostname(); err == nil && os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		self.Pod = namespace + "/" + pod
	}
	return self
}

// logStart names the scope, and every setting that makes podsweep delete or fail a pod, or limits that.
func logStart(log *logrus.Entry, s settings.Settings) {
	log = log.WithFields(logrus.Fields{"namespaces": "(all)", "gcDeleteDelay": "(Argo's)", "version": version()})
	log.WithFields(s.LogFields(settings.ScopeGroup, settings.ModeGroup, settings.DeleteGroup, settings.CapGroup, settings.ArgoGroup)).Info("Starting podsweep")
}

func warnOfZeroRetention(log logrus.FieldLogger, s settings.Settings) {
	for key, period := range map[string]*time.Duration{"retainSucceeded": s.RetainSucceeded, "retainFailed": s.RetainFailed} {
		if period != nil && *period == 0 && s.GC.On() {
			log.WithField("setting", key).Warn("A retention period of 0s deletes pods as soon as their workflow ends; off keeps them")
		}
	}
}
