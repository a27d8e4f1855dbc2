package winddown

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/sweep"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
)

const lookInterval = time.Second

// Watch finds the workflows that have something to wind down, and has the pool see to each. It makes no request until somebody has asked for that.
type Watch struct {
	cluster sweep.Cluster
	sweep   *sweep.Sweep
	scope   scope.Scope
	log     logrus.FieldLogger

	// jobs is nil until then, and never changed afterwards. It is by the namespace that is watched.
	jobs map[string]*jobMirror
	// index is that of the last look.
	index atomic.Pointer[aftermath.Index]
	// settled holds for each workflow a sum of the facts that left nothing to do.
	settled map[types.UID]*atomic.Uint64
	seed    maphash.Seed
}

// NewWatch returns the one for a sweep.
func NewWatch(cluster sweep.Cluster, s *sweep.Sweep, sc scope.Scope, log logrus.FieldLogger) *Watch {
	return &Watch{cluster: cluster, sweep: s, scope: sc, log: log, seed: maphash.MakeSeed()}
}

// Run returns when ctx has ended.
func (w *Watch) Run(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		setup, known := w.sweep.Store.Setup()
		if !known || !setup.Stop.On() || !w.sweep.Store.Settled() || (w.jobs == nil && !w.asked(setup)) {
			return
		}
		if w.jobs == nil {
			w.followJobs(ctx, &following)
		}
		w.look(setup)
	}, lookInterval)
}

func (w *Watch) asked(setup policy.Setup) bool {
	asks := func(s *team.Settings) bool { return s != nil && s.StopOwned == team.Yes }
	return setup.StopOwned || (setup.TeamSettings && (w.sweep.Store.AnyNamespace(func(n *team.Namespace) bool { return n.Selected && asks(n.Team) }) ||
		len(w.sweep.Store.Workflows(func(parent *argo.Workflow) bool { return asks(parent.Team) })) > 0))
}

func (w *Watch) followJobs(ctx context.Context, following *sync.WaitGroup) {
	sayDenied := sync.OnceFunc(func() {
		w.log.WithField("remedy", "grant list, watch and patch on jobs, and patch on workflows (Helm: rbac.stopOwned)").
			Warn("Stopping no Job that a workflow owns: this account may not list Jobs")
	})
	w.jobs = map[string]*jobMirror{}
	for _, namespace := range w.scope.Watched() {
		mirror, connected := &jobMirror{}, w.sweep.Store.Connected(w.cluster.Metrics.Watches, namespace, "jobs")
		w.jobs[namespace] = mirror
		following.Go(func() {
			mirror.follow(ctx, w.cluster.Client.Jobs(kube.Query{Namespace: namespace}.Without(w.scope.ExcludeNamespaces)), func(err error) {
				mirror.denied.Store(apierrors.IsForbidden(err))
				// Any team can set the annotation, and that must not raise the operator's alert.
				if apierrors.IsForbidden(err) && !w.scope.StopOwned {
					sayDenied()
				} else {
					connected(err)
				}
			})
		})
	}
}

// look makes no request.
func (w *Watch) look(setup policy.Setup) {
	facts, index := w.sweep.Store, aftermath.NewIndex()
	parents := facts.Workflows(func(parent *argo.Workflow) bool { return !parent.Cut().IsZero() })
	for _, child := range facts.Workflows(func(child *argo.Workflow) bool { return child.Child != nil }) {
		index.Add(child.Child)
	}
	for _, mirror := range w.jobs {
		for _, job := range mirror.all() {
			if index.Add(job); job.StoppedFor == "" {
				continue
			}
			for _, owner := range job.Parents() {
				if parent := facts.Workflow(owner.NamespacedName); parent != nil {
					parents = append(parents, parent)
				}
			}
		}
	}
	w.index.Store(index)

	before := w.settled
	w.settled = map[types.UID]*atomic.Uint64{}
	for _, parent := range parents {
		if w.settled[parent.UID] != nil {
			continue
		}
		c := aftermath.Case{Parent: parent, Namespace: facts.Namespace(parent.Namespace)}
		sum := w.sum(c, index, setup)
		if sum == 0 {
			continue
		}
		settled := cmp.Or(before[parent.UID], &atomic.Uint64{})
		if w.settled[parent.UID] = settled; settled.Load() != sum && !setup.Pause.Stop {
			// As routine work, so long a job would slow all of GC.
			w.sweep.Jobs.Submit(pool.Key{Action: "WindDown", Urgent: true, Subject: string(parent.UID)}, pool.Job{
				Lane: pool.API, Urgent: true, Namespace: parent.Namespace, Run: w.job(parent, func() { settled.Store(sum) }),
			})
		}
	}
}

func (w *Watch) serves(c aftermath.Case, setup policy.Setup) bool {
	name := c.Parent.Object().NamespacedName
	return c.Parent.Instance == setup.Argo.InstanceID && (c.Namespace == nil || c.Namespace.Selected) && (w.scope.Selector == "" || len(w.sweep.Store.PodsOf(name)) > 0)
}

func (w *Watch) jobsDenied(namespace string) bool {
	return cmp.Or(w.jobs[""], w.jobs[namespace]).denied.Load()
}

// sum stands for the facts that bear on what still runs, or is to be resumed. It is zero if there is no such thing.
func (w *Watch) sum(c aftermath.Case, index *aftermath.Index, setup policy.Setup) (sum uint64) {
	if !w.serves(c, setup) {
		return 0
	}
	on := !c.Parent.Cut().IsZero() && c.Mode(setup).On()
	if on && w.jobsDenied(c.Parent.Namespace) {
		sum++
	}
	for _, o := range index.Naming(c.Parent.Object().Ref) {
		if c.Retried(o) || (on && o.Runs()) {
			sum += maphash.String(w.seed, fmt.Sprint(o.UID, o.Owners, o.StoppedFor, o.Manager, ptr.Deref(o.Team, team.Settings{})))
		}
	}
	if sum == 0 {
		return 0
	}
	return sum + maphash.String(w.seed, fmt.Sprint(c.Parent.ResourceVersion, ptr.Deref(c.Namespace, team.Namespace{}).ResourceVersion))
}
