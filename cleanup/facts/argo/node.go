package argo

import "github.com/podsweep/podsweep/cleanup/facts/nodes"

// Node is a workflow's node for one pod. The zero value is a node that has not ended.
type Node = nodes.Node

// WithNodes returns a workflow that ReadWorkflow left without its nodes, with those of a table.
func (w *Workflow) WithNodes(table nodes.Table) *Workflow {
	whole := *w
	whole.Nodes, whole.Restarting, whole.atWork = table.Ended, table.Restarting, table.AtWork
	if !w.Completed() {
		whole.NodesEnded = table.EndedAt
	}
	if table.Fault != nil {
		whole.NodesFault, whole.Offloaded = clip(table.Fault.Error()), true
	}
	return &whole
}

// NodeIDs returns the IDs of the nodes that can bear on the pod.
func (p *Pod) NodeIDs() []string {
	ids := []string{p.NodeID}
	for _, c := range p.Containers {
		if c.Role == PossibleMain {
			ids = append(ids, memberID(p, c.Name))
		}
	}
	return ids
}
