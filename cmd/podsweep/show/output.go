// Package show prints what the commands have found, for people and for programs. Text from the cluster stays text.
package show

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/cleanup/text"
)

// Output is where a command prints, and how.
type Output struct {
	Stdout, Stderr io.Writer
	Format         Format
	NoHeaders      bool
	// AllNamespaces names each pod with its namespace.
	AllNamespaces bool
}

// list is the document that a command prints.
type list[T any] struct {
	Items []T      `json:"items"`
	Notes []string `json:"notes,omitempty"`
}

// List prints the items as one document, if the format is Structured.
func List[T any](o Output, items []T, notes ...string) error {
	if !o.Format.Structured() {
		return nil
	}
	if t, columns := o.columnTable(); t != nil {
		return printColumns(t, columns, items)
	}
	// No items is [], not null.
	return encode(o.Stdout, o.Format, list[T]{Items: append([]T{}, items...), Notes: notes})
}

func safeJSON[T any](document T) (string, error) {
	data, err := json.MarshalIndent(document, "", "  ")
	return string(text.PrintableJSON(data)) + "\n", err
}

func encode[T any](out io.Writer, f Format, document T) error {
	if template, found := strings.CutPrefix(string(f), jsonPath); found {
		printer, err := newPathPrinter(template)
		if err != nil {
			return err
		}
		return printPath(out, printer, document)
	}
	encoded, err := safeJSON(document)
	if err != nil {
		return err
	}
	// The converter turns down raw control characters. JSON is YAML too, and has them escaped.
	if f == asYAML {
		if data, err := yaml.Marshal(document); err == nil {
			var printable strings.Builder
			for line := range strings.Lines(string(data)) {
				printable.WriteString(text.Printable(strings.TrimSuffix(line, "\n")) + "\n")
			}
			encoded = printable.String()
		}
	}
	_, err = io.WriteString(out, encoded)
	return err
}

// Say prints one line, whatever the arguments hold.
func Say(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, text.Printable(fmt.Sprintf(format, args...)))
}

// podLabel is how a line of output names its pod.
func (o Output) podLabel(namespace, name string) string {
	if o.AllNamespaces {
		return namespace + "/" + name
	}
	return "pod/" + name
}

// wideSuffix is what --output=wide adds to the line of a result.
func (o Output) wideSuffix(uid types.UID, node string) string {
	switch {
	case o.Format != wide || uid == "":
		return ""
	case node == "":
		return fmt.Sprintf(" [uid %s]", uid)
	}
	return fmt.Sprintf(" [uid %s, node %s]", uid, node)
}

// Count puts a noun in the plural where it has to be.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
