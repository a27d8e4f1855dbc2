package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/command/deletion"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/settings/value"
	"github.com/podsweep/podsweep/cleanup/text"
	"github.com/podsweep/podsweep/cmd/podsweep/show"
)

// ownGrace is kubectl's value of --grace-period for "as the pod says".
const ownGrace = -1

type deleteOptions struct {
	kubectl kubectlOptions
	request deletion.Request
	// settings are here for the defaults and flags of exec and pace.
	settings       *settings.Input
	grace          int
	ignoreNotFound bool
}

func newDeleteCommand() *cobra.Command {
	o := deleteOptions{settings: settings.NewInput(), grace: ownGrace, request: deletion.Request{DryRun: deletion.NoDryRun}}
	command := &cobra.Command{
		Use:   "delete (POD... | wf/NAME | -l SELECTOR)",
		Short: "Delete pods of any kind, and wait until they are gone",
		Long: `Delete pods of any kind in parallel, and wait until each is gone. A replacement of the
same name is neither waited for nor deleted. There is no prompt.`,
		Example: `  # Restart a StatefulSet's pods, and return when the old ones are gone
  podsweep delete -l app=web

  # Delete the pods of a workflow, and keep the workflow
  podsweep delete --workflow report-x7k2p

  # Shorten the grace period of a pod that is already Terminating
  podsweep delete pod/web-0 --grace-period=5

  # End a pod's processes as far as possible, then remove it
  podsweep delete pod/web-0 --force`,
		ValidArgsFunction: o.kubectl.completePods(""),
		RunE:              o.run,
	}
	flags, request := command.Flags(), &o.request
	flags.VarP(value.Selector(&request.Selector), "selector", "l", "delete the pods whose labels match")
	flags.Var(value.Workflow(&request.Workflow), "workflow", "delete the pods of this workflow, and not the workflow itself")
	o.kubectl.bindAllNamespaces(command)
	flags.Var(value.Parsed("seconds", &o.grace, parseGrace), "grace-period", "time that the processes get after TERM; negative for each pod's own, and 0 means 1 without --force")
	flags.BoolVar(&request.Force, "force", false, "end the processes as far as possible, then remove the object whatever still runs")
	flags.Var(value.Parsed("duration", &request.Timeout, text.ParseDuration), "timeout", "how long to wait; with 0s, until a minute past each pod's deadline")
	flags.BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "treat a pod that does not exist as deleted")
	flags.Var(value.OneOf(&request.DryRun, deletion.NoDryRun, deletion.ClientDryRun, deletion.ServerDryRun), "dry-run", "only say what would be deleted; server also asks authorization and admission")
	flags.Lookup("dry-run").NoOptDefVal = string(deletion.ServerDryRun)
	flags.BoolVar(&request.Unrecorded, show.EvenIfUnrecorded, false, "delete a workflow pod whose result is not recorded: its step fails or runs again")
	flags.BoolVar(&request.Kept, show.EvenIfKept, false, "delete a pod although podsweep/keep is set on it, its workflow or its namespace, or those cannot be read")
	o.settings.Bind(flags, settings.ExecGroup, settings.PaceGroup)
	o.kubectl.bind(command, show.AsName)
	return command
}

func parseGrace(raw string) (int, error) {
	seconds, err := strconv.ParseInt(raw, 10, 32)
	if err != nil {
		return 0, errors.New("want a whole number of seconds, such as 30")
	}
	return int(seconds), nil
}

func (o *deleteOptions) complete(args []string) (err error) {
	request := &o.request
	if request.Names, err = o.kubectl.podsOrWorkflow(args, request.Selector, &request.Workflow); err != nil {
		return err
	}
	switch {
	case len(request.Names) == 0 && request.Selector+request.Workflow == "":
		return usage(errors.New("give the pods to delete, --workflow, or a --selector that is not empty"))
	case request.Workflow != "" && (len(request.Names) > 0 || o.kubectl.out.AllNamespaces):
		return usage(errors.New("--workflow takes neither the names of pods nor --all-namespaces"))
	case request.Force && o.grace > 0:
		return usage(errors.New("--force leaves no grace period: drop either it or --grace-period"))
	}
	if o.grace >= 0 {
		grace := time.Duration(o.grace) * time.Second
		request.Grace = &grace
	}
	request.Exec, request.Workers, request.QPS, request.Burst = o.settings.Exec, o.settings.Workers, o.settings.QPS, o.settings.Burst
	request.Namespace, err = o.kubectl.namespace()
	return err
}

func (o *deleteOptions) run(command *cobra.Command, args []string) error {
	if err := o.complete(args); err != nil {
		return err
	}
	cluster, err := o.kubectl.restConfig()
	if err != nil {
		return err
	}
	// client-go logs through this.
	newLogger(command, o.kubectl.logging.Settings)
	out := o.kubectl.output(command)
	results, err := deletion.Run(command.Context(), cluster, o.request, show.DeleteProgress(out, o.succeeded))
	if err != nil && (!o.ignoreNotFound || !errors.Is(err, deletion.ErrNotFound)) {
		return err
	}
	if err := show.List(out, results); err != nil {
		return err
	}
	if len(results) == 0 && !out.Format.Structured() {
		show.Say(out.Stderr, "No pods match %s.", cmp.Or(o.request.Selector, "workflow "+o.request.Workflow))
	}

	failed, code := 0, exitRefused
	for _, result := range results {
		if o.succeeded(result) {
			continue
		}
		if failed++; result.Outcome != deletion.Refused {
			code = exitFailure
		}
	}
	if failed > 0 {
		return exitError{code: code, err: fmt.Errorf("%d of %s not deleted", failed, show.Count(len(results), "pod"))}
	}
	return nil
}

func (o *deleteOptions) succeeded(result deletion.Result) bool {
	return result.Outcome == deletion.Deleted || result.Outcome == deletion.WouldDelete || (result.Outcome == deletion.NotFound && o.ignoreNotFound)
}
