package argo

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/owned"
)

// Holder is a pod of any kind, or a volume claim: something that costs money for as long as it is there.
type Holder struct {
	*owned.Object
	// ByArgo is true for a pod that Argo's controller has made.
	ByArgo bool
	// Reserved is that of a pod which is on a cluster node.
	Reserved *Resources
	// Mounts names the claims that a pod uses.
	Mounts []string
	// Bytes is the size of a claim.
	Bytes int64
}

// ReadRunningPod returns nil for one that has ended, or is on its way out.
func ReadRunningPod(pod *corev1.Pod) *Holder {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	kind, _ := identify(pod)
	h := &Holder{Object: owned.Read(owned.PodKind, &pod.ObjectMeta), ByArgo: kind != Foreign}
	if pod.Spec.NodeName != "" {
		h.Reserved = reserved(pod)
	}
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			h.Mounts = append(h.Mounts, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			h.Mounts = append(h.Mounts, pod.Name+"-"+volume.Name)
		}
	}
	return h
}

// ReadVolumeClaim returns nil for one that has been deleted. One that is not bound yet has the size that it asks for.
func ReadVolumeClaim(claim *corev1.PersistentVolumeClaim) *Holder {
	if claim.DeletionTimestamp != nil {
		return nil
	}
	size := max(claim.Status.Capacity.Storage().Value(), claim.Spec.Resources.Requests.Storage().Value())
	return &Holder{Object: owned.Read(owned.ClaimKind, &claim.ObjectMeta), Bytes: size}
}
