package team

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Namespace is what podsweep keeps of a Namespace.
type Namespace struct {
	Name            string
	UID             types.UID
	ResourceVersion string
	// Selected is false if its labels put it out of podsweep's scope.
	Selected    bool
	Terminating bool
	Labels      labels.Set
	Team        *Settings
}

// ReadNamespace reduces a Namespace to its facts. ignored is as for Read.
func ReadNamespace(namespace *corev1.Namespace, selector labels.Selector, ignored ...string) *Namespace {
	return &Namespace{
		Name: namespace.Name, UID: namespace.UID, ResourceVersion: namespace.ResourceVersion, Terminating: namespace.DeletionTimestamp != nil,
		Selected: selector.Matches(labels.Set(namespace.Labels)), Labels: namespace.Labels, Team: ReadOwner(&namespace.ObjectMeta, ignored...),
	}
}

// Equal leaves out the version. It is false if other is nil.
func (n *Namespace) Equal(other *Namespace) bool {
	return other != nil && n.UID == other.UID && maps.Equal(n.Labels, other.Labels) && ptr.Equal(n.Team, other.Team)
}
