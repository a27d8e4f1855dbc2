package store

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/kube"
)

// A workflow reaches the store by list, by watch and by live read, in any order.
// These methods keep one thing true: an entry's workflow, or the lack of one, is
// at least as new as the cluster's was at the entry's read time.

// replaceWorkflows takes a list for the live read that it is, of the workflows in it and of those that are not.
func (s *Store) replaceWorkflows(namespace string, listing kube.Listing[*kube.Workflow]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ws := s.watched[namespace]
	ws.listed, ws.version = true, version(listing.ResourceVersion)
	now := time.Now()
	listed := map[types.NamespacedName]*kube.Workflow{}
	for _, w := range listing.Objects {
		name := nameOf(w)
		listed[name] = w
		s.entry(name)
	}
	for name, entry := range s.workflows {
		if s.watchesOf(name.Namespace) == ws {
			entry.workflow, entry.read, entry.news = listed[name], listing.Began, now
			if s.scope.Glance && entry.workflow != nil {
				// It is as old as the list of pods. Only one that is missing may be newer than both.
				entry.read = now
			}
			s.changed(name, entry)
		}
	}
}

// watchedWorkflow takes in an event, unless a live read has already overtaken it.
func (s *Store) watchedWorkflow(w *kube.Workflow, exists bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchesOf(w.Namespace).version = version(w.ResourceVersion)
	name := nameOf(w)
	entry := s.entry(name)
	if newer(entry.workflow, w) {
		return
	}
	// A read vouches for later versions of the workflow that it found, and for nothing else.
	if !exists || entry.workflow == nil || entry.workflow.UID != w.UID {
		entry.read = time.Time{}
	}
	entry.workflow, entry.news = nil, time.Now()
	if exists {
		entry.workflow = w
	}
	s.changed(name, entry)
}

// workflow returns what the store holds under a name, whether any pod needs it, and whether one lacks its node.
func (s *Store) workflow(name types.NamespacedName) (held *kube.Workflow, needed, lacking bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.workflows[name]
	if entry == nil {
		return nil, false, false
	}
	if held = entry.workflow; held != nil && held.Large() && held.Text == nil {
		_, lacking = s.needs(entry, held.Workflow)
	}
	return held, len(entry.pods) > 0, lacking
}

// tookRead takes in a live read that began while the store held before, and
// found live. It returns false if the watch has meanwhile told another story.
func (s *Store) tookRead(name types.NamespacedName, before, live *kube.Workflow, began time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.workflows[name]
	if entry == nil {
		return true
	}
	held := entry.workflow
	switch {
	case live == nil && held != nil && (before == nil || before.UID != held.UID):
		// That workflow may have been created after the read.
		return false
	case live == nil:
		entry.workflow = nil
	case held != nil && held.UID == live.UID && !newer(live, held):
		if held.Text == nil && held.Sum == live.Sum {
			held.Text = live.Text
		}
	case version(live.ResourceVersion) > s.watchesOf(name.Namespace).version && !newer(held, live):
		entry.workflow = live
	default:
		// The watch has passed this version, so it has seen the workflow deleted.
		return false
	}
	entry.read = began
	s.review(name, entry)
	return true
}

func nameOf(w *kube.Workflow) types.NamespacedName {
	return types.NamespacedName{Namespace: w.Namespace, Name: w.Name}
}

func newer(a, b *kube.Workflow) bool {
	return a != nil && version(a.ResourceVersion) > version(b.ResourceVersion)
}

// version orders the versions of one resource, which the API server gives out as rising integers.
func version(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}
