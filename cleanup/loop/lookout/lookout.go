// Package lookout gathers what package why asks for. It takes what it can from the store, and follows the rest only while that is asked for.
package lookout

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

// No doubt keeps a person waiting for longer than personsDoubt.
const (
	personsDoubt  = 5 * time.Second
	doubtInterval = 250 * time.Millisecond
)

// Judge is the podsweep whose settings count.
type Judge interface {
	// Foresee returns the decision on a pod, and the facts as that podsweep has them.
	Foresee(policy.Facts, time.Time) (policy.Decision, policy.Facts)
	// Instance is the ID of the Argo instance that it serves in a namespace.
	Instance(namespace string) (id string, known bool)
	// Serves is false for a workflow that is left to another podsweep.
	Serves(policy.Facts) bool
}

// Lookout lasts from one look to the next. Only one goroutine uses it.
type Lookout struct {
	// client is nil for one that goes by the store alone.
	client *kube.Client
	store  *store.Store
	scope  scope.Scope
	// forPerson follows a chain out of the scope, and names crons.
	forPerson bool

	workflows *shelf[*kube.Workflow]
	pods      *shelf[*argo.Pod]
	hosts     *shelf[*argo.Host]
	crons     *shelf[*argo.Cron]
	frontiers *frontiers
	// doubts holds since when each has been raised.
	doubts  map[string]time.Time
	running sync.WaitGroup
}

// New returns a lookout for the controller. It makes no request.
func New(client *kube.Client, facts *store.Store, sc scope.Scope) *Lookout {
	reader := sc.Reader()
	l := &Lookout{client: client, store: facts, scope: sc}
	l.workflows = newShelf(&l.running, func(q kube.Query) kube.Source[*kube.Workflow] {
		return client.Workflows(q).Trimming(func(w *kube.Workflow) { w.Text = nil })
	}, func(w *kube.Workflow) types.NamespacedName { return nameOf(w.Workflow) })
	l.pods = newShelf(&l.running, func(q kube.Query) kube.Source[*argo.Pod] { return kube.Pods(client, q, reader.Pod) },
		func(pod *argo.Pod) types.NamespacedName {
			return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		})
	l.hosts = newShelf(&l.running, client.Hosts, func(h *argo.Host) types.NamespacedName { return types.NamespacedName{Name: h.Name} })
	l.crons = newShelf(&l.running, client.Crons, func(c *argo.Cron) types.NamespacedName {
		return types.NamespacedName{Namespace: c.Namespace, Name: c.Name}
	})
	l.frontiers = newFrontiers(&l.running, client)
	return l
}

// ForPerson returns one for status and report.
func ForPerson(client *kube.Client, facts *store.Store, sc scope.Scope) *Lookout {
	l := New(client, facts, sc)
	l.forPerson = true
	return l
}

// Close waits for the requests that Look has begun. Its context must have ended.
func (l *Lookout) Close() { l.running.Wait() }

// Look explains the scope's workflows. It waits no longer than patience for answers, and goes on following them until ctx ends.
func (l *Lookout) Look(ctx context.Context, judge Judge, patience time.Duration) []why.Verdict {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		r := l.newRound(ctx, judge)
		verdicts := why.Explain(r.asked(), r, r.now)
		l.doubts = r.doubts
		if len(r.awaited) == 0 || waiting.Err() != nil {
			// One that has ended is among them if it has a finalizer.
			return slices.DeleteFunc(verdicts, func(v why.Verdict) bool { return v.State == why.Finished && l.scope.Workflow == "" })
		}
		for _, answered := range r.awaited {
			select {
			case <-answered:
			case <-waiting.Done():
			}
		}
	}
}

// Missed says what the verdicts lack because a list has failed.
func (l *Lookout) Missed() (notes []string) {
	for _, source := range []struct {
		err  error
		cost string
	}{
		{l.hosts.failure(), "Cluster nodes cannot be read, so one that is not Ready shows only if Kubernetes has marked its pods"},
		{l.crons.failure(), "CronWorkflows cannot be read, so those that skip their runs are not named"},
	} {
		if source.err != nil {
			notes = append(notes, source.cost+": "+kube.ListFailure(source.err)+".")
		}
	}
	return notes
}
