package webhook

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// entry is the path that one entry of a MutatingWebhookConfiguration calls.
//
// A sidecar is moved only in the API server's second pass over the webhooks, when the others have had their last word.
// A call does not say which pass it is in. So moveEntry comes first and waits for a mark, which markEntry then
// leaves. That change is also what makes the API server call moveEntry again.
type entry string

const (
	// moveEntry is not soleEntry's path, where a replica of an earlier release would move a sidecar in the first pass.
	moveEntry entry = "/move"
	markEntry entry = "/mark"
	// soleEntry does the work of both, for a configuration with one entry.
	soleEntry entry = "/mutate"
)

// mark is kept in the pod's selfLink, which nothing else uses any more. The API server clears that field before
// admission and again before it stores the pod. So no mark comes with a pod, and none stays if a later call fails.
type mark string

// markFor tells apart two releases that serve one pod: the first pass of one comes after the mark of the other.
func markFor(host string) mark { return mark("podsweep:" + host) }

func (m mark) on(pod *corev1.Pod) bool {
	return slices.Contains(strings.Fields(pod.GetSelfLink()), string(m))
}

func (m mark) marking(pod *corev1.Pod, by entry) (p patch) {
	p.addText("/metadata/selfLink", strings.TrimSpace(pod.GetSelfLink()+" "+string(m)))
	if by == soleEntry && ptr.Deref(pod.Spec.PreemptionPolicy, "") == corev1.PreemptLowerPriority {
		// A webhook's own change does not get it called again, but one by the API server does. That puts this
		// default back at the start of the second pass, and the pod means the same without it.
		p = append(p, operation{Op: "remove", Path: "/spec/preemptionPolicy"})
	}
	return p
}
