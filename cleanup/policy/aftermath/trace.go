package aftermath

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
)

// Root is where a chain of owners reaches an ended workflow.
type Root struct {
	Workflow *argo.Workflow
	// Top is the object in the chain that the workflow itself owns.
	Top *owned.Object
}

// Tracer follows chains of owners up to some workflows. It visits each object once.
type Tracer struct {
	// Faults are sentences about references that lead nowhere, though they look as if they should.
	Faults sets.Set[string]

	index *Index
	ended map[types.UID]*argo.Workflow
	roots map[owned.Ref]Root
	// open holds the objects whose chain is being followed.
	open sets.Set[owned.Ref]
}

// NewTracer takes an index that has the ended workflows too.
func NewTracer(index *Index, ended []*argo.Workflow) *Tracer {
	t := &Tracer{Faults: sets.New[string](), index: index, ended: map[types.UID]*argo.Workflow{}, roots: map[owned.Ref]Root{}, open: sets.New[owned.Ref]()}
	for _, w := range ended {
		t.ended[w.UID] = w
	}
	return t
}

// Trace returns the nearest of the workflows above an object, or the zero Root.
func (t *Tracer) Trace(o *owned.Object) (root Root) {
	if root, known := t.roots[o.Ref]; known {
		return root
	}
	if t.open.Has(o.Ref) {
		t.fault(o, "is in a cycle of owners")
		return Root{}
	}
	t.open.Insert(o.Ref)
	for _, ref := range o.Owners {
		if found := t.through(o, ref); root.Workflow == nil {
			root = found
		}
	}
	t.open.Delete(o.Ref)
	t.roots[o.Ref] = root
	return root
}

func (t *Tracer) through(o *owned.Object, ref owned.Ref) Root {
	switch w, owner := t.ended[ref.UID], t.index.Get(ref.Key); {
	case w != nil && w.Object().Ref == ref:
		return Root{w, o}
	case w != nil && w.Namespace != o.Namespace:
		t.fault(o, fmt.Sprintf("names workflow %s/%s as its owner, which Kubernetes does not allow across namespaces", w.Namespace, w.Name))
	case owner == nil:
	case owner.UID == ref.UID:
		return t.Trace(owner)
	case t.ended[owner.UID] != nil || (!t.open.Has(owner.Ref) && t.Trace(owner).Workflow != nil):
		t.fault(o, fmt.Sprintf("is owned by another %s than the one that is there now", Label(owner.Key)))
	}
	return Root{}
}

func (t *Tracer) fault(o *owned.Object, words string) {
	t.Faults.Insert(fmt.Sprintf("%s in namespace %s %s.", Label(o.Key), o.Namespace, words))
}

// Label names an object as people do, as in job/cruncher.
func Label(key owned.Key) string {
	if key.Kind == owned.WorkflowKind {
		return "wf/" + key.Name
	}
	return strings.ToLower(key.Kind.Kind) + "/" + key.Name
}
