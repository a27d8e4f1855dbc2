package settings

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Watched returns the namespaces to watch, sorted, where "" stands for all.
func (s Settings) Watched() []string {
	if len(s.Namespaces) == 0 {
		return []string{""}
	}
	return sets.List(sets.New(s.Namespaces...).Delete(s.ExcludeNamespaces...))
}

// ServesNamespace goes by the name alone, and not by NamespaceSelector.
func (s Settings) ServesNamespace(name string) bool {
	return (len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, name)) && !slices.Contains(s.ExcludeNamespaces, name)
}

// SharesANamespace goes by the names alone.
func (s Settings) SharesANamespace(other Settings) bool {
	both := func(name string) bool { return s.ServesNamespace(name) && other.ServesNamespace(name) }
	return len(s.Namespaces)+len(other.Namespaces) == 0 || slices.ContainsFunc(slices.Concat(s.Namespaces, other.Namespaces), both)
}

// SharesPods is false for two shards: those that differ in their namespaces, in a selector that both have, or in their Argo instance.
func (s Settings) SharesPods(other Settings) bool {
	differ := func(a, b string) bool { return a != b && a != "" && b != "" }
	ours, theirs := s.Argo.InstanceID, other.Argo.InstanceID
	return s.SharesANamespace(other) && !differ(s.Selector, other.Selector) && !differ(s.NamespaceSelector, other.NamespaceSelector) &&
		(ours == nil || theirs == nil || *ours == *theirs)
}

// PlaceIn gives the Lease and the state ConfigMap podsweep's own namespace, unless they have one.
func (s *Settings) PlaceIn(own string) {
	s.Lease.Namespace = cmp.Or(s.Lease.Namespace, own)
	s.State.Namespace = cmp.Or(s.State.Namespace, s.Lease.Namespace)
}

// LeaseName is Lease, with a name if it has none.
func (s Settings) LeaseName() types.NamespacedName {
	return types.NamespacedName{Namespace: s.Lease.Namespace, Name: cmp.Or(s.Lease.Name, s.shardName())}
}

// StateName is the same for State. It is empty if there is no such ConfigMap, as in a dry run.
func (s Settings) StateName() types.NamespacedName {
	if s.State.Namespace == "" || !s.Writes() {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: s.State.Namespace, Name: cmp.Or(s.State.Name, s.shardName()+"-state")}
}

var derivedStateName = regexp.MustCompile(`^podsweep-[0-9a-f]{10}-state$`)

// IsDerivedStateName reports whether StateName may have made up the name.
func IsDerivedStateName(name string) bool { return derivedStateName.MatchString(name) }

// shardName keeps installs with other scopes from shutting each other out. Replicas of two releases meet during an upgrade, so it must never change.
func (s Settings) shardName() string {
	// The instance with no ID is not the instance that the ConfigMap names, and no ID has a space in it.
	instance := ptr.Deref(s.Argo.InstanceID, "as configured")
	scope := fmt.Appendf(nil, "%q %q %q %q %q %q %q %q",
		s.Watched(), sets.List(sets.New(s.ExcludeNamespaces...)), s.Selector, instance, s.Argo.Namespace, s.Argo.ConfigMap, s.Stop, s.GC)
	shard := sha256.Sum256(append(scope, s.NamespaceSelector...))
	return fmt.Sprintf("podsweep-%x", shard[:5])
}
