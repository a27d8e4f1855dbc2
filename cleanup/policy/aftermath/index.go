// Package aftermath says what an ended workflow still runs, and which of that may be stopped. It does no I/O.
package aftermath

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/owned"
)

// Index holds objects by their names, and by the workflows that they name as owners.
type Index struct {
	objects map[owned.Key]*owned.Object
	// naming is by the workflow's name alone: a reference does not say in which namespace its writer meant.
	naming map[string][]owned.Key
}

// NewIndex returns an empty one.
func NewIndex() *Index {
	return &Index{objects: map[owned.Key]*owned.Object{}, naming: map[string][]owned.Key{}}
}

// Add keeps the first object of each name.
func (x *Index) Add(objects ...*owned.Object) {
	for _, o := range objects {
		if o == nil || x.objects[o.Key] != nil {
			continue
		}
		x.objects[o.Key] = o
		for i, owner := range o.Owners {
			again := slices.ContainsFunc(o.Owners[:i], func(earlier owned.Ref) bool { return earlier.Key == owner.Key })
			if owner.Kind == owned.WorkflowKind && !again {
				x.naming[owner.Name] = append(x.naming[owner.Name], o.Key)
			}
		}
	}
}

// Get returns nil for an object that is not there.
func (x *Index) Get(key owned.Key) *owned.Object { return x.objects[key] }

// Naming returns the objects that name the workflow as an owner, rightly or not.
func (x *Index) Naming(parent owned.Ref) (objects []*owned.Object) {
	for _, key := range x.naming[parent.Name] {
		o := x.objects[key]
		if o.Namespace == parent.Namespace || slices.ContainsFunc(o.Owners, func(owner owned.Ref) bool { return owner.UID == parent.UID }) {
			objects = append(objects, o)
		}
	}
	return objects
}

// above returns all the owners of an object, and theirs, as far as they are known.
func (x *Index) above(o *owned.Object) sets.Set[owned.Ref] {
	found := sets.New[owned.Ref]()
	for queue := slices.Clone(o.Owners); len(queue) > 0; queue = queue[1:] {
		if owner := x.objects[queue[0].Key]; owner != nil && owner.Ref == queue[0] && !found.Has(owner.Ref) {
			queue = append(queue, owner.Owners...)
		}
		found.Insert(queue[0])
	}
	return found
}
