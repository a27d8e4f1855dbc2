package node

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	// termWindow is the time from TERM to KILL. It is the least that the kubelet gives, and a
	// container that is behind a preStop hook, or is a native sidecar, may not have had TERM yet.
	termWindow = 2 * time.Second

	// kubeletAllowance is how long after a deadline a kubelet may still be meeting it. It counts
	// from when it heard of the delete, and adds termWindow after a preStop hook that overran.
	kubeletAllowance = 10 * time.Second
)

// reason is why a pod's containers are stopped, or left alone.
type reason string

const (
	notFromAPI     reason = "NotFromAPI"
	notCovered     reason = "NotCovered"
	notDeleted     reason = "NotDeleted"
	ordinaryDelete reason = "OrdinaryDelete"

	podGone        reason = "PodGone"
	podForced      reason = "PodForced"
	graceShortened reason = "GraceShortened"
	graceOverrun   reason = "GraceOverrun"
)

// causes has the reasons to stop.
var causes = map[reason]string{
	podGone:        "the pod's object is gone",
	podForced:      "the pod was force-deleted, and only a finalizer keeps its object",
	graceShortened: "a later delete shortened the pod's grace period, and that has ended",
	graceOverrun:   "the grace period that the pod was deleted with has ended, and the kubelet has not enforced it",
}

// decision is to stop, to wait until due, or with neither to leave the pod alone.
type decision struct {
	reason reason
	stop   bool
	// due is zero for a pod that is gone: nothing says since when.
	due time.Time
}

// scope is the pods that the agent covers.
type scope struct {
	// namespaces is empty for all of them.
	namespaces []string
	excluded   []string
	selector   labels.Selector
}

func (s scope) hasNamespace(name string) bool {
	return (len(s.namespaces) == 0 || slices.Contains(s.namespaces, name)) && !slices.Contains(s.excluded, name)
}

// decide says what to do about a sandbox's running containers. p is the pod of that UID, or nil if there is none.
// On the cache the answer only selects pods to read live.
func decide(s scope, box sandbox, p *pod, now time.Time) decision {
	switch {
	case !box.fromAPI:
		// The API server never has a static pod's UID, so it would always look gone.
		return decision{reason: notFromAPI}
	case !s.hasNamespace(box.ref.Namespace):
		return decision{reason: notCovered}
	case p == nil && s.selector.Matches(box.labels):
		return decision{reason: podGone, stop: true}
	case p == nil || !s.selector.Matches(p.labels):
		return decision{reason: notCovered}
	case p.mirror:
		return decision{reason: notFromAPI}
	case p.deadline.IsZero():
		return decision{reason: notDeleted}
	}

	at := func(r reason, due time.Time) decision { return decision{reason: r, stop: !now.Before(due), due: due} }
	switch forced := p.deleteGrace == 0 && p.specGrace > 0; {
	case forced && p.held:
		return at(podForced, p.deadline)
	case forced:
		// The API server writes the grace first, and removes the object a moment later.
		return at(podGone, p.deadline)
	case p.shortened:
		return at(graceShortened, p.deadline)
	case p.deleteGrace != p.specGrace:
		// The object does not say whether this grace came with the first delete, which the kubelet
		// honours, or with a later one. The runtime does: by this time the former has no containers left.
		return at(graceOverrun, p.deadline.Add(kubeletAllowance))
	}
	return decision{reason: ordinaryDelete}
}
