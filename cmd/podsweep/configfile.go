package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/podsweep/podsweep/executor"
)

const (
	maxConfigBytes = 1 << 20
	configVersion  = "1"
)

// configFile sets flags from YAML. Its keys are derived from the flags, so the two cannot drift apart.
type configFile struct {
	flags *pflag.FlagSet
	// published is true for the settings of a running podsweep, which may be newer than this one, and must leave no mark on the flags.
	published bool
	recipes   []executor.Recipe
	// commandBytes is the size of the recipes with aliases written out, which the file's size does not bound.
	commandBytes int
}

// loadConfig sets each flag that the command line left alone, and returns the file's recipes.
func loadConfig(path string, flags *pflag.FlagSet) ([]executor.Recipe, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, usage(fmt.Errorf("--config: %w", err))
	}
	defer file.Close()
	config := configFile{flags: flags}
	if err := config.read(file); err != nil {
		return nil, usage(fmt.Errorf("%s: %w", path, err))
	}
	return config.recipes, nil
}

func (c *configFile) read(in io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(in, maxConfigBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxConfigBytes {
		return fmt.Errorf("larger than %d MiB: is this the right file?", maxConfigBytes>>20)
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
		if err := eachKey(root, c.set); err != nil {
			return err
		}
	}
	// A file that was cut short must not widen the scope to the default, which is the whole cluster.
	if !found {
		return fmt.Errorf("holds no settings: write 'version: %s' in it to ask for the defaults", configVersion)
	}
	return nil
}

func (c *configFile) set(key, node *yaml.Node) error {
	switch key.Value {
	case "version":
		if node.Value != configVersion {
			return fmt.Errorf("line %d: version %q is unknown: this podsweep reads version %s", node.Line, node.Value, configVersion)
		}
		return nil
	case "recipes":
		return eachItem(node, c.addRecipe)
	}

	var flag *pflag.Flag
	known := []string{"version", "recipes"}
	c.flags.VisitAll(func(f *pflag.Flag) {
		if name := configKey(f); name != "" {
			known = append(known, name)
			if name == key.Value {
				flag = f
			}
		}
	})
	switch {
	case flag == nil && !c.published:
		return unknownKey(key, known)
	case flag == nil || flag.Changed:
		return nil
	}
	flag.Changed = !c.published
	set := func(node *yaml.Node) error {
		if node.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: %s takes a single value", node.Line, key.Value)
		}
		// An empty value could mean the default or nothing, and for dryRun or namespaces a wrong guess is costly.
		if isNull(node) {
			return fmt.Errorf("line %d: %s has no value: give one, or remove the key", node.Line, key.Value)
		}
		if err := flag.Value.Set(node.Value); err != nil {
			if flag.Value.Type() == "bool" {
				err = errors.New("want true or false")
			}
			return fmt.Errorf("line %d: %s: %q is invalid: %w", node.Line, key.Value, node.Value, err)
		}
		return nil
	}
	if flag.Value.Type() == namespacesKind && node.Kind == yaml.SequenceNode {
		return eachItem(node, set)
	}
	return set(node)
}

// configKey is the flag's name in camel case, and in the plural for a list. It is empty for a flag that no file can set.
func configKey(flag *pflag.Flag) string {
	if flag.Name == "config" || flag.Name == "help" {
		return ""
	}
	words := strings.Split(strings.NewReplacer("-id", "-ID", "configmap", "config-map").Replace(flag.Name), "-")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	if flag.Value.Type() == namespacesKind {
		words = append(words, "s")
	}
	return strings.Join(words, "")
}
