package policy

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
)

// Mode says whether a kind of action is taken, only reported, or not considered.
type Mode string

// The modes. Any other value, the zero one too, acts as Off.
const (
	Enforce Mode = "enforce"
	Observe Mode = "observe"
	Off     Mode = "off"
)

// On reports whether actions are at least considered.
func (m Mode) On() bool { return m == Enforce || m == Observe }

// Settings are the operator's choices. A nil duration turns its feature off.
type Settings struct {
	Stop Mode
	GC   Mode
	// KubeletStop allows the image patch.
	KubeletStop bool
	// Claims lets podsweep keep Argo from signalling, and has it wait where it has not.
	Claims bool
	// UnknownSidecarWait is how long a sidecar with no shell and no recipe may run after its step.
	UnknownSidecarWait *time.Duration
	// WaitTimeout is how long the uploader may run on after its TERM.
	WaitTimeout *time.Duration
	// FailUnstartableAfter is how long a step that cannot start is left before its pod is failed.
	FailUnstartableAfter *time.Duration
	// RetainSucceeded and RetainFailed are how long after a workflow has ended
	// that way the pods that podGC keeps are deleted.
	RetainSucceeded *time.Duration
	RetainFailed    *time.Duration
	// ForceDeleteLostAfter is how long past its deadline a Terminating pod on a lost node is forced.
	ForceDeleteLostAfter *time.Duration

	// TeamSettings lets the podsweep/* annotations of a Namespace, a Workflow or a pod change the modes, the retention periods and FailUnstartableAfter.
	TeamSettings bool

	// Brake is what a person, or the cap on deletes, has paused.
	Brake Brake
	// Unpatchable holds the workflows that an image patch has cost an attempt at a step. It is never changed once set.
	Unpatchable sets.Set[types.UID]
	// Kinds is what has been learned of sidecars that no recipe names.
	Kinds sidecar.Kinds
	// Unclaiming is true while podsweep is about to end, or to lose its rights.
	Unclaiming bool

	Argo argo.Settings
	// Paused says why Argo's settings are in doubt. While it is set, GC deletes nothing.
	Paused string

	// Demand is set when a person or a workflow step has asked for particular pods.
	Demand *Demand
}

// Observing returns the settings with whatever they enforce only observed.
func (s Settings) Observing() Settings {
	for _, mode := range []*Mode{&s.Stop, &s.GC} {
		if *mode == Enforce {
			*mode = Observe
		}
	}
	return s
}
