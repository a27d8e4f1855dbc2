package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPluginStartsOnlyOnLoopbackAndWithAToken(t *testing.T) {
	blank := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(blank, []byte("\n"), 0o600))
	for _, c := range []struct {
		listen, tokenFile string
		code              int
		cause             string
	}{
		{":4355", blank, exitUsage, "loopback"},
		{"0.0.0.0:4355", blank, exitUsage, "loopback"},
		{"localhost:4355", blank, exitUsage, "loopback"},
		{"127.0.0.1:0", blank, exitFailure, "is empty"},
		{"[::1]:0", blank + ".absent", exitFailure, "--token-file"},
	} {
		var stderr strings.Builder
		assert.Equal(t, c.code, execute(t.Context(), []string{"plugin", "--listen", c.listen, "--token-file", c.tokenFile}, io.Discard, &stderr), c.listen)
		assert.Contains(t, stderr.String(), c.cause, c.listen)
	}
}
