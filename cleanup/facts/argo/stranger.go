package argo

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
)

// Stranger is an injected sidecar that no recipe names.
type Stranger struct {
	Image string
	// Listens is true if it has a port or a probe, as a proxy does.
	Listens bool
}

// KindOf takes a container that is a Stranger.
func (p *Pod) KindOf(c Container) sidecar.Kind {
	return sidecar.Kind{Namespace: p.Namespace, Container: c.Name, Image: c.Stranger.Image}
}

// mayTeach is false for a container whose end, if it has come, says nothing of its kind. Nearly all of a backlog is like that.
func mayTeach(pod *corev1.Pod, c Container) bool {
	targets := func(e corev1.EphemeralContainer) bool { return e.TargetContainerName == c.Name }
	// The kubelet gives a reason when it ends a whole pod, as by eviction or for its deadline.
	return c.State != Exited || (c.ExitCode == 0 && pod.Status.Reason == "" && pod.Labels[CompletedLabel] != "true" &&
		!slices.ContainsFunc(pod.Spec.EphemeralContainers, targets))
}

func readStranger(spec *corev1.Container) *Stranger {
	return &Stranger{
		Image:   spec.Image,
		Listens: len(spec.Ports) > 0 || spec.ReadinessProbe != nil || spec.LivenessProbe != nil || spec.StartupProbe != nil,
	}
}
