package why

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

// solution is what solve finds out about a vertex.
type solution struct {
	// next is the need that says most about it. root is where that leads.
	next *vertex
	root *Link
	// ends is true unless it waits for a deadlock. deadlocked is true if it is part of one.
	ends, deadlocked bool

	waiters []*vertex
	// open counts the needs that have not been seen to end.
	open    int
	visited bool
}

// solve passes "this can end" from the roots up to those that wait for them. What that does not reach waits for a deadlock.
func (g *graph) solve() {
	var free, spare, stuck []*vertex
	for _, v := range g.vertices {
		v.open = len(v.needs)
		for _, need := range v.needs {
			need.waiters = append(need.waiters, v)
		}
		switch {
		case v.open > 0:
		case v.State == Stuck:
			stuck = append(stuck, v)
		case v.spare:
			spare = append(spare, v)
		default:
			free = append(free, v)
		}
	}
	// In this order, so that a semaphore goes by a holder that is stuck only if all of them are.
	for _, roots := range [][]*vertex{free, spare, stuck} {
		passUp(roots)
	}
	blocked := slices.DeleteFunc(slices.Clone(g.vertices), func(v *vertex) bool { return v.ends })
	markDeadlocked(blocked)
	for _, v := range blocked {
		findDeadlock(v)
	}
}

func passUp(ending []*vertex) {
	for _, v := range ending {
		v.ends, v.root = true, &v.Link
	}
	for i := 0; i < len(ending); i++ {
		v := ending[i]
		for _, waiter := range v.waiters {
			if waiter.open--; waiter.ends || (waiter.open > 0 && !waiter.either) {
				continue
			}
			if waiter.next = v; !waiter.either {
				waiter.next = slices.MinFunc(waiter.needs, mostTelling)
			}
			waiter.ends, waiter.root = true, waiter.next.root
			ending = append(ending, waiter)
		}
	}
}

// mostTelling puts first what needs a person, then a step at work, and else keeps the rules' order.
func mostTelling(a, b *vertex) int {
	rank := func(v *vertex) int {
		switch {
		case v.deadlocked || (v.State == Stuck && len(v.needs) == 0):
			return 0
		case !v.ends || v.root.State == Stuck:
			return 1
		case v.State == Working:
			return 2
		}
		return 3
	}
	return rank(a) - rank(b)
}

// markDeadlocked peels off the vertices that nothing blocked waits for. The rest wait for each other.
func markDeadlocked(blocked []*vertex) {
	awaited := map[*vertex]int{}
	for _, v := range blocked {
		v.deadlocked = true
		for _, need := range v.needs {
			awaited[need]++
		}
	}
	loose := slices.DeleteFunc(slices.Clone(blocked), func(v *vertex) bool { return awaited[v] > 0 })
	for i := 0; i < len(loose); i++ {
		loose[i].deadlocked = false
		for _, need := range loose[i].needs {
			if awaited[need]--; awaited[need] == 0 && !need.ends {
				loose = append(loose, need)
			}
		}
	}
	for _, v := range blocked {
		needs := v.needs
		if v.deadlocked {
			needs = slices.DeleteFunc(slices.Clone(needs), func(need *vertex) bool { return need.ends })
		}
		if v.next = slices.MinFunc(needs, mostTelling); v.deadlocked && v.of == nil && !v.either {
			v.State, v.Reason = Stuck, policy.Deadlock
		}
	}
}

// findDeadlock follows a blocked vertex until it meets a root, or itself.
func findDeadlock(v *vertex) {
	var path []*vertex
	for ; v.root == nil && !v.visited; v = v.next {
		v.visited, path = true, append(path, v)
	}
	root := v.root
	if root == nil {
		root = deadlock(path[slices.Index(path, v):])
	}
	for _, passed := range path {
		passed.root = root
	}
}

// deadlock offers up the youngest workflow of a cycle, which has the least work to lose. One with a finalizer would keep its locks.
func deadlock(cycle []*vertex) *Link {
	link, names := &Link{State: Stuck, Reason: policy.Deadlock}, sets.New[string]()
	var first, youngest *argo.Workflow
	for _, v := range cycle {
		link.Since = latest(link.Since, v.Since)
		w := v.of
		if w == nil {
			continue
		}
		if names.Insert(w.Name); first == nil || cmp.Or(cmp.Compare(w.Name, first.Name), cmp.Compare(w.Namespace, first.Namespace)) < 0 {
			first = w
		}
		if !w.Deadline.IsZero() {
			link.Detail = fmt.Sprintf("workflow %s has a deadline, and Argo may fail it by itself at %s", w.Name, w.Deadline.UTC().Format(time.RFC3339))
		}
		if len(w.Course.Finalizers) == 0 && (youngest == nil || cmp.Or(w.Created.Compare(youngest.Created), cmp.Compare(w.Name, youngest.Name)) > 0) {
			youngest = w
		}
	}
	link.Subject, link.Says = Subject{KindDeadlock, first.Namespace, first.Name}, "workflows "+text.Some(sets.List(names))+" wait for each other"
	if len(names) == 1 {
		link.Says = "workflow " + first.Name + " waits for a lock that it holds itself"
	}
	link.Remedy = "Each has a finalizer, so the one that you delete keeps its locks until you remove that too."
	if youngest != nil {
		link.Remedy = fmt.Sprintf("This deletes workflow %s with what it has done so far, and frees its locks:", youngest.Name)
		link.Command = fmt.Sprintf("kubectl delete workflow -n %s %s", youngest.Namespace, youngest.Name)
	}
	return link
}

// state is that of a workflow, or of the part of one that holds a lock.
func (v *vertex) state() State {
	if v.next == nil {
		return Finished
	}
	return v.next.State
}
