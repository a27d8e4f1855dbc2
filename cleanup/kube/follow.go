package kube

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/loop/pool"
)

const (
	// steadyWatch is how long a watch must have lasted for its end to be a new fault rather than a repeated one.
	steadyWatch = 5 * time.Second
	// longestRelist is short because nothing is seen until the next list.
	longestRelist = 15 * time.Second
	// askAgain is how soon an optional permission is found to have been granted.
	askAgain = time.Minute
	// reconnect replaces the reflector's gaps, which grow to a minute, while connections are refused.
	reconnect = 2 * time.Second

	// The server is asked to end each watch after watchSpan, plus a third at most. So even one with no events has to show a sign of life.
	watchSpan = 45 * time.Second
	// SilentAfter is how long a watch may go with no event and no end.
	SilentAfter = watchSpan*4/3 + requestTimeout
)

// ErrSilent is what Connected gets for a watch that stayed open and passed nothing. A new list follows.
var ErrSilent = fmt.Errorf("the watch stayed open and received nothing for %s: check any proxy in front of the API server", SilentAfter)

// Listing is the whole of a source at one moment.
type Listing[T any] struct {
	Objects         []T
	ResourceVersion string
	// Began is when the list was asked for. It holds every change made before then.
	Began time.Time
}

// Handlers receive a source's changes, one call at a time.
type Handlers[T any] struct {
	// Replace is called first, and again whenever events were missed.
	Replace func(Listing[T])
	Put     func(T)
	Remove  func(T)
	// Connected is called with each failure to list or watch, and with nil for each watch that opens.
	Connected func(error)
}

// Follow is an informer that keeps nothing itself. It returns when ctx ends.
func (s Source[T]) Follow(ctx context.Context, handlers Handlers[T]) {
	store := &store[T]{Handlers: handlers}
	delays := pool.NewBackOff()
	for {
		started := time.Now()
		err := s.listAndWatch(ctx, store)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			handlers.Connected(err)
		}
		if store.listed.After(started) && time.Since(store.listed) > steadyWatch {
			delays.Reset()
		}
		delay := min(delays.NextBackOff(), longestRelist)
		if s.optional && store.listed.IsZero() && apierrors.IsForbidden(err) {
			delay = askAgain
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

// listAndWatch returns when a new list is needed.
func (s Source[T]) listAndWatch(ctx context.Context, store *store[T]) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	store.silence = time.AfterFunc(SilentAfter, func() { end(ErrSilent) })
	store.silence.Stop()
	defer store.silence.Stop()

	reflector := cache.NewReflectorWithOptions(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			store.began = time.Now()
			objects, version, err := s.list(ctx, s.patientPages(store.Connected))
			store.objects = objects
			return &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return s.open(ctx, options, store)
		},
	}, &item[T]{}, store, cache.ReflectorOptions{
		Name: s.name, TypeDescription: s.name,
		// Resync does nothing. With no period the reflector waits on a global channel, which stops the clock of testing/synctest.
		ResyncPeriod: time.Hour,
	})
	// A streamed list would bypass list, and with it the time at which the listing began.
	reflector.UseWatchList = ptr.To(false)

	err := reflector.ListAndWatchWithContext(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

func (s Source[T]) open(ctx context.Context, options metav1.ListOptions, store *store[T]) (events watch.Interface, err error) {
	options.Watch, options.TimeoutSeconds = true, ptr.To(int64(wait.Jitter(watchSpan, 1.0/3).Seconds()))
	err = wait.PollUntilContextCancel(ctx, reconnect, true, func(ctx context.Context) (bool, error) {
		store.silence.Reset(SilentAfter)
		if events, err = s.watch(ctx, options); err != nil {
			err = fmt.Errorf("watch %s: %w", s.name, err)
		}
		if ctx.Err() == nil {
			store.Connected(err)
		}
		if utilnet.IsConnectionRefused(err) {
			return false, nil
		}
		return true, err
	})
	return events, err
}

// store is the typed side of cache.ReflectorStore. The reflector lets only *item[T] through.
type store[T any] struct {
	Handlers[T]
	// began and listed are when the last list was asked for, and when the last good one was taken in.
	began, listed time.Time
	// objects goes from the list to Replace past the reflector, which would want 300 bytes of metadata around each.
	objects []T
	silence *time.Timer
}

func (s *store[T]) Add(object any) error { return s.Update(object) }

func (s *store[T]) Update(object any) error {
	s.Put(object.(*item[T]).value)
	return nil
}

func (s *store[T]) Delete(object any) error {
	s.Remove(object.(*item[T]).value)
	return nil
}

func (s *store[T]) Replace(_ []any, resourceVersion string) error {
	s.Handlers.Replace(Listing[T]{Objects: s.objects, ResourceVersion: resourceVersion, Began: s.began})
	s.objects, s.listed = nil, time.Now()
	return nil
}

func (s *store[T]) Resync() error { return nil }

// UpdateResourceVersion is called for each event, bookmarks too.
func (s *store[T]) UpdateResourceVersion(string) { s.silence.Reset(SilentAfter) }
