package deletion

import (
	"context"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/kube"
)

// tracked is the latest that is known of one UID.
type tracked struct {
	latest  atomic.Pointer[pod]
	gone    atomic.Bool
	changed chan struct{}
}

func (t *tracked) update(p *pod, gone bool) {
	if p != nil {
		t.latest.Store(p)
	}
	if gone {
		t.gone.Store(true)
	}
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

// await reports whether done came true before ctx ended. Only one goroutine may wait.
func (t *tracked) await(ctx context.Context, done func() bool) bool {
	for !done() {
		select {
		case <-t.changed:
		case <-ctx.Done():
			return done()
		}
	}
	return true
}

// settled is true when there is nothing more to learn about the pod's processes.
func (t *tracked) settled() bool { return t.gone.Load() || t.latest.Load().ended }

// watch follows the chosen pods of one namespace. It knows them by UID alone, so
// a successor of the same name cannot be mistaken for one, whenever it appears.
type watch struct {
	namespace string
	pods      map[types.UID]*tracked
	// listed is closed when the first list has succeeded or failed.
	listed chan struct{}
}

func newWatches(pods []*pod) map[string]*watch {
	watches := map[string]*watch{}
	for _, p := range pods {
		if watches[p.Namespace] == nil {
			watches[p.Namespace] = &watch{namespace: p.Namespace, pods: map[types.UID]*tracked{}, listed: make(chan struct{})}
		}
		t := &tracked{changed: make(chan struct{}, 1)}
		t.latest.Store(p)
		watches[p.Namespace].pods[p.UID] = t
	}
	return watches
}

// query has no label selector, under which a pod that lost a label would look deleted.
func (w *watch) query() kube.Query {
	if len(w.pods) == 1 {
		for _, only := range w.pods {
			return kube.Named(w.namespace, only.latest.Load().Name)
		}
	}
	return kube.Query{Namespace: w.namespace}
}

// reduce returns nil for a pod that was not chosen.
func (w *watch) reduce(object *corev1.Pod) *pod {
	if w.pods[object.UID] == nil {
		return nil
	}
	return readPod(object)
}

func (w *watch) handlers() kube.Handlers[*pod] {
	answered := sync.OnceFunc(func() { close(w.listed) })
	update := func(p *pod, gone bool) {
		if p != nil {
			w.pods[p.UID].update(p, gone)
		}
	}
	return kube.Handlers[*pod]{
		// Every list is live and began after the pods were chosen, so a UID that it lacks is gone.
		Replace: func(listing kube.Listing[*pod]) {
			present := map[types.UID]*pod{}
			for _, p := range listing.Objects {
				if p != nil {
					present[p.UID] = p
				}
			}
			for uid, t := range w.pods {
				t.update(present[uid], present[uid] == nil)
			}
			answered()
		},
		Put:       func(p *pod) { update(p, false) },
		Remove:    func(p *pod) { update(p, true) },
		Connected: func(error) { answered() },
	}
}
