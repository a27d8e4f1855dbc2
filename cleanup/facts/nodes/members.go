package nodes

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-faster/jx"
)

// These bound what a megabyte of compressed nodes may cost. Argo's own packer has no bounds, which is why it is not used.
const (
	maxBytes     = 64 << 20
	maxNodes     = 200_000
	maxNodeBytes = 8 << 20
	// An ID is the workflow's name, which has to fit a label, and a hash: 74 bytes at most. The decoder copies each one.
	maxIDBytes = 128

	bufferBytes = 32 << 10
)

// eachWanted calls take with the members of a JSON object that are wanted. It checks the rest, and holds none of them.
func eachWanted(in io.Reader, wanted Filter, take func(id string, value []byte) error) error {
	text := &meter{Reader: in}
	decoder := jx.Decode(text, bufferBytes)
	if decoder.Next() != jx.Object {
		return cmp.Or(text.fault, errors.New("not a JSON object"))
	}
	count := 0
	member := func(id []byte) error {
		text.inNode = 0
		switch count++; {
		case count > maxNodes:
			return fmt.Errorf("more than %d nodes", maxNodes)
		case len(id) > maxIDBytes:
			return fmt.Errorf("a node's ID is longer than %d bytes", maxIDBytes)
		case !wanted(id):
			return text.unmetered(decoder.Skip)
		}
		value, err := decoder.Raw()
		if err != nil {
			return err
		}
		return take(string(id), value)
	}
	// The decoder wraps errors in words that would mean nothing to an operator.
	var cause error
	text.inNode = 0
	err := decoder.ObjBytes(func(_ *jx.Decoder, id []byte) error {
		cause = member(id)
		return cause
	})
	// A checksum is verified only at the end of the stream.
	if err == nil && decoder.Skip() != io.EOF { //nolint:errorlint // A wrapped one is the end in the middle of a value.
		err = errors.New("extra data follows the JSON object")
	}
	return cmp.Or(text.fault, cause, err)
}

// meter ends a stream that is too long in all, or for one node. It keeps the fault, which the decoder may not pass on.
type meter struct {
	io.Reader
	total, inNode int
	fault         error
}

// unmetered lifts the limit on one node for a node that is not held, such as a loop's with all of its steps' outputs.
func (m *meter) unmetered(skip func() error) error {
	m.inNode = -maxBytes
	defer func() { m.inNode = 0 }()
	return skip()
}

func (m *meter) Read(buffer []byte) (int, error) {
	// Nothing more is read until the last buffer is used up, so inNode does not count the nodes that follow.
	if m.inNode > maxNodeBytes {
		m.fault = fmt.Errorf("a node is larger than %d MiB", maxNodeBytes>>20)
	}
	if m.fault != nil {
		return 0, m.fault
	}
	n, err := m.Reader.Read(buffer)
	m.total, m.inNode = m.total+n, m.inNode+n
	if m.total > maxBytes {
		err = fmt.Errorf("larger than %d MiB when decompressed", maxBytes>>20)
	}
	if !errors.Is(err, io.EOF) {
		m.fault = err
	}
	return n, err
}
