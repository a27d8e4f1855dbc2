package store

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// SetProbed notes that a probe of the pod has just ended, and whether it found nothing running.
func (s *Store) SetProbed(uid types.UID, idle bool) {
	s.answer(uid, func(a *answers) {
		a.kubelet.Probed, a.kubelet.Idle, a.kubelet.Probes = time.Now(), idle, a.kubelet.Probes+1
	})
}

// NoteRefusal counts a failed write that rested on the kubelet's word. Its job ends when that word grows old, and so cannot.
func (s *Store) NoteRefusal(uid types.UID, err error) {
	s.answer(uid, func(a *answers) { a.refusals, a.refusal = a.refusals+1, err })
}

// Refusals returns that count, and the last error.
func (v View) Refusals() (int, error) {
	a := ptr.Deref(v.notes.answers, answers{})
	return a.refusals, a.refusal
}

// WatchEvents hears for a few seconds what the kubelet fails to start in a namespace.
func (s *Store) WatchEvents(ctx context.Context, namespace string) error {
	return s.client.Listen(ctx, namespace, argo.FailsToStart, func(event *corev1.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if t := s.tracked[event.InvolvedObject.UID]; t != nil && t.pod.Namespace == namespace && len(t.pod.Unreported()) > 0 {
			t.notesToWrite().answer(func(a *answers) { a.kubelet.Failures = a.kubelet.Failures.With(event, t.pod, time.Now()) })
			s.touch(t.pod.UID)
		}
	})
}

// Unreported returns the pods of a namespace whose work may have begun although their status does not say so.
func (s *Store) Unreported(namespace string) (pods []types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for uid, t := range s.tracked {
		if t.pod.Namespace == namespace && len(t.pod.Unreported()) > 0 {
			pods = append(pods, uid)
		}
	}
	return pods
}
