package show

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

func TestATreeKeepsItsShapeWhateverTheClusterSays(t *testing.T) {
	const hostile = "a\n\x1b[2Jb"
	cause, root := why.Link{Says: "step " + hostile + " waits"}, why.Link{Says: "pod p fails", Detail: hostile, Remedy: "Try " + hostile + ":", Command: "kubectl get pods"}
	var out strings.Builder
	printer := &Status{Output: Output{Stdout: &out, Stderr: &strings.Builder{}}, Named: true}
	require.NoError(t, printer.All(status.Status{Workflows: []why.Verdict{{
		Name: "w", State: why.Waiting, Cause: &cause, Root: &root,
		Chain: []why.Branch{{Link: cause}, {Depth: 1, Link: why.Link{Says: "another", Detail: "words"}}, {Depth: 1, Link: root}},
	}}}))
	assert.Equal(t, `Workflow w is waiting: step a\n\x1b[2Jb waits, and at the root pod p fails.

wf/w
└─ step a\n\x1b[2Jb waits
   ├─ another
   │    words
   └─ pod p fails
        a\n\x1b[2Jb

Try a\n\x1b[2Jb:
  kubectl get pods
`, out.String())
}
