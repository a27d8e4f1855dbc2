// Package node is the node agent. Through the container runtime it ends the containers that
// outlive a shortened grace period or their pod's object, which the kubelet leaves running.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/outage"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
)

// DefaultRuntimeTimeout is the RuntimeTimeout of a Config that sets none.
const DefaultRuntimeTimeout = 10 * time.Second

const (
	// These let a full node's pods be forced at once without queueing.
	workers    = 64
	qps, burst = 50, 250

	// scanInterval bounds the wait for what no pod event announces, such as a container that starts after its pod has gone.
	scanInterval = 10 * time.Second
	// rescanDelay follows up on a job, which may have read the pod just before it changed.
	rescanDelay = time.Second
)

// Config says which node and which of its pods an Agent covers.
type Config struct {
	NodeName string
	// RuntimeEndpoint is unix:// and the path of the CRI socket.
	RuntimeEndpoint string
	// RuntimeTimeout bounds each call to the runtime. A stop gets its time from TERM to KILL on top.
	RuntimeTimeout time.Duration
	// Selector is a label selector. If it is empty, the pods with Argo's workflow label are covered.
	Selector string
	// Namespaces is empty for all of them.
	Namespaces        []string
	ExcludeNamespaces []string
	// DryRun logs what would be stopped, and writes nothing.
	DryRun bool
}

// Agent covers one node.
type Agent struct {
	config  Config
	scope   scope
	socket  string
	client  *kube.Client
	runtime *runtime
	log     logrus.FieldLogger
	metrics *metrics
	pool    *pool.Jobs

	// caches has an entry for each namespace, or one for metav1.NamespaceAll.
	caches  map[string]*podCache
	changed chan struct{}
	fatal   chan error
	ready   atomic.Bool
	// announced holds the UIDs that a dry run has logged, for as long as they run.
	announced sync.Map
}

// New returns an agent. It makes no request.
func New(restConfig *rest.Config, config Config, log logrus.FieldLogger) (*Agent, error) {
	if config.NodeName == "" {
		return nil, errors.New("--node-name is empty: pass the name of the node that the agent runs on")
	}
	socket, err := socketPath(config.RuntimeEndpoint)
	if err != nil {
		return nil, err
	}
	selector, err := labels.Parse(config.Selector)
	if err != nil {
		return nil, fmt.Errorf("parse the selector: %w", err)
	}
	if selector.Empty() {
		if selector, err = labels.Parse(argo.WorkflowLabel); err != nil {
			return nil, fmt.Errorf("parse the default selector: %w", err)
		}
	}
	client, err := kube.New(restConfig, qps, burst)
	if err != nil {
		return nil, err
	}

	config.RuntimeTimeout = cmp.Or(config.RuntimeTimeout, DefaultRuntimeTimeout)
	a := &Agent{
		config: config, scope: scope{namespaces: slices.Clone(config.Namespaces), excluded: slices.Clone(config.ExcludeNamespaces), selector: selector},
		socket: socket, client: client, log: log, metrics: newMetrics(), pool: pool.New[pool.Key](workers),
		caches: map[string]*podCache{}, changed: make(chan struct{}, 1), fatal: make(chan error, 1),
	}
	for _, namespace := range config.Namespaces {
		a.caches[namespace] = &podCache{}
	}
	if len(a.caches) == 0 {
		a.caches[metav1.NamespaceAll] = &podCache{}
	}
	return a, nil
}

// Run works until ctx ends, and returns when all of its work has stopped. It is called once.
// It fails only on a wrong endpoint, node name or cluster, or on permissions that are missing at the start.
func (a *Agent) Run(ctx context.Context) error {
	return a.run(ctx, func(ctx context.Context, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, "unix", a.socket)
	})
}

func (a *Agent) run(ctx context.Context, dial dialer) (err error) {
	if a.runtime, err = newRuntime(dial, a.config.RuntimeTimeout, a.metrics.runtimeCalls); err != nil {
		return err
	}
	defer a.runtime.connection.Close()
	if err := a.check(ctx); err != nil {
		return cmp.Or(ctx.Err(), err)
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() { a.pool.Run(ctx) })
	running.Go(func() { a.keepScanning(ctx) })
	for namespace, cache := range a.caches {
		running.Go(func() { a.follow(ctx, namespace, cache) })
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-a.fatal:
		return err
	}
}

// Ready reports whether the agent has compared the runtime with a full list of the pods.
func (a *Agent) Ready() bool { return a.ready.Load() }

// Healthy fails when work is due and no attempt has ended for far longer than any may take.
func (a *Agent) Healthy() error {
	const callsPerAttempt = 4
	if wedged := a.pool.Wedged(); wedged > 2*time.Minute+callsPerAttempt*a.config.RuntimeTimeout {
		return fmt.Errorf("a stop is due, and no attempt has ended for %s", wedged.Round(time.Second))
	}
	return nil
}

// pods has no label selector, so that a change of labels never looks like a deletion.
func (a *Agent) pods(namespace string) kube.Source[*pod] {
	onNode := fields.OneTermEqualSelector("spec.nodeName", a.config.NodeName)
	return kube.Pods(a.client, kube.Query{Namespace: namespace, Fields: onNode.String()}.Without(a.scope.excluded), readPod)
}

func (a *Agent) follow(ctx context.Context, namespace string, cache *podCache) {
	log := a.log.WithField("namespace", namespace)
	a.pods(namespace).Follow(ctx, kube.Handlers[*pod]{
		Replace: func(listing kube.Listing[*pod]) {
			cache.replace(listing.Objects)
			a.wake()
		},
		Put: func(p *pod) {
			cache.put(p)
			if !p.deadline.IsZero() {
				a.wake()
			}
		},
		Remove: func(p *pod) {
			cache.remove(p.uid)
			a.wake()
		},
		Connected: outage.Log(log, a.metrics.watchUp.WithLabelValues(namespace), "The watch of pods"),
	})
}

func (a *Agent) wake() {
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

// cached is nil for a pod that the cache lacks. known is false if the cache cannot tell.
func (a *Agent) cached(ref kube.PodRef) (p *pod, known bool) {
	cache := cmp.Or(a.caches[metav1.NamespaceAll], a.caches[ref.Namespace])
	if cache == nil {
		return nil, false
	}
	return cache.get(ref.UID)
}
