package cleanup

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/pool"
)

const (
	// eventSource is the component that podsweep's Events come from.
	eventSource = "podsweep"

	eventAttempts   = 5
	maxMessageBytes = 1024
)

// event records an escalation or, for a decision with no action, that the pod is stuck.
func (s *sweep) event(pod *argo.Pod, d policy.Decision) {
	event := newEvent(pod, d)
	attempts := 0
	s.pool.Submit(jobKey{uid: pod.UID, subject: event.Name}, pool.Job{Lane: pool.API, Run: func(ctx context.Context) error {
		err := s.client.CreateEvent(ctx, event)
		if attempts++; err != nil && attempts == eventAttempts {
			s.podLog(pod).WithError(err).Warn("Dropping an Event")
			return nil
		}
		return err
	}})
}

// newEvent derives the name from what happened, so that neither a restart nor a second replica repeats the Event.
func newEvent(pod *argo.Pod, d policy.Decision) *corev1.Event {
	action, containers := string(d.Action), strings.Join(d.Containers, ", ")
	if d.Action == policy.None {
		action = "Stuck"
	}
	message := action
	if containers != "" {
		message += " (" + containers + ")"
	}
	message += ": " + d.Reason.Message()
	if d.Detail != "" {
		message += " Cause: " + Printable(d.Detail)
	}
	id := sha256.Sum256(fmt.Append(nil, pod.UID, "/", action, "/", d.Reason, "/", containers))
	now := metav1.Now()
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: fmt.Sprintf("%s.%x", eventSource, id[:12])},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
		},
		Type:           corev1.EventTypeWarning,
		Action:         action,
		Reason:         string(d.Reason),
		Message:        strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], ""),
		Source:         corev1.EventSource{Component: eventSource},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
}
