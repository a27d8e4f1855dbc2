// Command podsweep stops the containers that Argo Workflows steps leave running,
// and removes finished pods.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/text"
	// Like kubectl, accept kubeconfigs that name an auth provider.
	_ "k8s.io/client-go/plugin/pkg/client/auth"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// exitRefused means that a guard held, and that a flag overrides it.
	exitRefused = 3
)

// exitError gives an error an exit code other than exitFailure.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return e.err.Error() }
func (e exitError) Unwrap() error { return e.err }

// usage marks a fault in the command line or the config file.
func usage(err error) error { return exitError{code: exitUsage, err: err} }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// A second signal then ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(asKubectlPlugin(root, os.Args[0], args))
	root.SetOut(stdout)
	root.SetErr(stderr)
	// Whatever fails before a command has begun is a fault in the command line.
	begun := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
		begun = err == nil
		return err
	}

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !begun {
		err = usage(fmt.Errorf("%w (see '%s --help')", withSuggestion(command, err), command.CommandPath()))
	}
	fmt.Fprintln(stderr, "podsweep:", text.Printable(err.Error()))
	exit := exitError{code: exitFailure}
	errors.As(err, &exit)
	return exit.code
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "podsweep",
		Short:   "Stop leftover containers and remove finished pods for Argo Workflows",
		Version: version(),
		// Errors are printed on one line, which has no room for cobra's list.
		DisableSuggestions: true,
		SilenceUsage:       true,
		SilenceErrors:      true,
	}
	root.SetVersionTemplate(versionLine())
	root.AddCommand(newRunCommand(), newNodeCommand(), newPluginCommand(), newWebhookCommand())
	root.AddCommand(newReportCommand(), newStatusCommand(), newStopCommand(), newDeleteCommand(), newDoctorCommand())
	root.AddCommand(newPauseCommand(), newResumeCommand(), newUnclaimCommand(), newVersionCommand())
	return root
}
