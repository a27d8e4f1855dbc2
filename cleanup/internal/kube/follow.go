package kube

import (
	"context"
	"fmt"
	"time"

	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/pool"
)

const (
	// steadyWatch is how long a watch must have lasted for its end to be a new fault rather than a repeated one.
	steadyWatch = 5 * time.Second
	// longestRelist is short because nothing is seen until the next list.
	longestRelist = 15 * time.Second
)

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
	reflector := cache.NewReflectorWithOptions(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			store.began = time.Now()
			objects, version, err := s.List(ctx)
			list := &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}
			for _, object := range objects {
				list.Items = append(list.Items, newItem(object, ""))
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := s.boundedWatch(ctx, options)
			if ctx.Err() == nil {
				handlers.Connected(err)
			}
			return events, err
		},
	}, &item[T]{}, store, cache.ReflectorOptions{Name: s.name, TypeDescription: s.name})
	// A streamed list would bypass List, and with it the time at which the listing began.
	reflector.UseWatchList = ptr.To(false)

	delays := pool.NewBackOff()
	for {
		started := time.Now()
		err := reflector.ListAndWatchWithContext(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			handlers.Connected(err)
		}
		if store.listed.After(started) && time.Since(store.listed) > steadyWatch {
			delays.Reset()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(delays.NextBackOff(), longestRelist)):
		}
	}
}

// boundedWatch ends a watch that a proxy holds open after the server has closed it.
func (s Source[T]) boundedWatch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	limit := time.Duration(ptr.Deref(options.TimeoutSeconds, 0))*time.Second + requestTimeout
	ctx, cancel := context.WithTimeout(ctx, limit)
	opening := time.AfterFunc(pageTimeout, cancel)
	events, err := s.watch(ctx, options)
	opening.Stop()
	if err != nil {
		cancel()
		return nil, fmt.Errorf("watch %s: %w", s.name, err)
	}
	return cancelOnStop{events, cancel}, nil
}

type cancelOnStop struct {
	watch.Interface
	cancel context.CancelFunc
}

func (w cancelOnStop) Stop() {
	w.Interface.Stop()
	w.cancel()
}

// store is the typed side of cache.ReflectorStore. The reflector lets only *item[T] through.
type store[T any] struct {
	Handlers[T]
	// began and listed are when the last list was asked for, and when the last good one was taken in.
	began, listed time.Time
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

func (s *store[T]) Replace(objects []any, resourceVersion string) error {
	listing := Listing[T]{Objects: make([]T, len(objects)), ResourceVersion: resourceVersion, Began: s.began}
	for i, object := range objects {
		listing.Objects[i] = object.(*item[T]).value
	}
	s.Handlers.Replace(listing)
	s.listed = time.Now()
	return nil
}

func (s *store[T]) Resync() error { return nil }
