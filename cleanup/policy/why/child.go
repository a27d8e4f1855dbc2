package why

import (
	"slices"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// awaitsChild is true for a resource step that waits for a workflow which this one owns.
func (s *situation) awaitsChild(pod *argo.Pod) bool {
	return slices.ContainsFunc(pod.Containers, func(c argo.Container) bool { return c.AwaitsChild && c.State == argo.Running }) &&
		s.world.Sees(s.Namespace) && len(s.indexed().children[s.UID]) > 0
}

// children does not know which step waits for which child, so it takes any child for the one.
func (g *graph) children(parent *argo.Workflow) *vertex {
	var needs []*vertex
	for _, child := range g.indexed().children[parent.UID] {
		needs = append(needs, g.workflow(child).whole)
	}
	return g.oneOf(needs)
}
