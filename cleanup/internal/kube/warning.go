package kube

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/internal/shorten"
)

const (
	warningAttempts = 5
	maxMessageBytes = 1024
)

// Warning is an Event about a pod.
type Warning struct {
	Pod    PodRef
	Source corev1.EventSource
	Action string
	Reason string
	// Subject tells apart warnings that agree in all of the above.
	Subject string
	Message string
}

// Name derives from what happened, so that neither a retry, a restart nor a second replica repeats the Event.
func (w Warning) Name() string {
	id := sha256.Sum256([]byte(strings.Join([]string{string(w.Pod.UID), w.Action, w.Reason, w.Subject}, "/")))
	return fmt.Sprintf("%s.%x", w.Source.Component, id[:12])
}

// Event returns the object, dated now.
func (w Warning) Event() *corev1.Event {
	now := metav1.Now()
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: w.Pod.Namespace, Name: w.Name()},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: w.Pod.Namespace, Name: w.Pod.Name, UID: w.Pod.UID},
		Type:           corev1.EventTypeWarning,
		Source:         w.Source,
		Action:         w.Action,
		Reason:         w.Reason,
		Message:        shorten.To(w.Message, maxMessageBytes),
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
}

// Recorder returns an attempt at creating the Event, for a pool to repeat. After a few
// it calls dropped and succeeds: a namespace that is being deleted refuses Events for good.
func (c *Client) Recorder(w Warning, dropped func(error)) func(context.Context) error {
	event, attempts := w.Event(), 0
	return func(ctx context.Context) error {
		err := once(c.core.Post()).Namespace(event.Namespace).Resource("events").Body(event).Do(ctx).Error()
		if err == nil || apierrors.IsAlreadyExists(err) {
			return nil
		}
		err = fmt.Errorf("create an Event for pod %s: %w", w.Pod, err)
		if attempts++; attempts < warningAttempts {
			return err
		}
		dropped(err)
		return nil
	}
}
