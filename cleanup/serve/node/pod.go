package node

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// pod is what the agent needs of a pod's object. It is never changed once shared.
type pod struct {
	uid     types.UID
	labels  labels.Set
	mirror  bool
	running bool
	// held is true if a finalizer keeps the object.
	held bool

	// deadline is zero until the pod is deleted. The API server counts it from the first delete, whichever
	// set the grace. If that gives a time in the past, newer ones write the present and a grace of 1 s.
	deadline               time.Time
	deleteGrace, specGrace int64
	// shortened is true if the agent saw the grace shrink.
	shortened bool
}

func readPod(object *corev1.Pod) *pod {
	_, mirror := object.Annotations[corev1.MirrorPodAnnotationKey]
	p := &pod{
		uid: object.UID, labels: object.Labels, mirror: mirror, running: object.Status.Phase == corev1.PodRunning,
		held:      len(object.Finalizers) > 0,
		specGrace: ptr.Deref(object.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds),
	}
	if object.DeletionTimestamp != nil {
		p.deadline, p.deleteGrace = object.DeletionTimestamp.Time, ptr.Deref(object.DeletionGracePeriodSeconds, p.specGrace)
	}
	return p
}

// following returns p with what an earlier version of it adds, if there is one.
func (p *pod) following(earlier *pod) *pod {
	if earlier == nil || earlier.deadline.IsZero() || p.deadline.IsZero() {
		return p
	}
	next := *p
	next.shortened = earlier.shortened || p.deleteGrace < earlier.deleteGrace
	// A delete after the deadline moves the timestamp forward, to the present.
	if earlier.deadline.Before(p.deadline) {
		next.deadline = earlier.deadline
	}
	return &next
}
