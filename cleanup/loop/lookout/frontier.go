package lookout

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/cleanup/kube"
)

// rereadAfter keeps a large workflow that changes all the time from being read all the time.
const rereadAfter = 30 * time.Second

// frontiers reads the nodes of large workflows, which the store does not keep. It reads one at a time, as each may be 64 MiB unpacked.
type frontiers struct {
	running   *sync.WaitGroup
	client    *kube.Client
	turn      *semaphore.Weighted
	reads     map[types.UID]*frontierRead
	lastRound time.Time
}

type frontierRead struct {
	version     string
	began, used time.Time
	// frontier is set, unless the read has failed, before done is closed.
	done     chan struct{}
	frontier *nodes.Frontier
}

func newFrontiers(running *sync.WaitGroup, client *kube.Client) *frontiers {
	return &frontiers{running: running, client: client, turn: semaphore.NewWeighted(1), reads: map[types.UID]*frontierRead{}}
}

// beginRound keeps what the last round asked for, however long ago that was.
func (f *frontiers) beginRound(now time.Time) {
	maps.DeleteFunc(f.reads, func(_ types.UID, read *frontierRead) bool {
		return read.used.Before(f.lastRound) && now.Sub(read.used) > rereadAfter && read.ended()
	})
	f.lastRound = now
}

func (r *frontierRead) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// get returns nothing older than the workflow.
func (f *frontiers) get(r *round, w *argo.Workflow) *nodes.Frontier {
	read := f.reads[w.UID]
	useless := read != nil && read.ended() && (read.version != w.ResourceVersion || read.frontier == nil)
	if read == nil || (useless && r.now.Sub(read.began) > rereadAfter) {
		read = f.begin(r.ctx, w)
	}
	switch read.used = r.now; {
	case !read.ended():
		r.await(read.done)
	case read.version == w.ResourceVersion:
		return read.frontier
	}
	return nil
}

func (f *frontiers) begin(ctx context.Context, w *argo.Workflow) *frontierRead {
	read := &frontierRead{version: w.ResourceVersion, began: time.Now(), done: make(chan struct{})}
	f.reads[w.UID] = read
	f.running.Go(func() {
		defer close(read.done)
		if f.turn.Acquire(ctx, 1) != nil {
			return
		}
		defer f.turn.Release(1)
		// Without it, the verdict says that the nodes are out of reach.
		switch live, _ := f.client.RefreshWorkflow(ctx, w.Namespace, w.Name, nil); {
		case live == nil || live.UID != w.UID || live.Course == nil:
		case live.Large():
			read.frontier = live.ReadFrontier(*live.Text)
		default:
			read.frontier = live.Course.Frontier
		}
	})
	return read
}
