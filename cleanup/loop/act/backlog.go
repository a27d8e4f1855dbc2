package act

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// window is how many of a namespace's writes for GC may wait in the pool for their first attempt.
// The rest wait here, where they take a quarter of the memory. One that has failed does not count.
const window = 512

type backlog struct {
	// mu is held for every such write that goes to the pool, so that none is both here and there.
	mu    sync.Mutex
	lines map[string]*line
}

// line is one namespace's backlog.
type line struct {
	inPool  int
	waiting []task
	has     sets.Set[taskID]
}

type taskID struct {
	uid    types.UID
	action policy.Action
}

func (t taskID) key() pool.Key { return pool.Key{Action: string(t.action), Pod: t.uid} }

// queue is the pool's Submit, for a write of GC.
func (a *Actor) queue(namespace string, t task) pool.Status {
	b := &a.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if status, held := a.Jobs.Has(t.key()); held {
		return status
	}
	// Reaching the cap turns deletes into labels, and a label would make a delete that is under way conflict.
	// The pod is decided on again when that delete ends.
	if t.action == policy.Label {
		if _, deleting := a.Jobs.Has(taskID{t.uid, policy.Delete}.key()); deleting {
			return pool.Status{}
		}
	}
	if b.lines == nil {
		b.lines = map[string]*line{}
	}
	l := b.lines[namespace]
	if l == nil {
		l = &line{has: sets.New[taskID]()}
		b.lines[namespace] = l
	}
	if !l.has.Has(t.taskID) {
		l.has.Insert(t.taskID)
		l.waiting = append(l.waiting, t)
		a.Report.Backlog.Add(1)
		a.admit(namespace, l)
	}
	return pool.Status{}
}

// admit fills a namespace's window. The caller holds the lock.
func (a *Actor) admit(namespace string, l *line) {
	for ; l.inPool < window && len(l.waiting) > 0; l.inPool++ {
		t := l.waiting[0]
		l.waiting = l.waiting[1:]
		l.has.Delete(t.taskID)
		a.Report.Backlog.Add(-1)
		makeRoom := sync.OnceFunc(func() {
			a.backlog.mu.Lock()
			defer a.backlog.mu.Unlock()
			l.inPool--
			a.admit(namespace, l)
		})
		a.Jobs.Submit(t.key(), pool.Job{
			Lane: pool.API, Namespace: namespace, Due: t.due,
			Run: a.unlessPaused(t, a.writer()),
			After: func() {
				makeRoom()
				a.Store.Touch(t.uid)
			},
		})
	}
	if l.inPool == 0 {
		delete(a.backlog.lines, namespace)
	}
}
