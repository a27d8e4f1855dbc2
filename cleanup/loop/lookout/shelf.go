package lookout

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/kube"
)

const (
	// After mostNarrow queries for single things, one for all of them is cheaper.
	mostNarrow = 8
	// unusedFor is how long a query is still followed once the rounds no longer ask for it. An idle podsweep then holds nothing of it.
	unusedFor = 15 * time.Second
)

// shelf follows the queries for one resource that have been asked for.
type shelf[T any] struct {
	running *sync.WaitGroup
	source  func(kube.Query) kube.Source[T]
	name    func(T) types.NamespacedName
	mirrors map[kube.Query]*mirror[T]
	// lastRound may be long ago on a large cluster.
	lastRound time.Time
}

// mirror is the objects of one query.
type mirror[T any] struct {
	stop context.CancelFunc
	// answered is closed at the first list or failure.
	answered chan struct{}
	used     time.Time
	// held and failed are as they were when the round began, so that all of a round goes by the same objects.
	held   map[types.NamespacedName]T
	failed error

	mu      sync.Mutex
	objects map[types.NamespacedName]T
	changed bool
	err     error
	// current is when the objects were last known to be.
	current time.Time
}

func newShelf[T any](running *sync.WaitGroup, source func(kube.Query) kube.Source[T], name func(T) types.NamespacedName) *shelf[T] {
	return &shelf[T]{running: running, source: source, name: name, mirrors: map[kube.Query]*mirror[T]{}}
}

func (s *shelf[T]) beginRound(now time.Time) {
	for query, m := range s.mirrors {
		if m.used.Before(s.lastRound) && now.Sub(m.used) > unusedFor {
			m.stop()
			delete(s.mirrors, query)
			continue
		}
		m.mu.Lock()
		if m.changed {
			m.held, m.changed = maps.Clone(m.objects), false
		}
		// What is neither watched nor listed again only gets older.
		if m.failed = m.err; m.err != nil && now.Sub(m.current) > kube.SilentAfter {
			m.held = nil
		}
		m.mu.Unlock()
	}
	s.lastRound = now
}

// get returns objects that include all those of the narrow query, or nil if they are not there.
func (s *shelf[T]) get(r *round, narrow, wide kube.Query) map[types.NamespacedName]T {
	if r.client == nil {
		return nil
	}
	query := narrow
	if all := s.mirrors[wide]; (all != nil && all.held != nil) || (s.mirrors[narrow] == nil && len(s.mirrors) >= mostNarrow && (all == nil || all.failed == nil)) {
		query = wide
	}
	m := s.mirrors[query]
	if m == nil {
		m = s.follow(r.ctx, query)
	}
	if m.used = r.now; m.held == nil && m.failed == nil {
		r.await(m.answered)
	}
	return m.held
}

func (s *shelf[T]) follow(ctx context.Context, query kube.Query) *mirror[T] {
	ctx, stop := context.WithCancel(ctx)
	m := &mirror[T]{stop: stop, answered: make(chan struct{})}
	answer := sync.OnceFunc(func() { close(m.answered) })
	change := func(apply func()) {
		m.mu.Lock()
		defer answer()
		defer m.mu.Unlock()
		apply()
		m.changed = true
	}
	s.mirrors[query] = m
	s.running.Go(func() {
		s.source(query).Optional().Follow(ctx, kube.Handlers[T]{
			Replace: func(listing kube.Listing[T]) {
				change(func() {
					m.current, m.objects = time.Now(), make(map[types.NamespacedName]T, len(listing.Objects))
					for _, object := range listing.Objects {
						m.objects[s.name(object)] = object
					}
				})
			},
			Put:    func(object T) { change(func() { m.objects[s.name(object)] = object }) },
			Remove: func(object T) { change(func() { delete(m.objects, s.name(object)) }) },
			Connected: func(err error) {
				change(func() {
					if m.err == nil && m.objects != nil {
						m.current = time.Now()
					}
					m.err = err
				})
			},
		})
	})
	return m
}

// failure is that of a query that has no objects.
func (s *shelf[T]) failure() error {
	for _, m := range s.mirrors {
		if m.held == nil && m.failed != nil {
			return m.failed
		}
	}
	return nil
}

// all may have an object more than once.
func (s *shelf[T]) all() (objects []T) {
	for _, m := range s.mirrors {
		objects = slices.AppendSeq(objects, maps.Values(m.held))
	}
	return objects
}
