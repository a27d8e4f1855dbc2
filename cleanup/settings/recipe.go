package settings

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"syscall"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/settings/value"
	"github.com/podsweep/podsweep/executor"
)

var imagePattern = regexp.MustCompile(`^[\w.:/@*?^\[\]-]{1,512}$`)

func (f *file) addRecipe(node *yaml.Node) error {
	var recipe executor.Recipe
	var program []string
	err := eachKey(node, func(key, item *yaml.Node) error {
		// The chart publishes only a command's first word. Any other may follow, as after busybox.
		if key.Value == "program" && f.published {
			program = []string{item.Value, "?"}
			return nil
		}
		return f.setInRecipe(&recipe, key, item)
	})
	if err != nil {
		return err
	}
	recipe.Stop = stopOf(recipe.Stop, program)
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
	f.into.Recipes = append(f.into.Recipes, recipe)
	return nil
}

// setInRecipe refuses a name or a pattern that would match no container, since nothing else would say so.
func (f *file) setInRecipe(recipe *executor.Recipe, key, node *yaml.Node) (err error) {
	switch key.Value {
	case "container":
		if isNull(node) || len(validation.IsDNS1123Label(node.Value)) > 0 {
			return fmt.Errorf("line %d: want a container's exact name: up to 63 lower-case letters, digits and hyphens", node.Line)
		}
		recipe.Container = node.Value
	case "image":
		if _, err := path.Match(node.Value, ""); err != nil || isNull(node) || !imagePattern.MatchString(node.Value) {
			return fmt.Errorf(`line %d: want an image, or a pattern in quotes such as "*/fluent-bit"`, node.Line)
		}
		recipe.Image = node.Value
	case "stop":
		recipe.Stop = executor.StopMode(node.Value)
		if !slices.Contains([]executor.StopMode{executor.StopByExec, executor.StopByKubelet, executor.StopNever}, recipe.Stop) {
			return fmt.Errorf("line %d: stop: %q is invalid: want exec, kubelet or never", node.Line, node.Value)
		}
	case "network":
		recipe.Network, err = boolean(key, node)
	case "native":
		recipe.Native = new(bool)
		*recipe.Native, err = boolean(key, node)
	case "command":
		if f.published {
			// No podsweep publishes one, and whoever may make a ConfigMap must not choose what stop runs.
			return nil
		}
		return eachItem(node, func(word *yaml.Node) error {
			if word.Kind != yaml.ScalarNode {
				return fmt.Errorf("line %d: each word of a command is a string: quote it", word.Line)
			}
			if f.commandBytes += len(word.Value) + 1; f.commandBytes > maxConfigBytes {
				return fmt.Errorf("line %d: with their aliases written out, the recipes are larger than %d MiB", word.Line, maxConfigBytes>>20)
			}
			recipe.Command = append(recipe.Command, word.Value)
			return nil
		})
	default:
		if f.published {
			return nil
		}
		return unknownKey(key, []string{"container", "image", "command", "stop", "network", "native"})
	}
	return err
}

func boolean(key, node *yaml.Node) (bool, error) {
	var truth bool
	if err := value.Bool(&truth).Set(node.Value); err != nil {
		return false, fmt.Errorf("line %d: %s: %q is invalid: %w", node.Line, key.Value, node.Value, err)
	}
	return truth, nil
}

// stopOf returns the stop of a recipe whose command is left out.
func stopOf(stop executor.StopMode, command []string) executor.StopMode {
	switch {
	case len(command) == 0:
		return stop
	case sidecar.DoesNothing(command):
		return executor.StopNever
	}
	return cmp.Or(stop, executor.StopByExec)
}
