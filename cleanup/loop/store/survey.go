package store

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// These are for whoever looks at workflows, and not at one pod.

// Covers reports whether the workflows of a namespace have been listed, or with "" those of the whole cluster.
func (s *Store) Covers(namespace string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ws := s.watchesOf(namespace)
	return ws != nil && s.complete(ws) && s.scope.ServesNamespace(namespace) && (namespace != "" || len(s.scope.ExcludeNamespaces) == 0)
}

// Workflows returns those that are wanted, in no order.
func (s *Store) Workflows(wanted func(*argo.Workflow) bool) (workflows []*argo.Workflow) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, entry := range s.workflows {
		if entry.workflow != nil && wanted(entry.workflow.Workflow) && s.complete(s.watchesOf(name.Namespace)) {
			workflows = append(workflows, entry.workflow.Workflow)
		}
	}
	return workflows
}

// Workflow returns nil if there is none of that name.
func (s *Store) Workflow(name types.NamespacedName) *argo.Workflow {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.workflows[name]; entry != nil && entry.workflow != nil && s.complete(s.watchesOf(name.Namespace)) {
		return entry.workflow.Workflow
	}
	return nil
}

// PodsOf returns the pods that bear a workflow's name.
func (s *Store) PodsOf(name types.NamespacedName) (pods []*argo.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.workflows[name]; entry != nil {
		for uid := range entry.pods {
			pods = append(pods, s.tracked[uid].pod)
		}
	}
	return pods
}

// PodsIn returns those of a namespace.
func (s *Store) PodsIn(namespace string) (pods []*argo.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tracked {
		if t.pod.Namespace == namespace {
			pods = append(pods, t.pod)
		}
	}
	return pods
}

// Facts are those of a View.
func (s *Store) Facts(uid types.UID) (_ policy.Facts, known bool) {
	v, known := s.facts(uid)
	return v.Facts, known
}

// Namespace returns nil for one that has not been read.
func (s *Store) Namespace(name string) *team.Namespace {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watchesOf(name) == nil {
		return nil
	}
	return s.namespaceOf(name).namespace
}

// NamespaceDenied reports whether the account may not read it.
func (s *Store) NamespaceDenied(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.watchesOf(name) != nil && s.namespaceOf(name).denied
}

// AnyNamespace reports whether one that the watch has brought is wanted.
func (s *Store) AnyNamespace(wanted func(*team.Namespace) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ws := range s.watched {
		for _, namespace := range ws.namespaces {
			if wanted(namespace) && s.scope.ServesNamespace(namespace.Name) {
				return true
			}
		}
	}
	return false
}
