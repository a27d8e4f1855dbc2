package status

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/event"
)

// eventLog holds the Events that alone show what the running podsweep, and the kubelet, have tried in vain. A nil one is empty.
type eventLog struct {
	mu     sync.Mutex
	scopes map[string]*eventScope
}

type eventScope struct {
	// byPod is nil until the scope has been listed. Within it, Events go by name.
	byPod map[types.UID]map[string]*corev1.Event
	err   error
}

func newEventLog(namespaces []string) *eventLog {
	l := &eventLog{scopes: map[string]*eventScope{}}
	for _, namespace := range namespaces {
		l.scopes[namespace] = &eventScope{}
	}
	return l
}

func (l *eventLog) follow(ctx context.Context, client *kube.Client, namespace string) {
	wanted := func(e *corev1.Event) bool { return e.Source.Component == event.Source || argo.Explains(e) }
	kube.PodWarnings(client, namespace, wanted).Follow(ctx, l.handlers(namespace))
}

func (l *eventLog) handlers(namespace string) kube.Handlers[*corev1.Event] {
	scope := l.scopes[namespace]
	put := func(event *corev1.Event) {
		if event == nil {
			return
		}
		uid := event.InvolvedObject.UID
		if scope.byPod[uid] == nil {
			scope.byPod[uid] = map[string]*corev1.Event{}
		}
		scope.byPod[uid][event.Name] = event
	}
	return kube.Handlers[*corev1.Event]{
		Replace: holding(&l.mu, func(listing kube.Listing[*corev1.Event]) {
			scope.byPod = map[types.UID]map[string]*corev1.Event{}
			for _, event := range listing.Objects {
				put(event)
			}
		}),
		Put: holding(&l.mu, put),
		Remove: holding(&l.mu, func(event *corev1.Event) {
			if event == nil {
				return
			}
			uid := event.InvolvedObject.UID
			if delete(scope.byPod[uid], event.Name); len(scope.byPod[uid]) == 0 {
				delete(scope.byPod, uid)
			}
		}),
		Connected: holding(&l.mu, func(err error) { scope.err = err }),
	}
}

func holding[T any](mu *sync.Mutex, handle func(T)) func(T) {
	return func(value T) {
		mu.Lock()
		defer mu.Unlock()
		handle(value)
	}
}

func (l *eventLog) about(uid types.UID) (events []*corev1.Event) {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, scope := range l.scopes {
		events = slices.AppendSeq(events, maps.Values(scope.byPod[uid]))
	}
	slices.SortFunc(events, func(a, b *corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return events
}

// answered is true once each scope has been listed or has failed.
func (l *eventLog) answered() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, scope := range l.scopes {
		if scope.byPod == nil && scope.err == nil {
			return false
		}
	}
	return true
}

// failure returns the error of a scope that has never been listed.
func (l *eventLog) failure() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, scope := range l.scopes {
		if scope.byPod == nil && scope.err != nil {
			return scope.err
		}
	}
	return nil
}
