package store

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// maxFamilies bounds what is kept of pods that may be gone.
const maxFamilies = 1024

// A family is pods that most likely have the same labels.
type family struct {
	workflow  types.NamespacedName
	completed bool
}

// reduce reads a pod into as little new memory as it can. A version that the store
// holds is not read again, so a second list does not double the pods.
func (s *Store) reduce(object *corev1.Pod) *argo.Pod {
	if held := s.held(object.UID); held != nil && held.ResourceVersion == object.ResourceVersion {
		return held
	}
	pod := s.reader.Pod(object)

	s.mu.Lock()
	defer s.mu.Unlock()
	key := family{WorkflowOf(pod), pod.LabelledCompleted()}
	if sibling := s.siblings[key]; sibling != nil {
		share(pod, sibling)
	} else if len(s.siblings) >= maxFamilies {
		clear(s.siblings)
	}
	s.siblings[key] = pod
	return pod
}

func (s *Store) held(uid types.UID) *argo.Pod {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tracked[uid]; t != nil {
		return t.pod
	}
	return nil
}

// share has a new pod use its sibling's copy of each value that is the same in both.
func share(pod, sibling *argo.Pod) {
	pod.Namespace, pod.Workflow = sibling.Namespace, sibling.Workflow
	if maps.Equal(pod.Labels, sibling.Labels) {
		pod.Labels = sibling.Labels
	}
	if slices.Equal(pod.Finalizers, sibling.Finalizers) {
		pod.Finalizers = sibling.Finalizers
	}
	if ptr.Equal(pod.Team, sibling.Team) {
		pod.Team = sibling.Team
	}
	shareText(&pod.WorkflowUID, sibling.WorkflowUID)
	shareText(&pod.Phase, sibling.Phase)
	shareText(&pod.GC.Strategy, sibling.GC.Strategy)
	for i := range min(len(pod.Containers), len(sibling.Containers)) {
		shareText(&pod.Containers[i].Name, sibling.Containers[i].Name)
	}
}

func shareText[T ~string](own *T, other T) {
	if *own == other {
		*own = other
	}
}
