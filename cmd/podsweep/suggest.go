package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/podsweep/podsweep/cleanup/settings/value"
)

// withSuggestion adds to cobra's error about a command, or pflag's about a flag. Neither has a type.
func withSuggestion(command *cobra.Command, err error) error {
	var typed, offer string
	var known []string
	if flag, found := strings.CutPrefix(err.Error(), "unknown flag: --"); found {
		command.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
		offer = value.DidYouMean(flag, "--", known)
	} else if _, scanErr := fmt.Sscanf(err.Error(), "unknown command %q", &typed); scanErr == nil {
		for _, sub := range command.Commands() {
			known = append(known, sub.Name())
		}
		offer = value.DidYouMean(typed, "", known)
	}
	if offer == "" {
		return err
	}
	return fmt.Errorf("%w: %s", err, offer)
}
