package access

import (
	"fmt"
	"slices"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

// Permission is one thing that an account must be allowed to do.
type Permission authorizationv1.ResourceAttributes

func (p Permission) String() string {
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

// Remedy is the rule that grants the permission.
func (p Permission) Remedy() string {
	role, resource := "Role in namespace "+p.Namespace, p.Resource
	if p.Namespace == "" {
		role = "ClusterRole"
	}
	if p.Subresource != "" {
		resource += "/" + p.Subresource
	}
	return fmt.Sprintf("add to the account's %s: {apiGroups: [%q], resources: [%s], verbs: [%s]}", role, p.Group, resource, p.Verb)
}

// To returns the permission once for each verb.
func (p Permission) To(verbs ...string) []Permission {
	permissions := make([]Permission, len(verbs))
	for i, verb := range verbs {
		p.Verb = verb
		permissions[i] = p
	}
	return permissions
}

// Pods is the pods of a namespace, with no verb yet.
func Pods(namespace string) Permission { return Permission{Namespace: namespace, Resource: "pods"} }

// Events is the same for Events.
func Events(namespace string) Permission { return Permission{Namespace: namespace, Resource: "events"} }

func workflows(namespace string) Permission {
	return Permission{Namespace: namespace, Group: workflow.Group, Resource: workflow.WorkflowPlural}
}

// ToLead returns what it takes to hold the Lease, if there is an election.
func ToLead(sc scope.Scope) []Permission {
	if !sc.LeaderElect || sc.Demand != nil {
		return nil
	}
	leases := Permission{Namespace: sc.Lease.Namespace, Group: coordinationv1.GroupName, Resource: "leases"}
	named := leases
	named.Name = sc.LeaseName().Name
	return append(named.To("get", "update"), leases.To("create")...)
}

// ToReadSettings returns what it takes to follow Argo's ConfigMap. Without these deletion pauses, and the rest goes on.
func ToReadSettings(sc scope.Scope) []Permission {
	if !sc.ReadsArgoConfig() {
		return nil
	}
	// A ConfigMap that is named is listed by name, which a Role may be confined to.
	return Permission{Namespace: sc.Argo.Namespace, Resource: "configmaps", Name: sc.Argo.ConfigMap}.To("list", "watch")
}

// toPublish returns what it takes to follow the pause and to publish, in a ConfigMap that is named or that a cap needs.
func toPublish(sc scope.Scope) []Permission {
	name := sc.OwnState()
	if name.Name == "" || (sc.State.Name == "" && sc.MaxDeletes.Deletes == 0) {
		return nil
	}
	return Permission{Namespace: name.Namespace, Resource: "configmaps", Name: name.Name}.To("list", "watch", "patch")
}

// ToReadNamespaces returns what it takes to follow the labels and annotations of Namespaces. Only a namespace selector cannot do without.
func ToReadNamespaces(sc scope.Scope) (needed []Permission) {
	for _, namespace := range sc.Watched() {
		p := Permission{Namespace: namespace, Resource: "namespaces", Name: namespace}
		if namespace == "" {
			needed = append(needed, p.To("get", "list", "watch")...)
		} else {
			needed = append(needed, p.To("get", "watch")...)
		}
	}
	return needed
}

// ToHearKubelets returns what it takes to learn from Events that a Pending pod has started nothing.
func ToHearKubelets(sc scope.Scope) (needed []Permission) {
	if !sc.Writes() {
		return nil
	}
	for _, namespace := range sc.Watched() {
		needed = append(needed, Events(namespace).To("list", "watch")...)
	}
	return needed
}

// ToSeeHosts returns what it takes to tell that a workflow is stuck on a cluster node. One that serves only some namespaces is not expected to.
func ToSeeHosts(sc scope.Scope) []Permission {
	if len(sc.Namespaces) > 0 {
		return nil
	}
	return Permission{Resource: "nodes"}.To("list", "watch")
}

// ToAddEphemeral returns what it takes to send TERM where neither exec nor the kubelet stop can.
func ToAddEphemeral(sc scope.Scope) (needed []Permission) {
	if sc.Stop != settings.Enforce {
		return nil
	}
	for _, namespace := range sc.Watched() {
		needed = append(needed, Permission{Namespace: namespace, Resource: "pods", Subresource: "ephemeralcontainers"}.To("patch")...)
	}
	return needed
}

// ToStopOwned returns what it takes to stop the Jobs and the child workflows of a workflow, or to say what would be stopped.
func ToStopOwned(sc scope.Scope) (needed []Permission) {
	for _, namespace := range sc.Watched() {
		jobs := Permission{Namespace: namespace, Group: batchv1.GroupName, Resource: "jobs"}
		if needed = append(needed, jobs.To("list", "watch")...); sc.Stop == settings.Enforce {
			needed = slices.Concat(needed, jobs.To("patch"), workflows(namespace).To("patch"))
		}
	}
	return needed
}

// ToRun returns what the configured features cannot do without.
func ToRun(sc scope.Scope) []Permission {
	needed := toPublish(sc)
	if sc.NamespaceSelector != "" {
		needed = append(needed, ToReadNamespaces(sc)...)
	}
	for _, namespace := range sc.Watched() {
		needed = append(needed, Pods(namespace).To("list", "watch")...)
		needed = append(needed, workflows(namespace).To("get", "list", "watch")...)
		if !sc.Writes() {
			continue
		}
		needed = append(needed, Pods(namespace).To("get", "patch")...)
		// On demand, a stop may go without the right to delete, and both without Events.
		if demand := sc.Demand; demand == nil || demand.Delete {
			needed = append(needed, Pods(namespace).To("delete")...)
		}
		if sc.Demand == nil {
			needed = append(needed, Events(namespace).To("create")...)
		}
		if sc.Stop != settings.Enforce {
			continue
		}
		exec := Permission{Namespace: namespace, Resource: "pods", Subresource: "exec"}
		// From Kubernetes 1.35 WebSocket needs this too, and a cluster can be upgraded under a running controller.
		needed = append(needed, exec.To("create")...)
		if sc.Exec.Protocol != executor.SPDY {
			needed = append(needed, exec.To("get")...)
		}
	}
	if sc.StopOwned && sc.Stop.On() && sc.Demand == nil {
		needed = append(needed, ToStopOwned(sc)...)
	}
	if sc.GC.On() && sc.ForceDeleteLostAfter != nil {
		needed = append(needed, Permission{Resource: "nodes"}.To("get")...)
	}
	return needed
}
