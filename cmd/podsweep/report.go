package main

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup"
)

func newReportCommand() *cobra.Command {
	var o inquiryOptions
	command := &cobra.Command{
		Use:   "report",
		Short: "Show which workflows wait for cleanup, what that costs, and what podsweep would do",
		Long: `Show on one screen the workflows that wait for cleanup, what their leftover containers
reserve, the finished pods that are overdue, and what podsweep would do now.

It needs only read rights, and no podsweep in the cluster.`,
		Example: `  # Do I need podsweep?
  podsweep report -A

  # The GPU-hours that leftovers have reserved so far
  podsweep report -A -o jsonpath={.total.reservedHours.gpu}`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var summary cleanup.Summary
			err := o.inquire(command, nil, func(_ cleanup.Config, status cleanup.Status) bool {
				summary = status.Summary(time.Now())
				return false
			})
			if err != nil {
				return err
			}
			return printSummary(command.OutOrStdout(), command.ErrOrStderr(), &o.kubectl, summary)
		},
	}
	o.bindScope(command)
	o.bindSettings(command.Flags())
	o.kubectl.bind(command)
	return command
}

func printSummary(stdout, stderr io.Writer, o *kubectlOptions, summary cleanup.Summary) error {
	if t, columns := o.columnTable(stdout); t != nil {
		return printColumns(t, columns, summary.Namespaces)
	}
	if o.output.structured() {
		return encode(stdout, o.output, summary)
	}
	defer (&statusPrinter{stderr: stderr}).printNotes(summary.Notes)
	return reportPrinter{out: stdout, terminal: terminalOf(stdout), whole: o.output == wide, headless: o.noHeaders}.print(summary)
}
