package store

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/internal/team"
)

// followNamespaces keeps the Namespace objects of one of the scope's Namespaces.
// An account that has never been allowed to read them goes on without, unless a selector needs their labels.
func (s *Store) followNamespaces(ctx context.Context, scope string, connected func(error)) {
	selector := s.scope.NamespaceSelector()
	read := func(namespace *corev1.Namespace) *team.Namespace { return team.ReadNamespace(namespace, selector) }
	source, optional := kube.Namespaces(s.client, scope, read), selector.Empty()
	if optional {
		source = source.Optional()
	}
	source.Follow(ctx, kube.Handlers[*team.Namespace]{
		Replace: func(listing kube.Listing[*team.Namespace]) { s.replaceNamespaces(scope, listing.Objects) },
		Put:     func(namespace *team.Namespace) { s.putNamespace(namespace.Name, namespace) },
		Remove:  func(namespace *team.Namespace) { s.putNamespace(namespace.Name, nil) },
		Connected: func(err error) {
			if !optional || !apierrors.IsForbidden(err) || !s.goWithoutNamespaces(scope) {
				connected(err)
			}
		},
	})
}

// goWithoutNamespaces is false if they were once read. What was read then stays in force, and a new Namespace waits.
func (s *Store) goWithoutNamespaces(scope string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ws := s.watched[scope]
	if !ws.namespacesListed && !ws.namespacesDenied {
		ws.namespacesDenied = true
		s.touchWhere(func(namespace string) bool { return s.watchesOf(namespace) == ws })
		s.sayDenied.Do(func() {
			s.log.WithField("remedy", "grant get, list and watch on namespaces").Warn("Going on without the podsweep/* annotations of Namespaces, which this account may not read")
		})
	}
	return ws.namespacesDenied
}

// IgnoresNamespaces reports whether the store goes without some Namespaces, and so without their annotations.
func (s *Store) IgnoresNamespaces() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ws := range s.watched {
		if ws.namespacesDenied {
			return true
		}
	}
	return false
}

func (s *Store) replaceNamespaces(scope string, listed []*team.Namespace) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ws := s.watched[scope]
	ws.namespacesListed, ws.namespacesDenied = true, false
	ws.namespaces = make(map[string]*team.Namespace, len(listed))
	for _, namespace := range listed {
		ws.namespaces[namespace.Name] = namespace
	}
	s.touchWhere(func(namespace string) bool { return s.watchesOf(namespace) == ws })
}

func (s *Store) putNamespace(name string, namespace *team.Namespace) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.watchesOf(name).namespaces
	switch {
	case namespace == nil:
		delete(known, name)
	case !namespace.Equal(known[name]):
		known[name] = namespace
		s.touchWhere(func(other string) bool { return other == name })
	}
}

// namespaceOf has no answer while a Namespace is yet to arrive: it may say to keep the pod. The caller holds the lock.
func (s *Store) namespaceOf(name string) (namespace *team.Namespace, answered bool) {
	ws := s.watchesOf(name)
	namespace = ws.namespaces[name]
	return namespace, namespace != nil || ws.namespacesDenied || !s.scope.ReadsNamespaces()
}

// complete is true once pods and workflows have been listed, and Namespaces have had their answer. The caller holds the lock.
func (s *Store) complete(ws *watches) bool {
	return ws.listed && (ws.namespacesListed || ws.namespacesDenied || !s.scope.ReadsNamespaces())
}
