package nodes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFrontierStaysSmallHoweverManyNodesWait(t *testing.T) {
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&text, `"lock%d": {"phase": "Pending", "synchronizationStatus": {"waiting": "a"}, "startedAt": "%d-01-01T00:00:00Z"},`, i, 3000-i)
		fmt.Fprintf(&text, `"pod%d": {"type": "Pod", "phase": "Pending", "message": "pod %[1]d is forbidden%s"},`, i, strings.Repeat("!", 1000))
	}
	f := Text{Plain: `{` + text.String() + `"done": {"type": "Suspend", "phase": "Succeeded", "message": "Running"}}`}.Frontier(nil)
	require.NoError(t, f.Fault)
	require.Len(t, f.Waits, 1+maxWaitsOfAKind)
	assert.Equal(t, []int{1000, 2001}, []int{f.Waits[0].Count, f.Waits[0].Since.Year()})
	assert.Len(t, f.Waits[1].Message, maxWordBytes)
}

func TestAFrontierThatCannotBeReadHasOnlyItsFault(t *testing.T) {
	f := Text{Plain: `{"a": {"type": "Suspend", "phase": "Running"}, "b": {"phase": "Running", "name": 7}}`}.Frontier(nil)
	require.ErrorContains(t, f.Fault, "status.nodes")
	assert.Empty(t, f.Waits)
}

func TestOnlyArtifactsThatGCWouldDeleteAreLeftBehind(t *testing.T) {
	text := Text{Plain: `{
		"pod": {"type": "Pod", "outputs": {"artifacts": [
			{"s3": {"key": "due"}}, {"s3": {"key": "gone"}, "deleted": true}, {"s3": {"key": "kept"}, "artifactGC": {"strategy": "Never"}}, {"name": "never made"}
		]}},
		"steps": {"type": "Steps", "outputs": {"artifacts": [{"s3": {"key": "due"}}]}}
	}`}
	assert.Equal(t, &Frontier{Artifacts: 1, Artifact: "due"}, text.Artifacts("OnWorkflowDeletion"))
	assert.Equal(t, &Frontier{}, text.Artifacts(""))
}
