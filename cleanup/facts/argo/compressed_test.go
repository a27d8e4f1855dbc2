package argo

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNodesAsArgoCompressesThemAreRead(t *testing.T) {
	for _, format := range []string{"zstd", "brotli"} {
		data, err := os.ReadFile("testdata/v4.1/nodes-" + format + ".json")
		require.NoError(t, err)
		w, err := readWhole(data)
		require.NoError(t, err)
		assert.True(t, w.Completed(), format)
		assert.False(t, w.Offloaded, format)
		assert.NotEmpty(t, w.Nodes, format)
		for id, node := range w.Nodes {
			assert.Equal(t, Node{Ended: true, Succeeded: true, Saved: true}, node, id)
		}
	}
}
