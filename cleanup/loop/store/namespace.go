package store

import (
	"context"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/kube"
)

// namespaceRead is a live read of a Namespace. It found none if it was forbidden.
type namespaceRead struct {
	began time.Time
	found *team.Namespace
}

// followNamespaces keeps the Namespace objects of one namespace that is watched, or of all.
// An account that has never been allowed to read them goes on without, unless a selector needs their labels.
func (s *Store) followNamespaces(ctx context.Context, watched string, connected func(error)) {
	source, optional := kube.Namespaces(s.client, watched, s.reader.Namespace), s.scope.NamespaceSelector == ""
	if optional {
		source = source.Optional()
	}
	source.Follow(ctx, kube.Handlers[*team.Namespace]{
		Replace: func(listing kube.Listing[*team.Namespace]) { s.replaceNamespaces(watched, listing.Objects) },
		Put:     func(namespace *team.Namespace) { s.putNamespace(namespace.Name, namespace) },
		Remove:  func(namespace *team.Namespace) { s.putNamespace(namespace.Name, nil) },
		Connected: func(err error) {
			if !optional || !apierrors.IsForbidden(err) || !s.goWithoutNamespaces(watched) {
				connected(err)
			}
		},
	})
}

// goWithoutNamespaces is false if they were once read. What was read then stays in force, and a new Namespace waits.
func (s *Store) goWithoutNamespaces(watched string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ws := s.watched[watched]
	if !ws.namespacesListed && !ws.namespacesDenied {
		ws.namespacesDenied = true
		s.touchWhere(func(namespace string) bool { return s.watchesOf(namespace) == ws })
		s.sayDenied()
	}
	return ws.namespacesDenied
}

// sayDenied speaks once, until a Namespace has been read again. The caller holds the lock.
func (s *Store) sayDenied() {
	if !s.saidDenied {
		s.log.WithField("remedy", "grant get, list and watch on namespaces").
			Warn("Making none of the deletes that Argo would not make: this account may not read Namespaces, which may say podsweep/keep")
	}
	s.saidDenied = true
}

// ReadNamespace reads one live. Calls at the same time share a request.
func (s *Store) ReadNamespace(ctx context.Context, name string) error {
	_, err, _ := s.namespaceCalls.Do(name, func() (any, error) {
		read := namespaceRead{began: time.Now()}
		live, err := s.client.GetNamespace(ctx, name)
		if err == nil {
			read.found = s.reader.Namespace(live)
		} else if !apierrors.IsForbidden(err) {
			return nil, err
		}
		s.tookNamespace(name, read)
		return nil, nil
	})
	return err
}

func (s *Store) tookNamespace(name string, read namespaceRead) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.namespaceOf(name)
	s.namespaceReads[name] = read
	after := s.namespaceOf(name)
	if after.denied {
		s.sayDenied()
	} else if before.denied {
		s.saidDenied = false
	}
	if after.denied != before.denied || (after.namespace != nil && !after.namespace.Equal(before.namespace)) {
		s.touchWhere(func(other string) bool { return other == name })
	}
}

// UnreadNamespaces returns those that the account may not read, where "" stands for all.
func (s *Store) UnreadNamespaces() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	unread := sets.New[string]()
	for watched, ws := range s.watched {
		if ws.namespacesDenied {
			unread.Insert(watched)
		}
	}
	for name, read := range s.namespaceReads {
		if read.found == nil {
			unread.Insert(name)
		}
	}
	return sets.List(unread)
}

func (s *Store) replaceNamespaces(watched string, listed []*team.Namespace) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ws := s.watched[watched]
	ws.namespacesListed, ws.namespacesDenied = true, false
	ws.namespaces = make(map[string]*team.Namespace, len(listed))
	for _, namespace := range listed {
		ws.namespaces[namespace.Name] = namespace
	}
	// The right may be back, or the Namespace gone.
	maps.DeleteFunc(s.namespaceReads, func(name string, read namespaceRead) bool {
		return s.watchesOf(name) == ws && (read.found == nil || ws.namespaces[name] == nil)
	})
	s.touchWhere(func(namespace string) bool { return s.watchesOf(namespace) == ws })
}

func (s *Store) putNamespace(name string, namespace *team.Namespace) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.watchesOf(name).namespaces
	if namespace == nil {
		delete(known, name)
		delete(s.namespaceReads, name)
		return
	}
	before := s.namespaceOf(name).namespace
	if known[name] = namespace; !s.namespaceOf(name).namespace.Equal(before) {
		s.touchWhere(func(other string) bool { return other == name })
	}
}

// knownNamespace is what the watch and the live reads say of one Namespace.
type knownNamespace struct {
	namespace *team.Namespace
	read      time.Time
	denied    bool
}

// namespaceOf takes the newer of the two, as the watch may be silent. The caller holds the lock.
func (s *Store) namespaceOf(name string) knownNamespace {
	ws := s.watchesOf(name)
	known := knownNamespace{namespace: ws.namespaces[name], denied: ws.namespacesDenied}
	if read, made := s.namespaceReads[name]; made {
		known.read, known.denied = read.began, known.denied || read.found == nil
		if read.found != nil && (known.namespace == nil || version(read.found.ResourceVersion) > version(known.namespace.ResourceVersion)) {
			known.namespace = read.found
		}
	}
	return known
}

// complete is true once pods and workflows have been listed, and Namespaces have had their answer. The caller holds the lock.
func (s *Store) complete(ws *watches) bool {
	return ws.listed && (ws.namespacesListed || ws.namespacesDenied || !s.scope.ReadsNamespaces())
}
