// Package sweep is the controller's loop: it takes the decision on each pod that the store touches, submits the action, and reports.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/act"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/loop/lead"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/publish"
	"github.com/podsweep/podsweep/cleanup/loop/stall"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

const (
	// longestSleep keeps the timers of deleted pods from piling up, and bounds
	// the effect of a step in the clock. Deciding again costs no request.
	longestSleep = 10 * time.Minute
	// longestWedge is far longer than any call may take, besides the time of an exec.
	longestWedge = 2 * time.Minute

	pollInterval = 100 * time.Millisecond
	// ListPatience is how long a person is kept waiting for the first lists, which Run would retry for ever.
	ListPatience = 3 * time.Minute
)

// Cluster is what lasts from one sweep to the next.
type Cluster struct {
	Client                  *kube.Client
	Executor, BriefExecutor *executor.Executor
	Metrics                 *tell.Metrics
}

// Connect sets up the clients for a scope. It makes no request.
func Connect(restConfig *rest.Config, sc scope.Scope) (Cluster, error) {
	if len(sc.Watched()) == 0 {
		return Cluster{}, errors.New("every namespace to serve is also excluded")
	}
	client, err := kube.New(restConfig, sc.QPS, sc.Burst)
	if err != nil {
		return Cluster{}, err
	}
	exec, err := client.Executor(sc.Exec)
	if err != nil {
		return Cluster{}, err
	}
	timeout := stall.BriefTimeout(sc.Exec.Timeout)
	brief, err := client.Executor(executor.Options{Timeout: timeout, Protocol: sc.Exec.Protocol})
	return Cluster{Client: client, Executor: exec, BriefExecutor: brief, Metrics: tell.NewMetrics()}, err
}

// Sweep runs once. The next one rebuilds all of its state from the cluster.
type Sweep struct {
	Store     *store.Store
	Jobs      *pool.Jobs
	Gate      *gate.Gate
	Report    *tell.Reporter
	Publisher *publish.Publisher

	actor *act.Actor
	// queue holds the pods to decide on, now or at their next check.
	queue       workqueue.TypedDelayingInterface[types.UID]
	watches     store.WatchMetrics
	execTimeout time.Duration
}

// New returns a sweep, on which either Run or Until must be called.
func New(cluster Cluster, sc scope.Scope, log logrus.FieldLogger) *Sweep {
	queue := workqueue.NewTypedDelayingQueue[types.UID]()
	facts := store.New(cluster.Client, sc, log, queue.Add)
	jobs := pool.New[pool.Key](sc.Workers)
	stalls := &stall.Paths{}
	stateLog := log.WithField("configMap", sc.OwnState().String())
	door := gate.New(sc.MaxDeletes, stateLog, facts.SetPause)
	reporter := tell.New(cluster.Client, facts, jobs, stalls, door, cluster.Metrics, log)
	publisher := publish.New(cluster.Client, sc, facts, door, reporter.Flush, stateLog)
	actor := &act.Actor{
		Client: cluster.Client, Executor: cluster.Executor, BriefExecutor: cluster.BriefExecutor, Stalls: stalls,
		Recipes: sc.Recipes, Store: facts, Jobs: jobs, Report: reporter, Gate: door, Publisher: publisher, OnDemand: sc.Demand != nil,
	}
	if sc.Stop == settings.Enforce {
		facts.Replaced, facts.PatchedPodDeleted = cluster.Metrics.CountStops, actor.CheckLoss
	}
	return &Sweep{
		Store: facts, Jobs: jobs, Gate: door, Report: reporter,
		actor: actor, Publisher: publisher, queue: queue, watches: cluster.Metrics.Watches, execTimeout: sc.Exec.Timeout,
	}
}

// Run cleans up until ctx ends, and returns when all of its work has stopped.
func (s *Sweep) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { s.Jobs.Run(ctx) })
	running.Go(func() { s.Publisher.Run(ctx, s.watches) })
	running.Go(func() {
		select {
		case <-s.Publisher.Known():
		case <-ctx.Done():
		}
		s.Store.Follow(ctx, s.watches)
	})
	running.Go(func() {
		for s.decideNext() {
		}
	})
	<-ctx.Done()
	s.queue.ShutDown()
	running.Wait()
	// The next leader takes the claims over, and without the Lease nothing may be written.
	if !errors.Is(context.Cause(ctx), lead.ErrLost) {
		s.actor.Leave(context.WithoutCancel(ctx))
		s.Report.Close(ctx)
		s.Publisher.Close(context.WithoutCancel(ctx))
	}
}

// Until is Run for as long as holds is false. It first asks once everything is listed, and waits no longer than patience for that.
func (s *Sweep) Until(ctx context.Context, patience time.Duration, holds func(context.Context) bool) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() { s.Run(ctx) })

	listed := func(context.Context) (bool, error) { return s.Store.Listed(), nil }
	if err := wait.PollUntilContextTimeout(ctx, pollInterval/4, patience, true, listed); err != nil {
		return fmt.Errorf("list pods, workflows and Argo's settings: %w", err)
	}
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) { return holds(ctx), nil })
}

// decideNext does no I/O, so one goroutine keeps up with any number of pods.
func (s *Sweep) decideNext() bool {
	uid, shutDown := s.queue.Get()
	if shutDown {
		return false
	}
	defer s.queue.Done(uid)

	v, ok := s.Store.View(uid)
	if !ok {
		if !s.Store.Has(uid) {
			s.Report.Forget(uid)
		}
		return true
	}
	if lag, behind := v.Behind(); behind {
		s.queue.AddAfter(uid, lag)
		return true
	}
	for _, next := range []time.Time{v.Decision.Next, v.Claims.Next} {
		if !next.IsZero() {
			s.queue.AddAfter(uid, min(time.Until(next), longestSleep))
		}
	}
	failure := s.actor.Submit(v)
	s.Report.Decision(s.Store.NoteFailure(v, failure))
	return true
}

// Healthy fails when work is due and the pool has ended no attempt for far longer than any may take, or when watches keep falling silent.
func (s *Sweep) Healthy() error {
	if wedged := s.Jobs.Wedged(); wedged > longestWedge+s.execTimeout {
		return fmt.Errorf("work is due, and no call has ended for %s", wedged.Round(time.Second))
	}
	return s.Store.Blind()
}
