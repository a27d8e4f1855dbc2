package why

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const (
	// patience is many times what a healthy Argo takes to get to a workflow.
	patience = 2 * time.Minute
	// doubt is how long to watch a state that no object gives a time for, and that may be on its way through Argo's queue.
	doubt = time.Minute
)

// vertex is something that has to end. One that needs nothing is a root, and its Link says whether it will.
type vertex struct {
	Link
	needs []*vertex
	// either is true if one of the needs is enough, as for the holders of a semaphore. Such a vertex is not drawn.
	either bool
	// spare is a way out that may not be one, such as a holder that is out of sight. It counts only where no other works.
	spare bool
	// of is set for a workflow, and for the part of one that holds a lock.
	of *argo.Workflow

	solution
}

// graph has the workflows that were asked about, and all that they wait for.
type graph struct {
	world World
	now   time.Time

	vertices  []*vertex
	workflows map[types.UID]*parts
	// ungrown are the workflows whose needs have yet to be found. A chain of thousands would be too deep for calls.
	ungrown []*parts
	// index is nil until a workflow waits for another.
	index    *index
	quotas   map[string]*finishedPods
	idleness map[types.UID]bool
	// resources are those that any cluster node has.
	resources map[corev1.ResourceName]bool
}

// parts are the vertices of one workflow: itself, and its holders of locks by node ID.
type parts struct {
	whole   *vertex
	holders map[string]*vertex
	// under has the needs of each holder, once the workflow has been grown.
	under map[string][]*vertex
}

func newGraph(world World, now time.Time) *graph {
	return &graph{world: world, now: now, workflows: map[types.UID]*parts{}, quotas: map[string]*finishedPods{}, idleness: map[types.UID]bool{}}
}

func (g *graph) add(link Link, needs ...*vertex) *vertex {
	link.Since = link.Since.UTC()
	v := &vertex{Link: link, needs: needs}
	g.vertices = append(g.vertices, v)
	return v
}

func (g *graph) oneOf(needs []*vertex) *vertex {
	v := g.add(Link{}, needs...)
	v.either = true
	return v
}

func (g *graph) workflow(w *argo.Workflow) *parts {
	p := g.workflows[w.UID]
	if p == nil {
		p = &parts{whole: g.add(Link{Subject: subjectOf(w), State: Finished})}
		p.whole.of, g.workflows[w.UID], g.ungrown = w, p, append(g.ungrown, p)
	}
	return p
}

// holder is the part of a workflow that has to end before it gives up a lock.
func (g *graph) holder(w *argo.Workflow, node string) *vertex {
	p := g.workflow(w)
	if node == "" {
		return p.whole
	}
	if p.holders == nil {
		p.holders = map[string]*vertex{}
	}
	if p.holders[node] == nil {
		p.holders[node] = g.add(Link{Subject: subjectOf(w)})
		p.holders[node].of = w
	}
	return p.holders[node]
}

func (g *graph) grow() {
	for len(g.ungrown) > 0 {
		p := g.ungrown[0]
		g.ungrown = g.ungrown[1:]
		s := &situation{graph: g, Workflow: p.whole.of, Course: p.whole.of.Course, parts: p}
		s.findNeeds()
	}
	for _, p := range g.workflows {
		for node, holder := range p.holders {
			if holder.needs = p.under[node]; len(holder.needs) == 0 {
				holder.needs = []*vertex{g.standIn(p)}
			}
		}
	}
}

// standIn is for a holder with no known needs, as its nodes are offloaded or it is between two steps. The workflow's own first root stands in.
func (g *graph) standIn(p *parts) *vertex {
	for _, need := range p.whole.needs[:min(len(p.whole.needs), fewOf)] {
		if len(need.needs) == 0 {
			return need
		}
	}
	return g.add(Link{Subject: p.whole.Subject, State: Waiting, Reason: policy.ArgosTurn, Says: "it has yet to give up the lock"})
}

func subjectOf(w *argo.Workflow) Subject { return Subject{KindWorkflow, w.Namespace, w.Name} }

// lasted is false for a time that is not known.
func (g *graph) lasted(since time.Time, period time.Duration) bool {
	return !since.IsZero() && g.now.Sub(since) >= period
}

// after makes a link that waits a stuck one, once it has lasted for the period.
func (g *graph) after(period time.Duration, link Link, stuck policy.Reason) Link {
	if link.State = Waiting; g.lasted(link.Since, period) {
		link.State, link.Reason = Stuck, stuck
	}
	return link
}

// several names the first of some things that are alike.
func several(noun, first string, count int) string {
	if count > 1 {
		return fmt.Sprintf("%s %s (and %d more)", noun, first, count-1)
	}
	return noun + " " + first
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
