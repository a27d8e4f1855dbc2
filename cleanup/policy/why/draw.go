package why

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// fewOf bounds what is drawn beside each link of a chain.
	fewOf = 3
	// Of a chain that is longer than both, only the first links and the last are drawn. Two links lead from one workflow to the next.
	firstLinks, lastLinks = 4, 3
)

// Branch is one line of a tree. It belongs to the last one before it that is less deep.
type Branch struct {
	Depth int `json:"depth"`
	Link
}

// Draw returns the chain from the workflow to its root, each link with a few of the others that stand beside it.
func (v Verdict) Draw() (tree []Branch) {
	if v.Cause == nil {
		return nil
	}
	// Each of these stands for its needs. Its next is the link that the chain goes on with.
	var forks []*vertex
	met := map[*vertex]bool{}
	at := v.vertex
	for ; at.next != nil && !met[at]; at = at.next {
		// A cycle ends at a workflow that has been named.
		if met[at] = true; !at.next.either && (!met[at.next] || at.next.of != nil) {
			forks = append(forks, at)
		}
	}
	depth := 0
	for i, fork := range forks {
		if left := len(forks) - firstLinks - lastLinks; left > 1 && i >= firstLinks && i < firstLinks+left {
			if i == firstLinks {
				tree, depth = append(tree, Branch{depth, Link{Says: fmt.Sprintf("and so on, for %d more links", left)}}), depth+1
			}
			continue
		}
		others := slices.DeleteFunc(slices.Clone(fork.needs), func(need *vertex) bool { return need == fork.next })
		slices.SortStableFunc(others, mostTelling)
		for _, other := range others[:min(len(others), fewOf)] {
			tree = append(tree, Branch{depth, v.drawn(other, true)})
		}
		if more := len(others) - fewOf; more > 0 {
			tree = append(tree, Branch{depth, Link{Says: fmt.Sprintf("and %d more", more)}})
		}
		tree, depth = append(tree, Branch{depth, v.drawn(fork.next, false)}), depth+1
	}
	if v.Root.Kind == KindDeadlock {
		tree = append(tree, Branch{depth, *v.Root})
	}
	return tree
}

// drawn words a workflow's link. One beside the chain has no branches, so it says what it waits for itself.
func (v Verdict) drawn(at *vertex, aside bool) Link {
	link := at.Link
	if at.of == nil {
		return link
	}
	name := link.Name
	if link.Namespace != v.Namespace {
		name = link.Namespace + "/" + name
	}
	link.State = at.state()
	link.Says = fmt.Sprintf("workflow %s is %s", name, strings.ToLower(string(link.State)))
	if aside && at.next != nil {
		link.Says += ": " + at.next.Says
	}
	return link
}
