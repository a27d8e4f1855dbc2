package argo

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNodesAsArgoCompressesThemAreRead(t *testing.T) {
	for _, format := range []string{"zstd", "brotli"} {
		data, err := os.ReadFile("testdata/v4.1/nodes-" + format + ".json")
		require.NoError(t, err)
		w, err := ReadWorkflow(data)
		require.NoError(t, err)
		assert.True(t, w.Completed(), format)
		assert.False(t, w.Offloaded, format)
		assert.NotEmpty(t, w.Nodes, format)
		for id, node := range w.Nodes {
			assert.Equal(t, Node{Ended: true, Succeeded: true, Saved: true}, node, id)
		}
	}
}

func TestEachFormatIsReadUpToTheLimitAndOnlyWhole(t *testing.T) {
	const nodes = `{"a":{"type":"Pod","phase":"Failed"}}`
	for format, compressor := range map[string]func(io.Writer) (io.WriteCloser, error){
		"gzip": func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, gzip.BestSpeed) },
		"zstd": func(w io.Writer) (io.WriteCloser, error) {
			return zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
		},
		"brotli": func(w io.Writer) (io.WriteCloser, error) { return brotli.NewWriterLevel(w, brotli.BestSpeed), nil },
	} {
		t.Run(format, func(t *testing.T) {
			read := func(size, lost int) (map[string]nodeDocument, error) {
				var packed bytes.Buffer
				w, err := compressor(&packed)
				require.NoError(t, err)
				_, err = io.WriteString(w, strings.Repeat(" ", size-len(nodes))+nodes)
				require.NoError(t, err)
				require.NoError(t, w.Close())
				return decompressNodes(base64.StdEncoding.EncodeToString(packed.Bytes()[:packed.Len()-lost]))
			}
			full, err := read(64<<20, 0)
			require.NoError(t, err)
			assert.Contains(t, full, "a")
			_, err = read(64<<20+1, 0)
			require.ErrorContains(t, err, "larger than 64 MiB")
			_, err = read(100, 4)
			assert.Error(t, err, "its end is missing")
		})
	}
}
