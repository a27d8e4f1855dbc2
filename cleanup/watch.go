package cleanup

import (
	"context"
	"sync"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
)

// follow feeds the cache from one namespace, or from all. Workflows are listed
// after pods, so that their list is itself the live read that those pods need.
func (s *sweep) follow(ctx context.Context, namespace string) {
	var workflows sync.WaitGroup
	defer workflows.Wait()
	followWorkflows := sync.OnceFunc(func() {
		workflows.Go(func() {
			s.client.Workflows(s.config.workflowScope(namespace)).Follow(ctx, kube.Handlers[*argo.Workflow]{
				Replace:   func(listing kube.Listing[*argo.Workflow]) { s.cache.replaceWorkflows(namespace, listing) },
				Put:       func(w *argo.Workflow) { s.cache.watchedWorkflow(w, true) },
				Remove:    func(w *argo.Workflow) { s.cache.watchedWorkflow(w, false) },
				Connected: s.connected(namespace, "workflows"),
			})
		})
	})

	kube.Pods(s.client, s.config.podScope(namespace), s.readPod).Follow(ctx, kube.Handlers[*argo.Pod]{
		Replace: func(listing kube.Listing[*argo.Pod]) {
			s.cache.replacePods(namespace, listing.Objects, s.serves)
			followWorkflows()
		},
		Put: func(pod *argo.Pod) {
			if s.serves(pod) {
				s.cache.putPod(pod)
			} else {
				s.cache.removePod(pod.UID)
			}
		},
		Remove:    func(pod *argo.Pod) { s.cache.removePod(pod.UID) },
		Connected: s.connected(namespace, "pods"),
	})
}

func (s *sweep) serves(pod *argo.Pod) bool {
	return pod.Kind != argo.Foreign && (s.config.Filter == nil || s.config.Filter(pod))
}

// connected logs when a watch goes down and when it is back, rather than every attempt.
func (s *sweep) connected(namespace, resource string) func(error) {
	log := s.log.WithFields(logrus.Fields{"namespace": namespace, "resource": resource})
	up := s.metrics.watchUp.WithLabelValues(namespace, resource)
	down := false
	return func(err error) {
		if err == nil {
			up.Set(1)
			if down {
				log.Info("Watch restored")
			}
			down = false
			return
		}
		up.Set(0)
		if apierrors.IsForbidden(err) {
			s.cache.refused(namespace)
		}
		if !down {
			log.WithError(err).Warn("Watch failed; retrying with backoff")
		}
		down = true
	}
}
