package winddown

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/kube"
)

// jobMirror holds the Jobs that workflows own, of one namespace or of all.
type jobMirror struct {
	// denied is true while the account may not list them.
	denied atomic.Bool

	mu   sync.Mutex
	jobs map[types.UID]*owned.Object
}

func (m *jobMirror) follow(ctx context.Context, source kube.Source[*owned.Object], connected func(error)) {
	put := func(job *owned.Object) {
		if delete(m.jobs, job.UID); len(job.Parents()) > 0 {
			m.jobs[job.UID] = job
		}
	}
	locked := func(change func()) {
		m.mu.Lock()
		defer m.mu.Unlock()
		change()
	}
	source.Optional().Follow(ctx, kube.Handlers[*owned.Object]{
		Replace: func(listing kube.Listing[*owned.Object]) {
			locked(func() {
				m.jobs = map[types.UID]*owned.Object{}
				for _, job := range listing.Objects {
					put(job)
				}
			})
		},
		Put:       func(job *owned.Object) { locked(func() { put(job) }) },
		Remove:    func(job *owned.Object) { locked(func() { delete(m.jobs, job.UID) }) },
		Connected: connected,
	})
}

func (m *jobMirror) all() []*owned.Object {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.jobs))
}
