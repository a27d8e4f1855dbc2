package store

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/internal/outage"
)

// Follow feeds the store until ctx ends. up has a gauge for each namespace and resource.
func (s *Store) Follow(ctx context.Context, up *prometheus.GaugeVec) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.settings.Follow(ctx, s.client) })
	for _, namespace := range s.scope.Namespaces() {
		running.Go(func() { s.follow(ctx, namespace, up) })
	}
}

// follow lists workflows after pods, so that their list is itself the live read that those pods need.
func (s *Store) follow(ctx context.Context, namespace string, up *prometheus.GaugeVec) {
	connected := func(resource string) func(error) {
		log := s.log.WithFields(logrus.Fields{"namespace": namespace, "resource": resource})
		note := outage.Log(log, up.WithLabelValues(namespace, resource), "Watch")
		return func(err error) {
			if apierrors.IsForbidden(err) {
				s.refused(namespace)
			}
			note(err)
		}
	}
	var workflows sync.WaitGroup
	defer workflows.Wait()
	followWorkflows := sync.OnceFunc(func() {
		workflows.Go(func() {
			s.scope.Workflows(s.client, namespace).Follow(ctx, kube.Handlers[*argo.Workflow]{
				Replace:   func(listing kube.Listing[*argo.Workflow]) { s.replaceWorkflows(namespace, listing) },
				Put:       func(w *argo.Workflow) { s.watchedWorkflow(w, true) },
				Remove:    func(w *argo.Workflow) { s.watchedWorkflow(w, false) },
				Connected: connected("workflows"),
			})
		})
	})

	s.scope.Pods(s.client, namespace).Follow(ctx, kube.Handlers[*argo.Pod]{
		Replace: func(listing kube.Listing[*argo.Pod]) {
			s.replacePods(namespace, listing.Objects)
			followWorkflows()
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
