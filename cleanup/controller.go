// Package cleanup is the controller: it watches workflow pods, asks the policy
// what to do with each, acts through the pool, and reports.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/pool"
	"github.com/podsweep/podsweep/executor"
)

// Controller cleans up the pods that its Config selects.
type Controller struct {
	config     Config
	restConfig *rest.Config
	client     *kube.Client
	executor   *executor.Executor
	log        logrus.FieldLogger
	metrics    *metrics

	active  atomic.Pointer[sweep]
	standby atomic.Bool
}

// sweep is the state of one call of Run. All of it is rebuilt from the cluster by the next.
type sweep struct {
	*Controller
	cache    *cache
	settings *settings
	// queue holds the pods to decide on, now or at their next check.
	queue workqueue.TypedDelayingInterface[types.UID]
	pool  *pool.Pool[jobKey]
}

// PodState is a pod and what the controller makes of it.
type PodState struct {
	Pod      *argo.Pod
	Decision policy.Decision
}

// New returns a controller. It makes no request.
func New(restConfig *rest.Config, config Config, log logrus.FieldLogger) (*Controller, error) {
	if len(config.scopes()) == 0 {
		return nil, errors.New("every namespace to serve is also excluded")
	}
	limited := rest.CopyConfig(restConfig)
	limited.RateLimiter = pool.NewLimiter(config.QPS, config.Burst)
	client, err := kube.New(limited)
	if err != nil {
		return nil, err
	}
	exec, err := executor.New(limited, config.Exec)
	if err != nil {
		return nil, err
	}
	return &Controller{config: config, restConfig: restConfig, client: client, executor: exec, log: log, metrics: newMetrics()}, nil
}

func (c *Controller) readPod(pod *corev1.Pod) *argo.Pod {
	return argo.ReadPodWith(pod, c.config.Recipes)
}

// Run cleans up until ctx ends, and returns when all of its work has stopped.
// No fault of the cluster ends it: what fails is reported and tried again.
func (c *Controller) Run(ctx context.Context) {
	s := &sweep{Controller: c, queue: workqueue.NewTypedDelayingQueue[types.UID](), pool: pool.New[jobKey](c.config.Workers)}
	s.cache = newCache(c.config.scopes(), s.queue.Add)
	s.settings = newSettings(&c.config, c.log, s.cache.touchAll)
	c.active.Store(s)
	defer c.active.Store(nil)

	var running sync.WaitGroup
	running.Go(func() { s.pool.Run(ctx) })
	running.Go(func() { s.settings.follow(ctx, c.client) })
	for _, namespace := range c.config.scopes() {
		running.Go(func() { s.follow(ctx, namespace) })
	}
	running.Go(func() {
		for s.decideNext() {
		}
	})
	<-ctx.Done()
	s.queue.ShutDown()
	running.Wait()
}

// Ready reports whether the controller is at work or standing by. A namespace
// that refuses it does not hold the others back.
func (c *Controller) Ready() bool {
	s := c.active.Load()
	if s == nil {
		return c.standby.Load()
	}
	_, known := s.settings.get()
	return known && s.cache.settled()
}

// Healthy fails when work is due and the pool has ended no attempt for far longer than any may take.
func (c *Controller) Healthy() error {
	s := c.active.Load()
	if s == nil {
		return nil
	}
	if wedged := s.pool.Wedged(); wedged > 2*time.Minute+c.config.Exec.Timeout {
		return fmt.Errorf("work is due, and no call has ended for %s", wedged.Round(time.Second))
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
	uids, ok := s.cache.pods()
	if _, known := s.settings.get(); !ok || !known {
		return nil, false
	}
	for _, uid := range uids {
		if v, d, ok := s.decision(uid); ok && d.Reason != policy.OtherInstance {
			states = append(states, PodState{Pod: v.Pod, Decision: withFailure(d, v.failure)})
		}
	}
	return states, true
}
