package stall

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/executor"
)

var errTimedOut = &executor.Error{Class: executor.Retryable, Stage: executor.StageUpgrade, TimedOut: true}

func TestOnlyATimeoutMarksAPathAndOnlyTheRuntimeClearsIt(t *testing.T) {
	for name, c := range map[string]struct {
		err           error
		marks, clears bool
	}{
		"a timeout":            {err: errTimedOut, marks: true},
		"a success":            {clears: true},
		"an exit code":         {err: &executor.Error{Class: executor.OutcomeUnknown, Stage: executor.StageCommand, ExitCode: 137}, clears: true},
		"no shell":             {err: &executor.Error{Class: executor.Permanent, Stage: executor.StageCommand}, clears: true},
		"a refusal":            {err: &executor.Error{Class: executor.Permanent, Stage: executor.StageUpgrade}},
		"a lost connection":    {err: &executor.Error{Class: executor.OutcomeUnknown, Stage: executor.StageCommand}},
		"podsweep's own limit": {err: &executor.Error{Class: executor.Retryable, Stage: executor.StageThrottle, TimedOut: true}},
		"a shutdown":           {err: context.Canceled},
	} {
		var healthy, stalled Paths
		healthy.Note("a", c.err)
		assert.Equal(t, c.marks, healthy.Brief("a"), name)
		assert.False(t, healthy.Brief("b"), name)

		stalled.Note("a", errTimedOut)
		stalled.Note("a", c.err)
		assert.Equal(t, c.clears, !stalled.Brief("a"), name)
	}
}

func TestThreeNodesInARowMarkAllUntilAnyAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var paths Paths
		note := func(node string, err error) {
			time.Sleep(time.Second)
			paths.Note(node, err)
		}
		note("a", errTimedOut)
		note("healthy", nil)
		note("b", errTimedOut)
		note("c", errTimedOut)
		note("c", errTimedOut)
		assert.Equal(t, []string{"a", "b", "c"}, paths.Stalled())

		note("a", errTimedOut)
		assert.Equal(t, []string{everywhere, "a", "b", "c"}, paths.Stalled())
		assert.True(t, paths.Brief("new"))

		note("b", nil)
		assert.Equal(t, []string{"a", "c"}, paths.Stalled())
		assert.False(t, paths.Brief("new"))
	})
}

func TestOneExecAMinuteProbesAStalledPathUntilItIsForgotten(t *testing.T) {
	for _, nodes := range [][]string{{"a"}, {"a", "b", "c"}} {
		synctest.Test(t, func(t *testing.T) {
			var paths Paths
			probes := 0
			for i := range 301 {
				node := nodes[i%len(nodes)]
				if !paths.Brief(node) && i >= len(nodes) {
					probes++
				}
				paths.Note(node, errTimedOut)
				time.Sleep(time.Second)
			}
			assert.InDelta(t, 5, probes, 1)

			time.Sleep(forgetAfter)
			assert.Empty(t, paths.Stalled())
		})
	}
}

func TestBriefTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{time.Second / 2: time.Second / 2, 5 * time.Second: time.Second, time.Minute: 6 * time.Second} {
		assert.Equal(t, want, BriefTimeout(timeout))
	}
}
