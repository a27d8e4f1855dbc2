//go:build e2e

package main

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/podsweep/podsweep/test/testenv"
)

// sightings are the times at which the benchmark's own watch first saw each object
// meet a condition. The times in the objects themselves are whole seconds.
type sightings struct {
	stop context.CancelFunc

	mu    sync.Mutex
	first map[string]time.Time
}

func (b *bench) sightPods(e *testenv.Env, met func(watch.EventType, *corev1.Pod) bool) *sightings {
	list, err := e.Pods.List(b.Context(), metav1.ListOptions{Limit: 1})
	b.must(err)
	return sight(b, e.Pods.Watch, list.ResourceVersion, met)
}

func (b *bench) sightExits(e *testenv.Env, containers ...string) *sightings {
	return b.sightPods(e, func(_ watch.EventType, pod *corev1.Pod) bool {
		return !slices.ContainsFunc(containers, func(name string) bool { return !testenv.Terminated(name)(pod) })
	})
}

func (b *bench) sightSuccesses(e *testenv.Env) *sightings {
	list, err := e.Workflows.List(b.Context(), metav1.ListOptions{Limit: 1})
	b.must(err)
	return sight(b, e.Workflows.Watch, list.ResourceVersion, func(_ watch.EventType, w *wfv1.Workflow) bool {
		return w.Status.Phase == wfv1.WorkflowSucceeded
	})
}

func sight[Object metav1.Object](b *bench, open cache.WatchFuncWithContext, version string, met func(watch.EventType, Object) bool) *sightings {
	ctx, cancel := context.WithCancel(b.Context())
	s := &sightings{stop: cancel, first: map[string]time.Time{}}
	// The API server drops a watch that falls behind.
	events, err := watchtools.NewRetryWatcherWithContext(ctx, version, &cache.ListWatch{WatchFuncWithContext: open})
	b.must(err)
	go func() {
		for event := range events.ResultChan() {
			if object, ok := event.Object.(Object); ok && met(event.Type, object) {
				s.see(object.GetName())
			}
		}
	}()
	return s
}

func (s *sightings) see(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, seen := s.first[name]; !seen {
		s.first[name] = time.Now()
	}
}

func (s *sightings) of(name string) (at time.Time, seen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, seen = s.first[name]
	return at, seen
}

func (s *sightings) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.first)
}

// times are in order.
func (s *sightings) times() []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.first), time.Time.Compare)
}
