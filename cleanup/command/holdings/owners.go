package holdings

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
	"github.com/podsweep/podsweep/cleanup/text"
)

// longestChain bounds the rounds of requests. Chains seldom have more than four owners.
const longestChain = 32

var errTooLong = fmt.Errorf("podsweep follows a chain of owners for %d steps", longestChain)

// failure is that of the kinds which could not be read for one cause.
type failure struct {
	kinds string
	err   error
}

// readOwners adds to the index the holders and all that is above them, a level at a time.
// It tells only of what it has missed in the namespaces of the ended workflows.
func readOwners(ctx context.Context, client *kube.Client, index *aftermath.Index, holders []*argo.Holder, ended []*argo.Workflow) []failure {
	r := ownerReader{kinds: client.Kinds(), index: index, asked: sets.New[owned.Key](), namespaces: sets.New[string](), failed: map[schema.GroupKind]error{}}
	var level []*owned.Object
	for _, h := range holders {
		level = append(level, h.Object)
	}
	index.Add(level...)
	for _, w := range ended {
		r.namespaces.Insert(w.Namespace)
		level = append(level, w.Object())
	}
	for depth := 0; len(level) > 0; depth++ {
		level = r.above(ctx, level, depth)
	}
	return r.failures()
}

type ownerReader struct {
	kinds      *kube.Kinds
	index      *aftermath.Index
	asked      sets.Set[owned.Key]
	namespaces sets.Set[string]
	failed     map[schema.GroupKind]error
}

// above returns the owners of some objects that it has not returned before.
func (r ownerReader) above(ctx context.Context, level []*owned.Object, depth int) (owners []*owned.Object) {
	var keys []owned.Key
	lacking := map[schema.GroupKind][]types.NamespacedName{}
	for _, o := range level {
		for _, owner := range o.Owners {
			if r.asked.Has(owner.Key) {
				continue
			}
			if r.asked.Insert(owner.Key); r.index.Get(owner.Key) == nil {
				lacking[owner.Kind] = append(lacking[owner.Kind], owner.NamespacedName)
			}
			keys = append(keys, owner.Key)
		}
	}
	var reading sync.WaitGroup
	var mu sync.Mutex
	for kind, names := range lacking {
		reading.Go(func() {
			found, err := r.read(ctx, kind, names, depth)
			mu.Lock()
			defer mu.Unlock()
			r.index.Add(found...)
			if err != nil && slices.ContainsFunc(names, func(name types.NamespacedName) bool { return r.namespaces.Has(name.Namespace) }) {
				r.failed[kind] = err
			}
		})
	}
	reading.Wait()
	for _, key := range keys {
		if owner := r.index.Get(key); owner != nil {
			owners = append(owners, owner)
		}
	}
	return owners
}

func (r ownerReader) read(ctx context.Context, kind schema.GroupKind, names []types.NamespacedName, depth int) ([]*owned.Object, error) {
	if depth >= longestChain {
		return nil, errTooLong
	}
	source, err := r.kinds.Source(kind)
	if source == nil {
		return nil, err
	}
	if kind == owned.JobKind {
		// Those that have ended bear on which step has made which.
		names = slices.Clone(names)
		for i := range names {
			names[i].Name = ""
		}
	}
	return kube.Gather(ctx, names, source)
}

func (r ownerReader) failures() (all []failure) {
	kinds, errs := map[string][]string{}, map[string]error{}
	for kind, err := range r.failed {
		kinds[kube.ListFailure(err)], errs[kube.ListFailure(err)] = append(kinds[kube.ListFailure(err)], kind.String()), err
	}
	for _, key := range slices.Sorted(maps.Keys(kinds)) {
		all = append(all, failure{text.Some(slices.Sorted(slices.Values(kinds[key]))), errs[key]})
	}
	return all
}
