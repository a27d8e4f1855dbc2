package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/command/pause"
	"github.com/podsweep/podsweep/cmd/podsweep/show"
)

func newResumeCommand() *cobra.Command {
	var o pauseOptions
	var r pause.Resumption
	command := &cobra.Command{
		Use:   "resume",
		Short: "End a pause, and let deletes go on after they have reached the cap",
		Long: `End a pause of podsweep run, wait until it has confirmed that, and show what it does at once.
If deletes have reached --max-deletes, they go on too, with a new count.

The resume holds for the settings that it shows: a controller with others stays paused.
It is refused while a rollout is replacing podsweep's pod.

Deletes that a team has asked for have a cap for each namespace, which -n lifts. That ends
no pause, unless podsweep itself runs in that namespace and --cap is not given.`,
		Example: `  # What would be done at once?
  podsweep resume --dry-run

  # Let the deletes go on that the team in namespace ml has asked for
  podsweep resume --cap -n ml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if o.kubectl.out.Format == show.AsName && !r.DryRun {
				return usage(errors.New("-o name lists the pods of a preview: add --dry-run"))
			}
			to, err := o.connect(command)
			if err != nil {
				return err
			}
			r.Request = o.request
			answer, err := pause.Resume(command.Context(), to.rest, to.client, to.log, r)
			if errors.Is(err, pause.ErrRefused) {
				return exitError{code: exitRefused, err: err}
			} else if err != nil {
				return err
			}
			return show.Resume(o.kubectl.output(command), answer, r.DryRun)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&r.DryRun, "dry-run", false, "only show what would be done at once, by namespace and reason")
	flags.StringVar(&r.Settings, "settings", "", "resume only if podsweep still has the settings with this `id`, which --dry-run prints")
	flags.BoolVar(&r.Force, "force", false, "go ahead during a rollout, or with no controller alive")
	flags.BoolVarP(&r.AllNamespaces, "all-namespaces", "A", false, "also lift the cap of every namespace")
	flags.BoolVar(&r.Cap, "cap", false, "only lift the cap, and end no pause")
	o.bind(command, "resume", show.AsName)
	command.MarkFlagsMutuallyExclusive("cap", "gc")
	command.MarkFlagsMutuallyExclusive("cap", "stop")
	return command
}
