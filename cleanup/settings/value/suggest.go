package value

import (
	"strings"

	"github.com/spf13/cobra"
)

// DidYouMean offers the known words that are near the typed one, each behind the prefix. It is empty if none is.
func DidYouMean(typed, prefix string, known []string) string {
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
