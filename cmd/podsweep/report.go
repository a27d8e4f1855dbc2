package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cmd/podsweep/show"
)

func newReportCommand() *cobra.Command {
	var o inquiryOptions
	command := &cobra.Command{
		Use:   "report",
		Short: "Rank what holds up workflows, and show what leftovers cost and what podsweep would do",
		Long: `Show on one screen how many workflows are stuck, waiting and working, the root causes that
hold up most of them, what leftover containers reserve, and what podsweep would do now.
Below that, list the running pods and the volume claims that ended workflows still own.

It needs only read rights, and no podsweep in the cluster.`,
		Example: `  # Do I need podsweep?
  podsweep report -A

  # The GPU-hours that leftovers have reserved so far
  podsweep report -A -o jsonpath={.total.reservedHours.gpu}`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var summary status.Summary
			err := o.inquire(command, status.Inquiry{Holdings: true}, func(_ scope.Scope, s status.Status) bool {
				summary = s.Summary(time.Now())
				return false
			})
			if err != nil {
				return err
			}
			return show.Report(o.kubectl.output(command), summary)
		},
	}
	o.bindScope(command)
	o.bindSettings(command.Flags())
	o.kubectl.bind(command)
	return command
}
