package main

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"syscall"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podsweep/podsweep/executor"
)

var imagePattern = regexp.MustCompile(`^[\w.:/@*?^\[\]-]{1,512}$`)

func (c *configFile) addRecipe(node *yaml.Node) error {
	var recipe executor.Recipe
	if err := eachKey(node, func(key, value *yaml.Node) error { return c.setInRecipe(&recipe, key, value) }); err != nil {
		return err
	}
	switch {
	case recipe.Container == "" && recipe.Image == "":
		return fmt.Errorf("line %d: a recipe needs a container or an image to match", node.Line)
	case len(recipe.Command) == 0 && recipe.Stop == "" && !recipe.Network && recipe.Native == nil:
		return fmt.Errorf("line %d: the recipe for %q needs a command, a stop or network: true, unless it says native", node.Line, cmp.Or(recipe.Container, recipe.Image))
	case len(recipe.Command) > 0 && recipe.Stop == executor.StopNever:
		return fmt.Errorf("line %d: a recipe that says stop: never takes no command", node.Line)
	}
	// Better to find a malformed command now than when a pod needs it.
	probe := recipe
	probe.Container, probe.Image = cmp.Or(recipe.Container, recipe.Image), ""
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: probe.Container}}}}
	if _, err := executor.KillCommand(pod, probe.Container, syscall.SIGTERM, []executor.Recipe{probe}); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	c.recipes = append(c.recipes, recipe)
	return nil
}

// setInRecipe refuses a name or a pattern that would match no container, since nothing else would say so.
func (c *configFile) setInRecipe(recipe *executor.Recipe, key, value *yaml.Node) (err error) {
	switch key.Value {
	case "container":
		if isNull(value) || len(validation.IsDNS1123Label(value.Value)) > 0 {
			return fmt.Errorf("line %d: want a container's exact name: up to 63 lower-case letters, digits and hyphens", value.Line)
		}
		recipe.Container = value.Value
	case "image":
		if _, err := path.Match(value.Value, ""); err != nil || isNull(value) || !imagePattern.MatchString(value.Value) {
			return fmt.Errorf(`line %d: want an image, or a pattern in quotes such as "*/fluent-bit"`, value.Line)
		}
		recipe.Image = value.Value
	case "stop":
		recipe.Stop = executor.StopMode(value.Value)
		if !slices.Contains([]executor.StopMode{executor.StopByExec, executor.StopByKubelet, executor.StopNever}, recipe.Stop) {
			return fmt.Errorf("line %d: stop: %q is invalid: want exec, kubelet or never", value.Line, value.Value)
		}
	case "network":
		recipe.Network, err = boolean(key, value)
	case "native":
		recipe.Native = new(bool)
		*recipe.Native, err = boolean(key, value)
	case "command":
		if c.published {
			// No podsweep publishes one, and whoever may make a ConfigMap must not choose what stop runs.
			return nil
		}
		return eachItem(value, func(word *yaml.Node) error {
			if word.Kind != yaml.ScalarNode {
				return fmt.Errorf("line %d: each word of a command is a string: quote it", word.Line)
			}
			if c.commandBytes += len(word.Value) + 1; c.commandBytes > maxConfigBytes {
				return fmt.Errorf("line %d: with their aliases written out, the recipes are larger than %d MiB", word.Line, maxConfigBytes>>20)
			}
			recipe.Command = append(recipe.Command, word.Value)
			return nil
		})
	default:
		if c.published {
			return nil
		}
		return unknownKey(key, []string{"container", "image", "command", "stop", "network", "native"})
	}
	return err
}

func boolean(key, value *yaml.Node) (bool, error) {
	truth, err := strconv.ParseBool(value.Value)
	if err != nil {
		return false, fmt.Errorf("line %d: %s: %q is invalid: want true or false", value.Line, key.Value, value.Value)
	}
	return truth, nil
}
