package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// didYouMean offers the known words that are near the typed one, each behind the prefix. It is empty if none is.
func didYouMean(typed, prefix string, known []string) string {
	// Matching takes memory in proportion to the word's length.
	if typed == "" || len(typed) >= 64 {
		return ""
	}
	// cobra's matcher for mistyped commands serves for any word.
	matcher := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, name := range known {
		matcher.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	if near := matcher.SuggestionsFor(typed); len(near) > 0 {
		return "did you mean " + prefix + strings.Join(near, " or "+prefix) + "?"
	}
	return ""
}

// withSuggestion adds to cobra's error about a command, or pflag's about a flag. Neither has a type.
func withSuggestion(command *cobra.Command, err error) error {
	var typed, offer string
	var known []string
	if flag, found := strings.CutPrefix(err.Error(), "unknown flag: --"); found {
		command.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
		offer = didYouMean(flag, "--", known)
	} else if _, scanErr := fmt.Sscanf(err.Error(), "unknown command %q", &typed); scanErr == nil {
		for _, sub := range command.Commands() {
			known = append(known, sub.Name())
		}
		offer = didYouMean(typed, "", known)
	}
	if offer == "" {
		return err
	}
	return fmt.Errorf("%w: %s", err, offer)
}
