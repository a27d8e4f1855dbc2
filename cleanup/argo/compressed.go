package argo

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// maxNodesBytes bounds what a megabyte of compressed nodes may expand to. Argo's own
// packer has no such bound, which is why it is not used here.
const maxNodesBytes = 64 << 20

// decompressNodes returns the nodes that bear on cleanup.
func decompressNodes(encoded string) (map[string]nodeDocument, error) {
	text, err := decompress(bufio.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))))
	if err != nil {
		return nil, err
	}
	defer text.Close()
	limited := &io.LimitedReader{R: text, N: maxNodesBytes + 1}
	nodes, err := decodeNodes(limited)
	if limited.N == 0 {
		return nil, fmt.Errorf("larger than %d MiB when decompressed", maxNodesBytes>>20)
	}
	return nodes, err
}

// decompress tells the format as Argo does: brotli has no mark of its own, so it is whatever the others are not.
func decompress(in *bufio.Reader) (io.ReadCloser, error) {
	const gzipMark, zstdMark = "\x1f\x8b", "\x28\xb5\x2f\xfd"
	start, err := in.Peek(len(zstdMark))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(start, []byte(gzipMark)):
		return gzip.NewReader(in)
	case bytes.HasPrefix(start, []byte(zstdMark)):
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxNodesBytes))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(brotli.NewReader(in)), nil
}

// decodeNodes holds the text of one node at a time.
func decodeNodes(in io.Reader) (map[string]nodeDocument, error) {
	decoder := json.NewDecoder(fillingReader{in})
	if open, err := decoder.Token(); err != nil {
		return nil, err
	} else if open != json.Delim('{') {
		return nil, errors.New("not a JSON object")
	}
	nodes := map[string]nodeDocument{}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		var node nodeDocument
		if err := decoder.Decode(&node); err != nil {
			return nil, err
		}
		if id, _ := key.(string); node.matters() {
			nodes[id] = node
		} else {
			// Of two nodes with one ID, Argo goes by the last.
			delete(nodes, id)
		}
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	// A checksum is verified only at the end of the stream.
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, errors.New("more follows the JSON object"))
	}
	return nodes, nil
}

// fillingReader makes no short reads. After each read a json.Decoder scans a run of
// space from its start again, which takes quadratic time unless the reads grow with its buffer.
type fillingReader struct{ io.Reader }

func (r fillingReader) Read(buffer []byte) (filled int, err error) {
	// io.ReadFull would report the end of the stream in the same way as gzip does a truncated one.
	for filled < len(buffer) && err == nil {
		var n int
		n, err = r.Reader.Read(buffer[filled:])
		filled += n
	}
	return filled, err
}
