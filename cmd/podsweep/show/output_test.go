package show

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

func TestNoFormatPrintsAControlCharacter(t *testing.T) {
	for _, hostile := range []string{"a\x1b[2Jb\r\nc", "a\u009bb\x7f", "a\u202eb\U000e0001"} {
		s := status.Status{Pods: []status.Pod{{Name: "pod", State: status.Stuck, Cause: hostile, Detail: hostile, Warnings: []string{hostile}}}, Notes: []string{hostile}}
		for _, output := range []Format{"", wide, asJSON, asYAML, AsName, "jsonpath={..detail}{..warnings}", "custom-columns=A:.detail,B:.warnings"} {
			var out strings.Builder
			printer := Status{Output: Output{Stdout: &out, Stderr: &out, Format: output}}
			require.NoError(t, printer.All(s))

			var document list[status.Pod]
			switch output {
			case asJSON:
				require.NoError(t, json.Unmarshal([]byte(out.String()), &document))
				assert.Equal(t, hostile, document.Items[0].Detail)
			case asYAML:
				require.NoError(t, yaml.Unmarshal([]byte(out.String()), &document))
				assert.Len(t, document.Items, 1)
			case wide, AsName:
			}
			require.NoError(t, printer.Changes(s))
			if output != AsName {
				require.NoError(t, Report(printer.Output, s.Summary(time.Now())))
			}
			assert.False(t, strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }), "%q", out.String())
		}
	}
}

func TestAWatchKeepsItsColumnsFromOneRowToTheNext(t *testing.T) {
	var out strings.Builder
	printer := Status{Output: Output{Stdout: &out, Stderr: &out}}
	pods := []status.Pod{{UID: "1", Name: "a-long-name", State: status.Idle}, {UID: "2", Name: "a\tb", State: status.Due}}
	for i := range len(pods) + 1 {
		require.NoError(t, printer.Changes(status.Status{Pods: pods[:i]}))
	}
	assert.Equal(t, `NAME                   STATE      NEXT          WHEN        CONTAINERS   REASON                MESSAGE
a-long-name            Idle       -             -           -            -                     -
a\tb                   Due        -             -           -            -                     -
`, out.String())
}

func TestProgressKeepsACountOnlyOnATerminal(t *testing.T) {
	printed := func(width func() int) (shown string) {
		synctest.Test(t, func(*testing.T) {
			var out strings.Builder
			p := &progress{verb: "Deleting", Output: Output{Stdout: &out, Stderr: &out}, width: width}
			p.Begin(2)
			time.Sleep(1500 * time.Millisecond)
			p.finish("pod/a", "gone", true)
			p.finish("pod/b", "left", false)
			time.Sleep(time.Minute)
			shown = out.String()
		})
		return shown
	}
	assert.Equal(t, "pod/a gone\npod/b left\n", printed(nil))
	assert.Equal(t, []string{
		"Deleting: 0 of 2 pods done, 0s", "Deleting: 0 of 2 pods done, 1s", "pod/a gone\nDeleting: 1 of 2 pods done, 2s", "pod/b left\n",
	}, strings.Split(printed(func() int { return 80 }), eraseLine))
	assert.True(t, strings.HasPrefix(printed(func() int { return 9 }), "Deleting"+eraseLine))
}

func TestAWatchPrintsNoRowAgainForAnotherWordingOfItsCause(t *testing.T) {
	var out strings.Builder
	printer := Status{Output: Output{Stdout: &out, Stderr: &out, NoHeaders: true}}
	for _, detail := range []string{"ErrImagePull: refused", "ImagePullBackOff: backing off"} {
		require.NoError(t, printer.Changes(status.Status{Pods: []status.Pod{{Name: "pod", Cause: "ErrImagePull", Detail: detail, At: time.Now()}}}))
	}
	assert.Equal(t, 1, strings.Count(out.String(), "\n"), out.String())
}

func TestAPathPrintsAWholeNumberWhole(t *testing.T) {
	var out strings.Builder
	summary := status.Summary{Total: status.Figures{Reserved: argo.Resources{CPU: 0.5, MemoryBytes: 1 << 30}}}
	require.NoError(t, encode(&out, "jsonpath={.total.reserved.cpu} {.total.reserved.memoryBytes}", summary))
	assert.Equal(t, "0.5 1073741824", out.String())
}

// The fields of the items are in test/compat, with their types.
func TestReleasedFieldsOfAList(t *testing.T) {
	var out strings.Builder
	require.NoError(t, List(Output{Stdout: &out, Format: asJSON}, []string{"item"}, "note"))
	assert.JSONEq(t, `{"items": ["item"], "notes": ["note"]}`, out.String())
}
