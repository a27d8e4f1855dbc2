// Package loop is podsweep run. Its work is done in the packages below it, in a straight line:
//
//  1. store watches pods, workflows and Argo's settings, keeps their facts, and has the policy decide on them.
//  2. sweep takes each pod whose facts have changed or whose time has come, and passes its decision on.
//  3. act turns the decision into jobs, which pool runs so that stalled ones cannot starve the rest.
//  4. Each job passes the gate, which has the pause and the cap, decides afresh, and then writes or execs.
//  5. tell reports decisions and attempts, in the log, in Events and in metrics.
//
// Beside that, lookout goes over the workflows every few seconds, and tell reports those that are stuck.
// winddown does the same for the Jobs and the child workflows of those that were cut short.
//
// podsweep status, podsweep stop and the plugin run the same sweep in another scope.
package loop

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/kube/access"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/lead"
	"github.com/podsweep/podsweep/cleanup/loop/lookout"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/loop/sweep"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/loop/winddown"
	"github.com/podsweep/podsweep/cleanup/policy/why"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// Controller lasts from one sweep to the next. It is a prometheus.Collector.
type Controller struct {
	scope      scope.Scope
	restConfig *rest.Config
	cluster    sweep.Cluster
	tenure     *lead.Tenure
	self       state.Process
	log        logrus.FieldLogger

	active  atomic.Pointer[sweep.Sweep]
	standby atomic.Bool
}

// New returns a controller. It makes no request.
func New(restConfig *rest.Config, s settings.Settings, self state.Process, log logrus.FieldLogger) (*Controller, error) {
	sc, tenure := scope.Scope{Settings: s}, &lead.Tenure{}
	cluster, err := sweep.Connect(tenure.Guard(restConfig), sc)
	if err != nil {
		return nil, err
	}
	return &Controller{scope: sc, restConfig: restConfig, cluster: cluster, tenure: tenure, self: self, log: log}, nil
}

// Run cleans up until ctx ends, and returns when all of its work has stopped. Without an election, last is the store as it was then.
// It fails only for a missing CRD or permission. Any later fault of the cluster is reported, and tried again.
func (c *Controller) Run(ctx context.Context) (last *store.Store, _ error) {
	if err := (access.Checker{Client: c.cluster.Client, Log: c.log, Patient: true}).Check(ctx, c.scope); err != nil {
		return nil, err
	}
	if !c.scope.LeaderElect {
		return c.sweep(ctx), nil
	}
	defer c.standby.Store(false)
	return nil, lead.Run(ctx, c.restConfig, c.scope.LeaseName(), c.log, lead.Work{
		Run: func(ctx context.Context) { c.sweep(ctx) }, Tenure: c.tenure, StandBy: func() { c.standby.Store(true) }, Yield: c.yield,
	})
}

func (c *Controller) sweep(ctx context.Context) *store.Store {
	s := sweep.New(c.cluster, c.scope, c.log)
	s.Publisher.Self = c.self
	c.active.Store(s)
	defer c.active.Store(nil)
	var looking sync.WaitGroup
	defer looking.Wait()
	looking.Go(func() {
		lookout.New(c.cluster.Client, s.Store, c.scope).Watch(ctx, c.log, func(verdicts []why.Verdict) { s.Report.Workflows(verdicts, c.scope.Writes()) })
	})
	looking.Go(func() { winddown.NewWatch(c.cluster, s, c.scope, c.log).Run(ctx) })
	s.Run(ctx)
	return s.Store
}

func (c *Controller) yield() (resume func()) {
	if s := c.active.Load(); s != nil {
		return s.Jobs.RestRoutine()
	}
	return func() {}
}

// Ready reports whether the controller is at work or standing by. A namespace
// that refuses it does not hold the others back.
func (c *Controller) Ready() bool {
	if s := c.active.Load(); s != nil {
		return s.Store.Settled() && s.Publisher.Announced()
	}
	return c.standby.Load()
}

// Healthy fails when work is due and the pool has ended no attempt for far longer than any may take, or when watches keep falling silent.
func (c *Controller) Healthy() error {
	if s := c.active.Load(); s != nil {
		return s.Healthy()
	}
	return nil
}

// Describe implements prometheus.Collector.
func (c *Controller) Describe(out chan<- *prometheus.Desc) { c.cluster.Metrics.Describe(out) }

// Collect implements prometheus.Collector.
func (c *Controller) Collect(out chan<- prometheus.Metric) {
	var active *tell.Reporter
	if s := c.active.Load(); s != nil {
		active = s.Report
	}
	c.cluster.Metrics.Collect(out, active)
}
