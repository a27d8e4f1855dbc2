// Package cleanup is the front door of the controller. The work is done in the packages below it, in a straight line:
//
//  1. internal/store watches pods, workflows and Argo's settings, and keeps the facts that package argo reads from them.
//  2. policy decides on those facts when the store is asked for a pod. Every rule is there, and no I/O.
//  3. internal/sweep takes each pod whose facts have changed or whose time has come, and passes its decision on.
//  4. internal/act turns the decision into jobs, which pool runs so that stalled ones cannot starve the rest.
//  5. Each job decides afresh, and then writes through internal/kube or execs through executor.
//  6. internal/control halts those jobs under a pause, and counts deletes against the cap.
//  7. internal/report tells of decisions and attempts, in the log, in Events and in metrics.
//
// Status and Stop run the same sweep under another Config, as the plugin does.
package cleanup

import (
	"context"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/command/doctor"
	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/command/stop"
	"github.com/podsweep/podsweep/cleanup/command/unclaim"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube/access"
	"github.com/podsweep/podsweep/cleanup/loop/control"
	"github.com/podsweep/podsweep/cleanup/loop/lead"
	"github.com/podsweep/podsweep/cleanup/loop/sweep"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// Controller cleans up the pods that its Config selects.
type Controller struct {
	config     Config
	restConfig *rest.Config
	cluster    sweep.Cluster
	log        logrus.FieldLogger

	active  atomic.Pointer[sweep.Sweep]
	standby atomic.Bool
}

// PodState is a pod and what the controller makes of it.
type PodState struct {
	Pod      *argo.Pod
	Decision policy.Decision
}

// New returns a controller. It makes no request.
func New(restConfig *rest.Config, config Config, log logrus.FieldLogger) (*Controller, error) {
	cluster, err := sweep.Connect(restConfig, config)
	if err != nil {
		return nil, err
	}
	return &Controller{config: config, restConfig: restConfig, cluster: cluster, log: log}, nil
}

// Check tries once whether the cluster has Argo's CRD and grants what the Config
// needs. Its error names the cause and the remedy.
func (c *Controller) Check(ctx context.Context) error {
	return access.Checker{Client: c.cluster.Client, Log: c.log}.Check(ctx, c.config)
}

// Await is Check, but waits for as long as the API server is only out of reach or overloaded.
// lease is the one that Lead will be given, or nil.
func (c *Controller) Await(ctx context.Context, lease *Lease) error {
	return access.Checker{Client: c.cluster.Client, Log: c.log, Patient: true}.Check(ctx, c.config, c.toLead(lease)...)
}

func (c *Controller) toLead(lease *Lease) []access.Permission {
	if lease == nil {
		return nil
	}
	return access.ToLead(lease.Namespace, lead.Named(*lease, c.config).Name)
}

// Run cleans up until ctx ends, and returns when all of its work has stopped.
// No fault of the cluster ends it: what fails is reported and tried again.
func (c *Controller) Run(ctx context.Context) { c.run(ctx) }

// RunAndTell is Run, and then returns the state in which it last saw the pods. ok is false if it never listed them all.
func (c *Controller) RunAndTell(ctx context.Context) (last Status, ok bool) {
	return status.Of(c.run(ctx).Store)
}

func (c *Controller) run(ctx context.Context) *sweep.Sweep {
	s := sweep.New(c.cluster, c.config, c.log)
	c.active.Store(s)
	defer c.active.Store(nil)
	s.Run(ctx)
	return s
}

// Lead calls Run whenever it holds the Lease, and stands by in between, until ctx ends.
func (c *Controller) Lead(ctx context.Context, lease Lease) error {
	c.standby.Store(true)
	defer c.standby.Store(false)
	return lead.Run(ctx, c.restConfig, lead.Named(lease, c.config), c.log, lead.Work{Run: c.Run, Yield: c.yield})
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
		return s.Store.Settled()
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

// Pods returns the state of each pod that is served, in no order. It is complete
// only if ok is true: Run is running, and has listed every namespace.
func (c *Controller) Pods() (states []PodState, ok bool) {
	s := c.active.Load()
	if s == nil {
		return nil, false
	}
	views, ok := s.Store.Views()
	for _, v := range views {
		if !v.Decision.OutOfScope() {
			states = append(states, PodState{Pod: v.Pod, Decision: v.Outlook()})
		}
	}
	return states, ok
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

// Status writes nothing. It calls show with the state of the pods that the Config selects,
// or of those named in its one namespace, again and again until show returns false or ctx ends.
func (c *Controller) Status(ctx context.Context, names []string, show func(Status) (again bool)) error {
	return c.Inquire(ctx, Inquiry{Names: names}, show)
}

// Inquire is Status, but can give the answer of the podsweep that runs in the cluster.
func (c *Controller) Inquire(ctx context.Context, inquiry Inquiry, show func(Status) (again bool)) error {
	return status.Run(ctx, c.restConfig, c.config, c.log, inquiry, show)
}

// Adopt has later calls of Stop and PlanStop go by the settings of the podsweep that serves the Config's namespace, if one is found.
func (c *Controller) Adopt(ctx context.Context, inquiry Inquiry) (err error) {
	c.config, err = status.Adopted(ctx, c.cluster.Client, c.config, inquiry)
	return err
}

// Stop takes the stop steps on the pods that are named, or else on those of the
// Config's workflow and selector, until their statuses confirm it or ctx ends. It returns a
// result for each, by name. With no results, an error means that no pod was touched.
func (c *Controller) Stop(ctx context.Context, names []string, demand policy.Demand, progress StopProgress) ([]StopResult, error) {
	return stop.Run(ctx, c.restConfig, c.config, c.log, names, demand, progress)
}

// PlanStop is a dry run of Stop. It needs only read rights, and says how the stop of each pod would begin.
func (c *Controller) PlanStop(ctx context.Context, names []string, demand policy.Demand, progress StopProgress) ([]StopResult, error) {
	return stop.Plan(ctx, c.restConfig, c.config, c.log, names, demand, progress)
}

// Pause pauses or resumes the controller that runs in the cluster, and returns once that has confirmed it.
func (c *Controller) Pause(ctx context.Context, request PauseRequest) (PauseAnswer, error) {
	return control.Send(ctx, c.cluster.Client, request)
}

// Unclaim gives back the claims on the pods that the Config selects, whoever made them, and counts those pods.
func (c *Controller) Unclaim(ctx context.Context) (pods int, _ error) {
	return unclaim.Run(ctx, c.cluster.Client, c.config)
}

// Doctor checks whether the cluster lets the Config work, and changes nothing.
// lease is the one that Lead would be given, or nil. pod names the pod to try exec
// and admission on; if it is empty, a workflow pod is picked in each namespace.
func (c *Controller) Doctor(ctx context.Context, lease *Lease, pod string, found func(Finding)) {
	doctor.Run(ctx, c.restConfig, c.cluster.Client, c.config, c.toLead(lease), pod, found)
}
