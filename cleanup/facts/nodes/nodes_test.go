package nodes

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

const failed = `{"type":"Pod","phase":"Failed"}`

// object is a JSON object of count members, which all have one value.
func object(count int, value string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `,"%d":%s`, i, value)
	}
	return "{" + text.String()[1:] + "}"
}

func only(ids ...string) Filter { return Among(sets.New(ids...)) }

func TestOnlyTheWantedNodesAreKept(t *testing.T) {
	text := Text{
		Plain: `{"ended":` + failed + `,"unsaved":` + failed + `,"running":{"type":"Pod","phase":"Running"},"member":{"type":"Container"},
			"evicted":{"type":"Pod","phase":"Pending","restartingPodUID":"uid"}}`,
		Completion: `{"ended":true,"unsaved":false}`,
	}
	assert.Equal(t, Table{
		Ended:  map[string]Node{"ended": {Ended: true, Saved: true}, "unsaved": {Ended: true}},
		AtWork: sets.New("running", "member"), Restarting: []types.UID{"uid"},
	}, text.Read(All))
	assert.Equal(t, Table{Ended: map[string]Node{"unsaved": {Ended: true}}}, text.Read(only("unsaved", "absent")))
}

func TestPlainNodesWinEvenIfNoneOfThemIsWanted(t *testing.T) {
	text := Text{Plain: `{"other":{}}`, Compressed: pack(t, "gzip", `{"a":`+failed+`}`, 0)}
	assert.Empty(t, text.Read(only("a")).Ended)
	text.Plain = "{}"
	assert.Contains(t, text.Read(only("a")).Ended, "a")
}

func pack(t *testing.T, format, nodes string, lost int) string {
	t.Helper()
	var packed bytes.Buffer
	var w io.WriteCloser
	var err error
	switch format {
	case "gzip":
		w, err = gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	case "zstd":
		w, err = zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest))
	case "brotli":
		w = brotli.NewWriterLevel(&packed, brotli.BestSpeed)
	}
	require.NoError(t, err)
	_, err = io.WriteString(w, nodes)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()[:packed.Len()-lost])
}

func TestEachFormatIsReadUpToTheLimitAndOnlyWhole(t *testing.T) {
	nearly := object(63, failed+strings.Repeat(" ", 1<<20))
	full := nearly + strings.Repeat(" ", 64<<20-len(nearly))
	for _, format := range []string{"gzip", "zstd", "brotli"} {
		t.Run(format, func(t *testing.T) {
			read := func(nodes string, lost int) Table {
				return Text{Compressed: pack(t, format, nodes, lost)}.Read(only("62"))
			}
			assert.Equal(t, Table{Ended: map[string]Node{"62": {Ended: true, Saved: true}}}, read(full, 0))
			require.ErrorContains(t, read(full+" ", 0).Fault, "larger than 64 MiB")
			assert.Error(t, read(object(100, failed), 4).Fault, "its end is missing")
		})
	}
}

func TestInputPastALimitIsRefusedWithoutReadingOn(t *testing.T) {
	withID := func(bytes int) string { return `{"` + strings.Repeat("x", bytes) + `":{}}` }
	withMessage := func(bytes int) string { return `{"a":{"message":"` + strings.Repeat("x", bytes) + `"}}` }
	for cause, c := range map[string]struct{ within, past string }{
		"more than 200000 nodes":               {object(200_000, "{}"), object(200_001, "{}")},
		"a node's ID is longer than 128 bytes": {withID(128), withID(129)},
		"a node is larger than 8 MiB":          {withMessage(8<<20 - 100), withMessage(8<<20 + 2*bufferBytes)},
	} {
		wanted := only("a")
		discard := func(string, []byte) error { return nil }
		require.NoError(t, eachWanted(strings.NewReader(c.within), wanted, discard), cause)
		rest := strings.NewReader(strings.Repeat(" ", 1<<20))
		require.EqualError(t, eachWanted(io.MultiReader(strings.NewReader(c.past), rest), wanted, discard), cause)
		assert.Equal(t, 1<<20, rest.Len(), cause)
	}
}

func TestANodeThatIsNotWantedMayBeOfAnySizeButNotTheIDAfterIt(t *testing.T) {
	huge := strings.Repeat("x", 9<<20)
	table := Text{Plain: `{"loop":{"message":"` + huge + `"},"a":{"type":"Pod","phase":"Failed"}}`}.Read(only("a"))
	require.NoError(t, table.Fault)
	assert.True(t, table.Ended["a"].Ended)

	assert.ErrorContains(t, Text{Plain: `{"loop":{},"` + huge + `":{}}`}.Read(only("a")).Fault, "larger than 8 MiB")
}

// Whoever may submit a workflow may write its status.
func TestSpaceAmongNodesIsNotScannedOverAndOver(t *testing.T) {
	done := make(chan error, 1)
	go func() {
		done <- eachWanted(iotest.OneByteReader(strings.NewReader("{"+strings.Repeat(" ", 2<<20)+"}")), All, nil)
	}()
	select {
	case err := <-done:
		assert.NoError(t, err)
	case <-time.After(30 * time.Second):
		t.Fatal("2 MiB of space is still being read")
	}
}
