package show

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

func TestATableGivesUpItsSpareColumnsToFitATerminal(t *testing.T) {
	for screen, want := range map[terminal]string{
		{}:                         "NAME   STATE   WHEN   MESSAGE\nstep   Stuck   now    no such image\n",
		{width: 30}:                "NAME   STATE   WHEN   MESSAGE\nstep   Stuck   now    no su...\n",
		{width: 20}:                "NAME   STATE   WHEN\nstep   Stuck   now\n",
		{width: 5}:                 "NAME   STATE\nstep   Stuck\n",
		{width: 20, colours: true}: "NAME   STATE   WHEN\nstep   \x1b[31mStuck\x1b[0m   now\n",
	} {
		var out strings.Builder
		columns := []column{{title: "NAME"}, {title: "STATE", colours: stateColours}, {title: "WHEN", spare: 1}, {title: "MESSAGE", spare: 2, clipped: true}}
		require.NoError(t, (&table{out: &out, terminal: screen, columns: columns}).print([][]string{{"step", "Stuck", "now", "no such image"}}))
		assert.Equal(t, want, out.String(), screen)
	}
}

func TestAReportFitsOneScreenHoweverLargeTheMess(t *testing.T) {
	var s status.Status
	for i := range 800 {
		s.Pods = append(s.Pods, status.Pod{
			Namespace: fmt.Sprint("a-long-team-name-", i%40), Workflow: fmt.Sprint("nightly-training-", i), HoldsUp: true,
			State: status.Stuck, Reason: policy.CannotStart, Cause: fmt.Sprint("CreateContainerError", i%30), Action: policy.Term,
			LeftoverSince: time.Now().Add(-100 * time.Hour), Reserves: &argo.Resources{CPU: 64, MemoryBytes: 1 << 40, GPU: 8},
		})
		pod := &s.Pods[i]
		root := &why.Link{Subject: why.Subject{Kind: why.KindSidecar, Name: pod.Workflow}, State: why.Stuck, Reason: policy.Reason(pod.Cause)}
		s.Workflows = append(s.Workflows, why.Verdict{Namespace: pod.Namespace, Name: pod.Workflow, State: why.Stuck, Root: root, Cron: "nightly"})
	}
	var out strings.Builder
	require.NoError(t, reportPrinter{out: &out, terminal: terminal{width: 80}}.print(s.Summary(time.Now())))
	assert.Less(t, strings.Count(out.String(), "\n"), 24, out.String())
	for line := range strings.SplitSeq(out.String(), "\n") {
		assert.LessOrEqual(t, utf8.RuneCountInString(line), 80, line)
	}
	assert.Contains(t, out.String(), "800 stuck")
	assert.Contains(t, out.String(), "████████")
}

func TestOnlyATerminalGetsColourAndNotUnderNoColor(t *testing.T) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer screen.Close()
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	require.NoError(t, err)
	defer file.Close()

	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	assert.True(t, terminalOf(screen).colours)
	assert.False(t, terminalOf(file).colours)
	t.Setenv("NO_COLOR", "1")
	assert.False(t, terminalOf(screen).colours)
}
