package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/test/manual"
)

func TestReferenceOfFlagsIsCurrent(t *testing.T) {
	kubectl := &cobra.Command{}
	new(kubectlOptions).bind(kubectl)
	run := newRunCommand().Flags()
	var first, rest string
	for _, command := range newRootCommand().Commands() {
		for _, command := range append([]*cobra.Command{command}, command.Commands()...) {
			if section := flagSection(command, run, kubectl.Flags()); command.Name() == "run" {
				first = section
			} else {
				rest += section
			}
		}
	}
	manual.Check(t, "../../docs/reference/flags.md", first+rest)
}

// flagSection describes each flag once: those that a command shares with run are only named, and kubectl's are left out.
func flagSection(command *cobra.Command, run, kubectl *pflag.FlagSet) string {
	flags, isRun := command.Flags(), command.Name() == "run"
	if !flags.HasFlags() {
		return ""
	}
	columns := []string{"Flag", "Default", "Meaning"}
	if isRun {
		columns = append(columns, "Config key")
	}
	var rows string
	var shared []string
	flags.VisitAll(func(flag *pflag.Flag) {
		in := func(other *pflag.FlagSet) bool {
			same := other.Lookup(flag.Name)
			return same != nil && same.Usage == flag.Usage && same.DefValue == flag.DefValue
		}
		switch {
		case flags.Lookup("as") != nil && in(kubectl):
		case !isRun && in(run):
			shared = append(shared, "--"+flag.Name)
		default:
			kind, usage := pflag.UnquoteUsage(flag)
			names := []string{strings.TrimSpace("--" + flag.Name + " " + kind)}
			if flag.Shorthand != "" {
				names = append(names, "-"+flag.Shorthand)
			}
			preset := manual.Code(strings.Trim(flag.DefValue, "[]"))
			if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil {
				preset = "Required"
			}
			cells := []string{manual.Code(names...), preset, manual.Capital(usage), manual.Code(settings.Key(flag.Name))}
			rows += manual.Row(cells[:len(columns)]...)
		}
	})
	section := fmt.Sprintf("\n## %s\n", command.CommandPath())
	if rows != "" {
		section += manual.Table(columns...) + rows
	}
	if len(shared) > 0 {
		section += fmt.Sprintf("\nAs for [`run`](#podsweep-run): %s.\n", manual.Code(shared...))
	}
	return section
}

func TestTheChartTakesEveryConfigKey(t *testing.T) {
	data, err := os.ReadFile("../../charts/podsweep/values.schema.json")
	require.NoError(t, err)
	type schema struct{ Properties map[string]schema }
	var root schema
	require.NoError(t, json.Unmarshal(data, &root))

	// The chart sets the rest itself.
	taken := append(slices.Collect(maps.Keys(root.Properties["config"].Properties)), "kubeconfig", "context", "listen", "leaderElect", "leaderElectName", "leaderElectNamespace")
	keys := []string{"recipes"}
	newRunCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		if key := settings.Key(flag.Name); key != "" {
			keys = append(keys, key)
		}
	})
	assert.ElementsMatch(t, keys, taken)
}
