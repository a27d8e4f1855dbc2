package why

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/nodes"
)

// lockKey tells apart the locks of two controllers, which each keep theirs in memory.
type lockKey struct {
	lock     argo.Lock
	instance string
}

func keyOf(lock argo.Lock, w *argo.Workflow) lockKey {
	if lock.InDatabase() {
		return lockKey{lock: lock}
	}
	return lockKey{lock, w.Instance}
}

type holding struct {
	workflow *argo.Workflow
	node     string
}

// index is what the known workflows say of each other.
type index struct {
	holders  map[lockKey][]holding
	children map[types.UID][]*argo.Workflow
	// unfinished goes by namespace.
	unfinished map[string][]*argo.Workflow
	// lines have the workflows that may be in line for a lock, in the order of Argo's queue.
	lines map[lockKey][]*argo.Workflow
	// throttled has the instances that hold workflows back for their parallelism.
	throttled map[string]bool
	locks     map[lockKey]*vertex
}

func (g *graph) indexed() *index {
	if g.index != nil {
		return g.index
	}
	x := &index{
		holders: map[lockKey][]holding{}, locks: map[lockKey]*vertex{}, lines: map[lockKey][]*argo.Workflow{}, throttled: map[string]bool{},
		children: map[types.UID][]*argo.Workflow{}, unfinished: map[string][]*argo.Workflow{},
	}
	for _, w := range slices.SortedFunc(g.world.Workflows(), inLine) {
		c := w.Course
		if w.Completed() || (w.Fault != "" && c.LabelledCompleted) {
			continue
		}
		for _, hold := range c.Holds {
			key := keyOf(hold.Lock, w)
			x.holders[key] = append(x.holders[key], holding{w, hold.Node})
		}
		x.unfinished[w.Namespace] = append(x.unfinished[w.Namespace], w)
		for _, parent := range w.Object().Parents() {
			x.children[parent.UID] = append(x.children[parent.UID], w)
		}
		x.throttled[w.Instance] = x.throttled[w.Instance] || postponed(w)
		for _, lock := range wanted(w) {
			x.lines[keyOf(lock, w)] = append(x.lines[keyOf(lock, w)], w)
		}
	}
	g.index = x
	return x
}

// wanted leaves out a lock that the whole workflow waits for alone, as nothing then keeps it from taking its turn.
func wanted(w *argo.Workflow) []argo.Lock {
	locks := slices.Clone(w.Course.Together)
	if _, waits := wholeWait(w); !waits && w.Course.Frontier == nil {
		locks = slices.AppendSeq(locks, maps.Keys(w.Course.LastHolders))
	}
	locks = append(locks, awaited(w.Course.Frontier)...)
	slices.Sort(locks)
	return slices.Compact(locks)
}

func awaited(frontier *nodes.Frontier) (locks []argo.Lock) {
	if frontier == nil {
		return nil
	}
	for _, wait := range frontier.Waits {
		if wait.Kind == nodes.ForLock {
			locks = append(locks, argo.Lock(wait.Lock))
		}
	}
	return locks
}

func inLine(a, b *argo.Workflow) int {
	return cmp.Or(cmp.Compare(b.Course.Priority, a.Course.Priority), a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
}
