//go:build compat

package compat

import (
	"cmp"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	commandHelp = regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
	flagHelp    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)(?: (\S+))?  .*?(?:\(default (.*)\))?$`)
)

// commandLine lists the commands, and their flags with their short forms, choices and defaults.
func commandLine(t *testing.T) (lines []string) {
	dir := t.TempDir()
	run := func(name string, args ...string) string {
		out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	run("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir, module+"cmd/podsweep")
	for _, command := range commandHelp.FindAllStringSubmatch(run(dir+"/podsweep", "--help"), -1) {
		for _, match := range flagHelp.FindAllStringSubmatch(run(dir+"/podsweep", command[1], "--help"), -1) {
			flag, short, value, preset := "flag "+command[1]+" "+match[2], match[1], match[3], match[4]
			lines = append(lines, flag)
			if short != "" {
				lines = append(lines, flag+" or "+short)
			}
			lines = append(lines, flag+" defaults to "+cmp.Or(preset, "nothing"))
			if value == "" {
				lines = append(lines, flag+" takes no value")
			} else if kind, _, _ := strings.Cut(value, "["); strings.Contains(kind, "|") {
				for choice := range strings.SplitSeq(kind, "|") {
					lines = append(lines, flag+" takes "+choice)
				}
			}
		}
	}
	return lines
}
