package settings

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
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

// SharesPods is false for two shards: those whose namespaces, selectors or Argo instances rule each other out.
func (s Settings) SharesPods(other Settings) bool {
	apart := func(a, b string) bool { return rulesOut(a, b) || rulesOut(b, a) }
	ours, theirs := s.Argo.InstanceID, other.Argo.InstanceID
	return s.SharesANamespace(other) && !apart(s.Selector, other.Selector) && !apart(s.NamespaceSelector, other.NamespaceSelector) &&
		(ours == nil || theirs == nil || *ours == *theirs)
}

// rulesOut is true if one selector asks for a label to have some values, and the other takes none of them.
func rulesOut(selector, other string) bool {
	// Both were checked as they were set.
	asks, _ := labels.ParseToRequirements(selector)
	takes, _ := labels.ParseToRequirements(other)
	for _, asked := range asks {
		for _, taken := range takes {
			fits := func(value string) bool { return taken.Matches(labels.Set{asked.Key(): value}) }
			positive := slices.Contains([]selection.Operator{selection.Equals, selection.DoubleEquals, selection.In}, asked.Operator())
			if positive && asked.Key() == taken.Key() && !slices.ContainsFunc(asked.ValuesUnsorted(), fits) {
				return true
			}
		}
	}
	return false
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
