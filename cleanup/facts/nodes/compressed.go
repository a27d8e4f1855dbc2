package nodes

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// decompress tells the format as Argo does: brotli has no mark of its own, so it is whatever the others are not.
func decompress(encoded string) (io.ReadCloser, error) {
	const gzipMark, zstdMark = "\x1f\x8b", "\x28\xb5\x2f\xfd"
	in := bufio.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	start, err := in.Peek(len(zstdMark))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(start, []byte(gzipMark)):
		return gzip.NewReader(in)
	case bytes.HasPrefix(start, []byte(zstdMark)):
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxBytes))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(brotli.NewReader(in)), nil
}
