package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/outage"
)

// silencesToFail is how many watches in a row may be silent before a restart, and with it new connections, is worth trying.
const silencesToFail = 3

// WatchMetrics have one value for each namespace and resource.
type WatchMetrics struct {
	Up     *prometheus.GaugeVec
	Silent *prometheus.CounterVec
}

// Follow feeds the store until ctx ends.
func (s *Store) Follow(ctx context.Context, metrics WatchMetrics) {
	var running sync.WaitGroup
	defer running.Wait()
	context.AfterFunc(ctx, s.toUnpack.ShutDown)
	for range unpackers {
		running.Go(func() {
			for ctx.Err() == nil && s.unpackNext() {
			}
		})
	}
	running.Go(func() { s.argo.Follow(ctx, s.client) })
	for _, namespace := range s.scope.Watched() {
		running.Go(func() { s.follow(ctx, namespace, metrics) })
	}
}

// Connected returns the handler of that name for one watch, which has no series until it is first called.
func (s *Store) Connected(metrics WatchMetrics, namespace, resource string) func(error) {
	log := s.log.WithFields(logrus.Fields{"namespace": namespace, "resource": resource})
	note := sync.OnceValue(func() func(error) { return outage.Log(log, metrics.Up.WithLabelValues(namespace, resource), "Watch") })
	silent := metrics.Silent.WithLabelValues(namespace, resource)
	return func(err error) {
		if apierrors.IsForbidden(err) {
			s.refused(namespace)
		}
		if s.heard(namespace, resource, err) {
			silent.Inc()
		}
		note()(err)
	}
}

// follow lists workflows after pods, so that their list is itself the live read that those pods need.
// Namespaces wait too: only then is a refusal about them, and not about a Role that has yet to arrive.
func (s *Store) follow(ctx context.Context, namespace string, metrics WatchMetrics) {
	connected := func(resource string) func(error) {
		metrics.Up.WithLabelValues(namespace, resource).Set(0)
		return s.Connected(metrics, namespace, resource)
	}
	var others sync.WaitGroup
	defer others.Wait()
	podsListed := make(chan struct{})
	sayListed := sync.OnceFunc(func() { close(podsListed) })
	defer sayListed()
	followOthers := sync.OnceFunc(func() {
		if s.scope.ReadsNamespaces() {
			others.Go(func() { s.followNamespaces(ctx, namespace, s.Connected(metrics, namespace, "namespaces")) })
		}
		workflows := s.scope.Workflows(s.client, namespace)
		if !s.scope.Glance {
			workflows = workflows.Trimming(s.shed)
		}
		others.Go(func() {
			workflows.Follow(ctx, kube.Handlers[*kube.Workflow]{
				Replace: func(listing kube.Listing[*kube.Workflow]) {
					// The pods say which nodes to keep.
					<-podsListed
					s.replaceWorkflows(namespace, listing)
				},
				Put:       func(w *kube.Workflow) { s.watchedWorkflow(w, true) },
				Remove:    func(w *kube.Workflow) { s.watchedWorkflow(w, false) },
				Connected: connected("workflows"),
			})
		})
	})
	if s.scope.Glance {
		followOthers()
	}

	s.pods(namespace).Follow(ctx, kube.Handlers[*argo.Pod]{
		Replace: func(listing kube.Listing[*argo.Pod]) {
			s.replacePods(namespace, listing.Objects)
			sayListed()
			followOthers()
		},
		Put: func(pod *argo.Pod) {
			if s.scope.Serves(pod) {
				s.putPod(pod)
			} else {
				s.removePod(pod.UID)
			}
		},
		Remove:    func(pod *argo.Pod) { s.removePod(pod.UID) },
		Connected: connected("pods"),
	})
}

func (s *Store) pods(namespace string) kube.Source[*argo.Pod] {
	query := s.scope.OfPods(namespace)
	if s.EveryPod == nil {
		return kube.Pods(s.client, query, s.reduce)
	}
	query.Labels = ""
	return kube.Pods(s.client, query, func(pod *corev1.Pod) *argo.Pod {
		if s.EveryPod(pod); pod.Labels[argo.WorkflowLabel] == "" {
			return &argo.Pod{Kind: argo.Foreign, UID: pod.UID}
		}
		return s.reduce(pod)
	})
}

// watchName is that of a watch, or of the list before it.
type watchName struct{ namespace, resource, kind string }

type silence struct {
	last   time.Time
	inARow int
}

// lasts is false once a later watch has outlived the time in which it would have been found silent.
func (s silence) lasts() bool { return time.Since(s.last) < 2*kube.SilentAfter }

// heard takes in how a list or a watch has fared, and says whether it was silent.
func (s *Store) heard(namespace, resource string, err error) (silent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := watchName{namespace, resource, "lists"}
	switch {
	case err == nil:
		delete(s.silences, name)
		return false
	case errors.Is(err, kube.ErrSilent):
		name.kind = "watches"
	case !errors.Is(err, kube.ErrSilentList):
		return false
	}
	next := silence{last: time.Now(), inARow: 1}
	if earlier := s.silences[name]; earlier.lasts() {
		next.inARow += earlier.inARow
	}
	s.silences[name] = next
	return true
}

// Blind fails while one watch or list after another is silent. A server that is down refuses them, so that does not count.
func (s *Store) Blind() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, silence := range s.silences {
		if silence.lasts() && silence.inARow >= silencesToFail {
			return fmt.Errorf("%d %s of %s in a row were silent", silence.inARow, name.kind, name.resource)
		}
	}
	return nil
}
