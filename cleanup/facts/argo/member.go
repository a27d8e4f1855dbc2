package argo

import (
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/utils/ptr"
)

// Resolved returns the pod with the role of each PossibleMain settled, where its
// workflow's nodes or its uploader's exit say what the template would have. workflow may be nil.
func (p *Pod) Resolved(workflow *Workflow) *Pod {
	if !slices.ContainsFunc(p.Containers, func(c Container) bool { return c.Role == PossibleMain }) {
		return p
	}
	// By the time that a pod's node is Running, each member of its container set has a node too.
	byNodes := workflow != nil && p.nodeName != nil && workflow.atWork.Has(p.NodeID)
	// An uploader ends well only once it has stopped waiting for the mains.
	uploaded := slices.ContainsFunc(p.Containers, func(c Container) bool { return c.Role == Wait && c.State == Exited && c.ExitCode == 0 })
	someExited := slices.ContainsFunc(p.Containers, func(c Container) bool { return c.Wrapped && c.State == Exited })

	resolved := *p
	resolved.Containers = slices.Clone(p.Containers)
	for i, c := range p.Containers {
		switch {
		case c.Role != PossibleMain:
		case byNodes && workflow.atWork.Has(memberID(p, c.Name)):
			resolved.Containers[i].Role = Main
		case byNodes, uploaded && someExited && c.State != Exited:
			resolved.Containers[i].Role = Sidecar
		}
	}
	return &resolved
}

func memberID(pod *Pod, container string) string {
	var workflow wfv1.Workflow
	workflow.Name = pod.Workflow
	return workflow.NodeID(ptr.Deref(pod.nodeName, "") + "." + container)
}
