package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	maxConfigBytes = 1 << 20
	configVersion  = "1"
)

// file reads a config file. It walks the YAML itself: the library's strict mode takes a key with no value for one
// that is absent, names Go's types in its errors, and needs half a minute for a mapping that fills the size limit.
type file struct {
	into *Settings
	// given holds the flags to leave alone, and gains those that the file sets.
	given sets.Set[string]
	// published is true for the settings of a running podsweep, which may be newer than this one.
	published bool

	table []setting
	keys  []string
	// commandBytes is the size of the recipes with aliases written out, which the file's size does not bound.
	commandBytes int
}

func (f *file) read(in io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(in, maxConfigBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxConfigBytes {
		return fmt.Errorf("larger than %d MiB: is this the right file?", maxConfigBytes>>20)
	}
	f.table = f.into.table()
	for _, row := range f.table {
		f.keys = append(f.keys, row.key())
	}

	decoder := yaml.NewDecoder(bytes.NewReader(data))
	found := false
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		root := document.Content[0]
		if isNull(root) {
			continue
		}
		if found {
			return fmt.Errorf("line %d: a second YAML document: merge it into the first", root.Line)
		}
		found = true
		if err := eachKey(root, f.set); err != nil {
			return err
		}
	}
	// A file that was cut short must not widen the scope to the default, which is the whole cluster.
	if !found {
		return fmt.Errorf("holds no settings: write 'version: %s' in it to ask for the defaults", configVersion)
	}
	return nil
}

func (f *file) set(key, node *yaml.Node) error {
	switch key.Value {
	case "version":
		if node.Value != configVersion {
			return fmt.Errorf("line %d: version %q is unknown: this podsweep reads version %s", node.Line, node.Value, configVersion)
		}
		return nil
	case "recipes":
		return eachItem(node, f.addRecipe)
	}

	i := slices.Index(f.keys, key.Value)
	switch {
	case i < 0 && !f.published:
		return unknownKey(key, append([]string{"version", "recipes"}, f.keys...))
	case i < 0 || f.given.Has(f.table[i].name()):
		return nil
	}
	row := f.table[i]
	f.given.Insert(row.name())
	set := func(node *yaml.Node) error {
		if node.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: %s takes a single value", node.Line, key.Value)
		}
		// An empty value could mean the default or nothing, and for dryRun or namespaces a wrong guess is costly.
		if isNull(node) {
			return fmt.Errorf("line %d: %s has no value: give one, or remove the key", node.Line, key.Value)
		}
		if err := row.value.Set(node.Value); err != nil {
			return fmt.Errorf("line %d: %s: %q is invalid: %w", node.Line, key.Value, node.Value, err)
		}
		return nil
	}
	if row.value.IsList() && node.Kind == yaml.SequenceNode {
		return eachItem(node, set)
	}
	return set(node)
}
