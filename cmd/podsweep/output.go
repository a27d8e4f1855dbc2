package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/cleanup"
)

// format is the value of --output. The zero value is plain text.
type format string

const (
	wide   format = "wide"
	asJSON format = "json"
	asYAML format = "yaml"
)

func (f format) structured() bool { return f == asJSON || f == asYAML }

// list is the document that a command prints.
type list[T any] struct {
	Items []T      `json:"items"`
	Notes []string `json:"notes,omitempty"`
}

func encodeList[T any](out io.Writer, f format, items []T, notes ...string) error {
	// No items is [], not null.
	return encode(out, f, list[T]{Items: append([]T{}, items...), Notes: notes})
}

// encode escapes what the encoders let through, such as the characters that reorder text on a terminal.
func encode[T any](out io.Writer, f format, document T) error {
	data, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, r := range string(data) + "\n" {
		if r == '\n' || strconv.IsPrint(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	if f == asYAML {
		if data, err = yaml.Marshal(document); err != nil {
			// The converter turns down raw control characters. JSON is YAML too, and has them escaped.
			data = []byte(text.String())
		}
		text.Reset()
		for line := range strings.Lines(string(data)) {
			text.WriteString(cleanup.Printable(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	_, err = io.WriteString(out, text.String())
	return err
}

// say prints one line, whatever the arguments hold.
func say(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, cleanup.Printable(fmt.Sprintf(format, args...)))
}

// podLabel is how a line of output names its pod.
func (o *kubectlOptions) podLabel(namespace, name string) string {
	if o.allNamespaces {
		return namespace + "/" + name
	}
	return "pod/" + name
}

// wideSuffix is what --output=wide adds to the line of a result.
func (o *kubectlOptions) wideSuffix(uid types.UID, node string) string {
	switch {
	case o.output != wide || uid == "":
		return ""
	case node == "":
		return fmt.Sprintf(" [uid %s]", uid)
	}
	return fmt.Sprintf(" [uid %s, node %s]", uid, node)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
