package executor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
)

const (
	killAnnotationPrefix = "workflows.argoproj.io/kill-cmd-"
	// maxKillAnnotation keeps the exec's URL within what proxies accept.
	maxKillAnnotation = 4096
	maxSignal         = 64
)

var (
	// ErrBadKillCommand means that a kill-cmd annotation or a Recipe is malformed.
	ErrBadKillCommand = errors.New("bad kill command")
	// ErrSharedProcesses means that the command would signal PID 1 or -1 in a
	// PID namespace that the container shares with its pod or its node.
	ErrSharedProcesses = errors.New("the container shares its PID namespace")

	formatVerb  = regexp.MustCompile(`(?s)%.?`)
	redirection = regexp.MustCompile(`[0-9]?>&[0-9]|\b1>`)
	shellWord   = regexp.MustCompile(`[\w.$%+-]+`)
)

// KillCommand returns the command that delivers signal to a container: the
// pod's kill-cmd annotation for it, else the first recipe that matches and has
// a command, else the argoexec that the container runs, else the shell's kill.
//
// It reads the pod's annotations, hostPID and shareProcessNamespace, and the
// name, image and first command word of its containers.
func KillCommand(pod *corev1.Pod, container string, signal syscall.Signal, recipes []Recipe) ([]string, error) {
	if pod == nil {
		return nil, errors.New("a kill command needs a pod, got nil")
	}
	if signal < 1 || signal > maxSignal {
		return nil, fmt.Errorf("signal %d is not between 1 and %d", int(signal), maxSignal)
	}
	template, source, err := killTemplate(pod, container, signal, recipes)
	if err != nil {
		return nil, err
	}
	command, err := withSignal(template, signal)
	if err != nil {
		return nil, fmt.Errorf("%w: %s %w", ErrBadKillCommand, source, err)
	}
	if field := ProcessesSharedBy(pod); field != "" && mayTargetInit(template) {
		return nil, fmt.Errorf("%w: the pod sets %s, and %s may signal PID 1 or -1; name the process in %s",
			ErrSharedProcesses, field, source, quote(killAnnotationPrefix+container))
	}
	return command, nil
}

func killTemplate(pod *corev1.Pod, container string, signal syscall.Signal, recipes []Recipe) (template []string, source string, err error) {
	spec := findContainer(pod, container)
	if spec == nil {
		return nil, "", fmt.Errorf("pod %s has no container %s", quote(pod.Name), quote(container))
	}
	if value, ok := pod.Annotations[killAnnotationPrefix+container]; ok {
		source = "annotation " + quote(killAnnotationPrefix+container)
		if template, err = parseAnnotation(value); err != nil {
			return nil, "", fmt.Errorf("%w: %s %w", ErrBadKillCommand, source, err)
		}
		return template, source, nil
	}
	for _, recipe := range recipes {
		if recipe.givesCommand() && recipe.Matches(spec) && (signal == syscall.SIGTERM || slices.ContainsFunc(recipe.Command, takesSignal)) {
			return recipe.Command, "the recipe for " + quote(cmp.Or(recipe.Container, recipe.Image)), nil
		}
	}
	// Argo wraps a step's containers in a copy of argoexec on a shared volume. Its
	// wait container has no shell, and runs the argoexec on its image's PATH.
	// Either way, what started the container can be started again.
	if runsArgoexec(spec) {
		return []string{spec.Command[0], "kill", "%d", "1"}, "argoexec", nil
	}
	return []string{"/bin/sh", "-c", "kill -%d 1"}, "the shell's kill", nil
}

func findContainer(pod *corev1.Pod, name string) *corev1.Container {
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			if containers[i].Name == name {
				return &containers[i]
			}
		}
	}
	return nil
}

func parseAnnotation(value string) ([]string, error) {
	if len(value) > maxKillAnnotation {
		return nil, fmt.Errorf("has %d bytes, over the limit of %d", len(value), maxKillAnnotation)
	}
	if strings.TrimSpace(value) == "" {
		return nil, errors.New("is empty")
	}
	// Pointers, because null would otherwise pass as an empty string.
	var arguments []*string
	if json.Unmarshal([]byte(value), &arguments) != nil || slices.Contains(arguments, nil) {
		return nil, fmt.Errorf(`is not a JSON array of strings, such as ["sh", "-c", "kill -%%d 1"]: %s`, quote(value))
	}
	template := make([]string, len(arguments))
	for i, argument := range arguments {
		template[i] = *argument
	}
	return template, nil
}

func takesSignal(argument string) bool { return strings.Contains(argument, "%d") }

// withSignal follows Argo: only an argument with %d is a format, so "date +%s" stays as it is.
func withSignal(template []string, signal syscall.Signal) ([]string, error) {
	if len(template) == 0 || template[0] == "" {
		return nil, errors.New("names no program")
	}
	command := slices.Clone(template)
	for i, argument := range template {
		if strings.ContainsRune(argument, 0) {
			return nil, fmt.Errorf("has a NUL byte in %s", quote(argument))
		}
		if !takesSignal(argument) {
			continue
		}
		for _, verb := range formatVerb.FindAllString(argument, -1) {
			if verb != "%d" && verb != "%%" {
				return nil, fmt.Errorf("has a stray %s in %s: write %%d for the signal and %%%% for a percent sign", quote(verb), quote(argument))
			}
		}
		command[i] = strings.NewReplacer("%%", "%", "%d", strconv.Itoa(int(signal))).Replace(argument)
	}
	return command, nil
}

// ProcessesSharedBy names the field by which the pod's containers share a PID
// namespace with each other or with the node. It is empty if each has its own.
func ProcessesSharedBy(pod *corev1.Pod) string {
	switch {
	case pod.Spec.HostPID:
		return "hostPID"
	case pod.Spec.ShareProcessNamespace != nil && *pod.Spec.ShareProcessNamespace:
		return "shareProcessNamespace"
	default:
		return ""
	}
}

// mayTargetInit takes any 1 or -1 for a PID unless it plainly is something else.
// It guards against accidents: whoever can write the annotation can run anything in the pod.
func mayTargetInit(template []string) bool {
	previous := ""
	for _, word := range shellWord.FindAllString(redirection.ReplaceAllString(strings.Join(template, " "), " "), -1) {
		number, err := strconv.Atoi(word)
		isCount := previous == "sleep" || previous == "head" || previous == "tail"
		if word == "killall5" || err == nil && (number == 1 || number == -1) && !isCount {
			return true
		}
		if word != "-n" {
			previous = word
		}
	}
	return false
}
