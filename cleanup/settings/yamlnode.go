package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podsweep/podsweep/cleanup/settings/value"
)

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// eachKey walks a mapping in which no key may come twice.
func eachKey(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: want lines of the form 'key: value'", node.Line)
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := resolve(pair[0])
		if first, twice := lines[key.Value]; twice {
			return fmt.Errorf("line %d: %q is already set on line %d: remove one", key.Line, key.Value, first)
		}
		lines[key.Value] = key.Line
		if err := visit(key, resolve(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

func eachItem(node *yaml.Node, visit func(*yaml.Node) error) error {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return fmt.Errorf("line %d: want a list, such as [a, b]", node.Line)
	}
	for _, item := range node.Content {
		if err := visit(resolve(item)); err != nil {
			return err
		}
	}
	return nil
}

func unknownKey(key *yaml.Node, known []string) error {
	remedy := cmp.Or(value.DidYouMean(strings.NewReplacer("-", "", "_", "").Replace(key.Value), "", known), "the keys are "+strings.Join(known, ", "))
	return fmt.Errorf("line %d: unknown key %.64q: %s", key.Line, key.Value, remedy)
}
