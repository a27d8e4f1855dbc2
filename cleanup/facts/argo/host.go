package argo

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Host is what podsweep keeps of a cluster node.
type Host struct {
	Name string
	// NotReady is since when it has not been Ready, or zero. Cause is then its own word for that.
	NotReady time.Time
	Cause    string
	// Has names the resources that it has any of.
	Has []corev1.ResourceName
}

// ReadHost reduces a cluster node to its facts.
func ReadHost(node *corev1.Node) *Host {
	h := &Host{Name: node.Name}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
			h.NotReady, h.Cause = condition.LastTransitionTime.Time, clip(words(condition.Reason, condition.Message))
		}
	}
	for name, quantity := range node.Status.Allocatable {
		if !quantity.IsZero() {
			h.Has = append(h.Has, name)
		}
	}
	return h
}
