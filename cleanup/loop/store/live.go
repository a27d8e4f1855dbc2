package store

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// ReadPod reads the pod live, and decides on that. It returns no pod if this UID is gone or no longer served.
func (s *Store) ReadPod(ctx context.Context, v View) (*corev1.Pod, policy.Decision, error) {
	live, err := s.client.GetPod(ctx, kube.RefOfFacts(v.Pod))
	if err != nil {
		return nil, policy.Decision{}, err
	}
	if live == nil || live.ResourceVersion != v.Pod.ResourceVersion {
		s.MarkOutdated(v)
	}
	if live == nil {
		return nil, policy.Decision{}, nil
	}
	facts := v.Facts
	if facts.Pod = s.Read(live); !s.scope.Serves(facts.Pod) {
		return nil, policy.Decision{}, nil
	}
	setup, _ := s.Setup()
	return live, policy.Decide(facts, setup, time.Now()), nil
}

// Read reduces a pod to its facts, as the watch does.
func (s *Store) Read(pod *corev1.Pod) *argo.Pod { return s.reader.Pod(pod) }

// ReadHost finds out whether the pod's Kubernetes node is lost.
func (s *Store) ReadHost(ctx context.Context, pod *argo.Pod) error {
	began := time.Now()
	lost, err := s.client.HostLost(ctx, pod.Host)
	if err == nil {
		s.answer(pod.UID, func(a *answers) { a.hostRead, a.hostLost = began, lost })
	}
	return err
}

// ReadRules finds out which of the pod's containers have restartPolicyRules. That never changes.
func (s *Store) ReadRules(ctx context.Context, pod *argo.Pod) error {
	ruled, err := s.client.ContainersWithRules(ctx, kube.RefOfFacts(pod))
	if err == nil {
		s.answer(pod.UID, func(a *answers) { a.ruled, a.rulesRead = ruled, true })
	}
	return err
}

// ReadEvents finds out what the kubelet says of a namespace's pods that it has yet to start. An account that may not goes on without.
func (s *Store) ReadEvents(ctx context.Context, namespace string) error {
	events, _, err := kube.PodWarnings(s.client, namespace, argo.Explains).List(ctx)
	if apierrors.IsForbidden(err) {
		s.sayEventsDenied.Do(func() {
			s.log.WithField("remedy", "grant list on events").Warn("Going on without the kubelet's Events, which say why a volume or a network keeps a pod from starting")
		})
	} else if err != nil {
		return err
	}
	byPod := map[types.UID][]*corev1.Event{}
	for _, event := range events {
		if event != nil {
			byPod[event.InvolvedObject.UID] = append(byPod[event.InvolvedObject.UID], event)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for uid, t := range s.tracked {
		if held := t.pod.HeldBy; held != nil && t.pod.Host != "" && t.pod.Namespace == namespace {
			t.notesToWrite().answer(func(a *answers) { a.complaint = argo.ReadComplaint(byPod[uid], time.Now()) })
			s.touch(uid)
		}
	}
	return nil
}

// ErrOvertaken means that a live read has to be made again. It is no fault.
var ErrOvertaken = errors.New("the workflow changed while it was read")

// ReadWorkflow makes the one live read that serves all of a workflow's pods.
func (s *Store) ReadWorkflow(ctx context.Context, name types.NamespacedName) error {
	before, needed, lacking := s.workflow(name)
	if !needed {
		return nil
	}
	known := before
	if lacking {
		known = nil
	}
	began := time.Now()
	live, err := s.client.RefreshWorkflow(ctx, name.Namespace, name.Name, known)
	if err == nil && !s.tookRead(name, before, live, began) {
		return ErrOvertaken
	}
	return err
}
