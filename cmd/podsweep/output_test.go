package main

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

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

func TestNoFormatPrintsAControlCharacter(t *testing.T) {
	for _, hostile := range []string{"a\x1b[2Jb\r\nc", "a\u009bb\x7f", "a\u202eb\U000e0001"} {
		status := cleanup.Status{Pods: []cleanup.PodStatus{{Name: "pod", State: cleanup.Stuck, Cause: hostile, Detail: hostile, Warnings: []string{hostile}}}, Notes: []string{hostile}}
		for _, output := range []format{"", wide, asJSON, asYAML, asName, "jsonpath={..detail}{..warnings}", "custom-columns=A:.detail,B:.warnings"} {
			var out strings.Builder
			printer := statusPrinter{kubectlOptions: &kubectlOptions{output: output}, stdout: &out, stderr: &out}
			require.NoError(t, printer.all(status))

			var document list[cleanup.PodStatus]
			switch output {
			case asJSON:
				require.NoError(t, json.Unmarshal([]byte(out.String()), &document))
				assert.Equal(t, hostile, document.Items[0].Detail)
			case asYAML:
				require.NoError(t, yaml.Unmarshal([]byte(out.String()), &document))
				assert.Len(t, document.Items, 1)
			case wide, asName:
			}
			require.NoError(t, printer.changes(status))
			if output != asName {
				require.NoError(t, printSummary(&out, &out, printer.kubectlOptions, status.Summary(time.Now())))
			}
			assert.False(t, strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }), "%q", out.String())
		}
	}
}

func TestAWatchKeepsItsColumnsFromOneRowToTheNext(t *testing.T) {
	var out strings.Builder
	printer := statusPrinter{kubectlOptions: &kubectlOptions{}, stdout: &out, stderr: &out}
	pods := []cleanup.PodStatus{{UID: "1", Name: "a-long-name", State: cleanup.Idle}, {UID: "2", Name: "a\tb", State: cleanup.Due}}
	for i := range len(pods) + 1 {
		require.NoError(t, printer.changes(cleanup.Status{Pods: pods[:i]}))
	}
	assert.Equal(t, `NAME                   STATE      NEXT          WHEN        CONTAINERS   REASON                MESSAGE
a-long-name            Idle       -             -           -            -                     -
a\tb                   Due        -             -           -            -                     -
`, out.String())
}

func TestProgressKeepsACountOnlyOnATerminal(t *testing.T) {
	show := func(width func() int) (shown string) {
		synctest.Test(t, func(*testing.T) {
			var out strings.Builder
			p := &progress{kubectlOptions: &kubectlOptions{}, verb: "Deleting", stdout: &out, stderr: &out, width: width}
			p.Begin(2)
			time.Sleep(1500 * time.Millisecond)
			p.finish("pod/a", "gone", true)
			p.finish("pod/b", "left", false)
			time.Sleep(time.Minute)
			shown = out.String()
		})
		return shown
	}
	assert.Equal(t, "pod/a gone\npod/b left\n", show(nil))
	assert.Equal(t, []string{
		"Deleting: 0 of 2 pods done, 0s", "Deleting: 0 of 2 pods done, 1s", "pod/a gone\nDeleting: 1 of 2 pods done, 2s", "pod/b left\n",
	}, strings.Split(show(func() int { return 80 }), eraseLine))
	assert.True(t, strings.HasPrefix(show(func() int { return 9 }), "Deleting"+eraseLine))
}

func TestAWatchPrintsNoRowAgainForAnotherWordingOfItsCause(t *testing.T) {
	var out strings.Builder
	printer := statusPrinter{kubectlOptions: &kubectlOptions{noHeaders: true}, stdout: &out, stderr: &out}
	for _, detail := range []string{"ErrImagePull: refused", "ImagePullBackOff: backing off"} {
		require.NoError(t, printer.changes(cleanup.Status{Pods: []cleanup.PodStatus{{Name: "pod", Cause: "ErrImagePull", Detail: detail, At: time.Now()}}}))
	}
	assert.Equal(t, 1, strings.Count(out.String(), "\n"), out.String())
}

func TestAPathPrintsAWholeNumberWhole(t *testing.T) {
	var out strings.Builder
	summary := cleanup.Summary{Total: cleanup.Figures{Reserved: argo.Resources{CPU: 0.5, MemoryBytes: 1 << 30}}}
	require.NoError(t, encode(&out, "jsonpath={.total.reserved.cpu} {.total.reserved.memoryBytes}", summary))
	assert.Equal(t, "0.5 1073741824", out.String())
}
