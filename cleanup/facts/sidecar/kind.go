package sidecar

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/executor"
)

// Kind is what sidecars must have in common for one to tell how the others end. The namespace keeps one team from teaching podsweep about another's.
type Kind struct {
	Namespace string `json:"namespace"`
	Container string `json:"container"`
	Image     string `json:"image"`
}

// Habits are what sidecars of one kind have been seen to do. The zero value is a kind that is new.
type Habits struct {
	// NoShell is true once the kill command could not run in one, or failed there. Argo's signal does not reach it either.
	NoShell bool `json:"noShell,omitempty"`
	// Listens is true once one had a port or a probe.
	Listens bool `json:"listens,omitempty"`
	// Finishes is true once one has exited by itself after its step.
	Finishes bool `json:"finishes,omitempty"`
	// OutlivedSeconds is the longest wait that one which listens has sat out.
	OutlivedSeconds int `json:"outlivedSeconds,omitempty"`
}

// Kinds is never changed once made.
type Kinds map[Kind]Habits

// And forgets nothing of either.
func (h Habits) And(other Habits) Habits {
	return Habits{
		NoShell: h.NoShell || other.NoShell, Listens: h.Listens || other.Listens, Finishes: h.Finishes || other.Finishes,
		OutlivedSeconds: max(h.OutlivedSeconds, other.OutlivedSeconds),
	}
}

// And does the same for each kind.
func (k Kinds) And(other Kinds) Kinds {
	both := Kinds{}
	for _, side := range []Kinds{k, other} {
		for kind, habits := range side {
			both[kind] = both[kind].And(habits)
		}
	}
	return both
}

// Outlived reports whether one has sat out a wait of that length. What a shorter wait has taught does not count under a longer one.
func (h Habits) Outlived(wait time.Duration) bool {
	return h.OutlivedSeconds > 0 && h.OutlivedSeconds >= int(wait.Seconds())
}

// NamedBy reports whether one of the operator's recipes, or a built-in one, is about the kind.
func (k Kind) NamedBy(recipes []executor.Recipe) bool {
	_, found := find(&corev1.Container{Name: k.Container, Image: k.Image}, recipes)
	return found
}

// Recipe is a line of the config file that settles how the kind ends.
func (k Kind) Recipe(h Habits) string {
	stop := byKubelet
	if h.Finishes {
		stop = never
	}
	return fmt.Sprintf("{container: %q, image: %q, stop: %s}", k.Container, k.Image, stop)
}
