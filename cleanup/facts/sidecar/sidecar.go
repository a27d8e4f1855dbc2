// Package sidecar says how a container is to be ended, and by whom: by its pod's annotations, the operator's recipes and the built-in ones.
package sidecar

import (
	"errors"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/executor"
)

// These annotations of a pod list containers.
const (
	// NativeKey lists the containers that the webhook should make native, with commas between them. Set it on a pod.
	NativeKey = "podsweep/native"
	// MovedKey lists the containers that the webhook has made native. The webhook writes it on the pod.
	MovedKey = "podsweep/moved"
	// WouldMoveKey lists the containers that the webhook would have made native. In observe mode, it writes this on the pod.
	WouldMoveKey = "podsweep/would-move"
	// letFinishKey lists the containers that podsweep waits for and does not stop, with commas between them. Set it on a pod.
	letFinishKey = "podsweep/let-finish"
)

const killCommandPrefix = "workflows.argoproj.io/kill-cmd-"

// Exit is how a container exits when it gets TERM.
type Exit uint8

// The exits.
const (
	UnknownExit Exit = iota
	ExitsZero
	ExitsNonZero
)

// Native says on whose word a container is to become a native sidecar.
type Native uint8

// The words.
const (
	NotNative Native = iota
	// NativeByDefault is the word of a built-in recipe.
	NativeByDefault
	// NativeByRequest is that of the operator's recipe, or of the pod's annotation.
	NativeByRequest
)

// Traits are what is known of how a container ends. The zero value is a container that nothing is known of.
type Traits struct {
	Stop    executor.StopMode
	Network bool
	// Mesh is true for a proxy that takes all of the pod's traffic, that of other proxies too.
	Mesh   bool
	Native Native
	// Known is true when a recipe matches.
	Known  bool
	OnTerm Exit
	// OwnCommand is true when an annotation or the operator gives a kill command, which may do what TERM does not.
	OwnCommand bool
	// Unclaimable is true when a claim is not possible, or would keep Argo from running an annotation that podsweep cannot run or that does nothing.
	Unclaimable bool
}

// Of looks a container up. recipes are the operator's.
func Of(pod *corev1.Pod, container *corev1.Container, recipes []executor.Recipe) Traits {
	recipe, found := find(container, recipes)
	traits := Traits{Stop: recipe.Stop, Network: recipe.Network, Mesh: recipe.mesh, Native: native(pod, container, recipe, recipes), Known: found, OnTerm: recipe.onTerm}

	_, annotation := ReadClaim(pod, container.Name)
	annotated := annotation != nil
	if traits.Unclaimable = !keyFits(container.Name); annotated {
		traits.Stop = executor.StopByExec
	}
	if traits.OwnCommand = annotated || len(recipe.Command) > 0; traits.OwnCommand {
		command, err := KillCommand(pod, container.Name, recipes)
		idle := err == nil && DoesNothing(command)
		if idle {
			traits.Stop = executor.StopNever
		}
		traits.Unclaimable = traits.Unclaimable || (annotated && (idle || errors.Is(err, executor.ErrBadKillCommand)))
	}
	if asks(pod, letFinishKey, container.Name) {
		traits.Stop = executor.StopNever
	}
	switch {
	case traits.Stop == executor.StopNever || recipe.Stop == executor.StopNever:
		// The kubelet would start it again when it has finished.
		traits.Native = NotNative
	case asks(pod, NativeKey, container.Name):
		traits.Native = NativeByRequest
	}
	return traits
}

// Listed returns the names in one of the pod's annotations, however they are separated.
func Listed(pod *corev1.Pod, key string) []string { return names(pod.Annotations[key]) }

// asks is for the keys that people write, which count as labels too.
func asks(pod *corev1.Pod, key, container string) bool {
	return slices.ContainsFunc(team.Values(&pod.ObjectMeta, key), func(list string) bool { return slices.Contains(names(strings.ToLower(list)), container) })
}

func names(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// KillCommand returns the command that delivers TERM to a container. recipes are the operator's.
func KillCommand(pod *corev1.Pod, container string, recipes []executor.Recipe) ([]string, error) {
	return executor.KillCommand(unclaimed(pod, container), container, syscall.SIGTERM, slices.Concat(recipes, executor.DefaultRecipes()))
}

// find keeps what is known of a built-in sidecar under the operator's recipe for it.
func find(container *corev1.Container, recipes []executor.Recipe) (recipe known, found bool) {
	if i := slices.IndexFunc(builtIn, func(k known) bool { return k.matches(container) }); i >= 0 {
		recipe, found = builtIn[i], true
	}
	if i := slices.IndexFunc(recipes, func(r executor.Recipe) bool { return !saysOnlyNative(r) && r.Matches(container) }); i >= 0 {
		own := recipes[i]
		own.Network = own.Network || recipe.Network
		if own.Stop == "" && len(own.Command) == 0 {
			// It does not say how the sidecar ends.
			own.Stop = recipe.Stop
		} else {
			recipe.native = nil
		}
		recipe.Recipe, found = own, true
	}
	return recipe, found
}

// saysOnlyNative is true for a recipe that is for the webhook alone, and so hides no other.
func saysOnlyNative(r executor.Recipe) bool {
	return r.Native != nil && len(r.Command) == 0 && r.Stop == "" && !r.Network
}

// native goes by the first of the operator's recipes that says, and else by the recipe that was found.
func native(pod *corev1.Pod, container *corev1.Container, found known, recipes []executor.Recipe) Native {
	switch i := slices.IndexFunc(recipes, func(r executor.Recipe) bool { return r.Native != nil && r.Matches(container) }); {
	case i >= 0 && *recipes[i].Native:
		return NativeByRequest
	case i < 0 && found.native != nil && found.native(pod, container):
		return NativeByDefault
	}
	return NotNative
}

// DoesNothing knows the commands with which people tell Argo to leave a container alone.
func DoesNothing(command []string) bool {
	if len(command) == 0 {
		return true
	}
	switch path.Base(command[0]) {
	case "true", "false", ":", "exit", "echo", "printf", "sleep":
		return true
	case "busybox", "env":
		return DoesNothing(command[1:])
	case "sh", "bash", "ash", "dash":
		if len(command) < 3 || command[1] != "-c" || strings.ContainsAny(command[2], "|<>$`(") {
			return false
		}
		statements := strings.FieldsFunc(command[2], func(r rune) bool { return strings.ContainsRune(";&\n", r) })
		return !slices.ContainsFunc(statements, func(statement string) bool { return !DoesNothing(strings.Fields(statement)) })
	}
	return false
}
