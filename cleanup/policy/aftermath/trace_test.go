package aftermath

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
)

func TestAChainOfOwnersLeadsToTheNearestEndedWorkflow(t *testing.T) {
	parent, child := &argo.Workflow{Namespace: "data", Name: "parent", UID: "parent"}, &argo.Workflow{Namespace: "data", Name: "child", UID: "child"}
	index := NewIndex()
	ref := func(name string) owned.Ref {
		return owned.Ref{Key: owned.Key{Kind: schema.GroupKind{Kind: "Thing"}, NamespacedName: types.NamespacedName{Namespace: "data", Name: name}}, UID: types.UID(name)}
	}
	add := func(name string, owners ...owned.Ref) *owned.Object {
		index.Add(&owned.Object{Ref: ref(name), Owners: owners})
		return index.Get(ref(name).Key)
	}
	child.Child = &owned.Object{Ref: child.Object().Ref, Owners: []owned.Ref{parent.Object().Ref}}
	index.Add(parent.Object(), child.Object())
	top, below := add("top", parent.Object().Ref), add("below", child.Object().Ref)
	add("middle", ref("gone"), ref("top"))
	add("hen", ref("egg"))
	add("egg", ref("hen"))
	earlier := ref("top")
	earlier.UID = "earlier"

	tracer := NewTracer(index, []*argo.Workflow{parent, child})
	assert.Equal(t, Root{parent, top}, tracer.Trace(add("deep", ref("middle"))))
	assert.Equal(t, Root{child, below}, tracer.Trace(below))
	assert.Equal(t, Root{parent, child.Child}, NewTracer(index, []*argo.Workflow{parent}).Trace(below))
	assert.Zero(t, tracer.Trace(add("orphan", ref("gone"))))
	assert.Empty(t, tracer.Faults)

	assert.Zero(t, tracer.Trace(add("chick", ref("hen"))))
	assert.Zero(t, tracer.Trace(add("old", earlier)))
	assert.Equal(t, []string{
		"thing/hen in namespace data is in a cycle of owners.",
		"thing/old in namespace data is owned by another thing/top than the one that is there now.",
	}, sets.List(tracer.Faults))
}
