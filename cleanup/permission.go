package cleanup

import (
	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/executor"
)

// permission is one thing that the controller's account must be allowed to do.
type permission struct {
	authorizationv1.ResourceAttributes
}

func (p permission) String() string {
	resource := p.Resource
	if p.Group != "" {
		resource += "." + p.Group
	}
	if p.Subresource != "" {
		resource += "/" + p.Subresource
	}
	if p.Namespace == "" {
		return p.Verb + " " + resource + " cluster-wide"
	}
	return p.Verb + " " + resource + " in namespace " + p.Namespace
}

func allow(namespace, group, resource, subresource string, verbs ...string) []permission {
	permissions := make([]permission, len(verbs))
	for i, verb := range verbs {
		permissions[i].ResourceAttributes = authorizationv1.ResourceAttributes{
			Namespace: namespace, Group: group, Resource: resource, Subresource: subresource, Verb: verb,
		}
	}
	return permissions
}

func (c *Config) writes() bool {
	return c.Policy.Stop == policy.Enforce || c.Policy.GC == policy.Enforce
}

// permissions returns what the configured features need. Argo's ConfigMap is not
// among them: without it deletion pauses, and the rest goes on.
func (c *Config) permissions() []permission {
	var needed []permission
	for _, namespace := range c.scopes() {
		needed = append(needed, allow(namespace, "", "pods", "", "list", "watch")...)
		needed = append(needed, allow(namespace, workflow.Group, workflow.WorkflowPlural, "", "get", "list", "watch")...)
		if !c.writes() {
			continue
		}
		needed = append(needed, allow(namespace, "", "pods", "", "get", "patch")...)
		// On demand, a stop may go without the right to delete, and both without Events.
		if demand := c.Policy.Demand; demand == nil || demand.Delete {
			needed = append(needed, allow(namespace, "", "pods", "", "delete")...)
		}
		if c.Policy.Demand == nil {
			needed = append(needed, allow(namespace, "", "events", "", "create")...)
		}
		if c.Policy.Stop != policy.Enforce {
			continue
		}
		// From Kubernetes 1.35 WebSocket needs this too, and a cluster can be upgraded under a running controller.
		needed = append(needed, allow(namespace, "", "pods", "exec", "create")...)
		if c.Exec.Protocol != executor.SPDY {
			needed = append(needed, allow(namespace, "", "pods", "exec", "get")...)
		}
	}
	if c.Policy.GC.On() && c.Policy.ForceDeleteLostAfter != nil {
		needed = append(needed, allow("", "", "nodes", "", "get")...)
	}
	return needed
}
