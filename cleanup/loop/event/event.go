// Package event words and names the Events that podsweep records, and has the pool write them.
package event

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/text"
)

const (
	warningAttempts = 5
	maxMessageBytes = 1024
	// causeAnnotation holds the cause alone, if the message of an Event ends in one. podsweep writes it on the Event.
	causeAnnotation = "podsweep/cause"
)

// Warning is an Event about a pod.
type Warning struct {
	Pod    kube.PodRef
	Source corev1.EventSource
	Action string
	Reason string
	// Subject tells apart warnings that agree in all of the above.
	Subject string
	Message string
	// Cause, if there is one, repeats the end of Message for programs to read.
	Cause string
}

// Name derives from what happened, so that neither a retry, a restart nor a second replica repeats the Event.
func (w Warning) Name() string {
	id := sha256.Sum256([]byte(strings.Join([]string{string(w.Pod.UID), w.Action, w.Reason, w.Subject}, "/")))
	return fmt.Sprintf("%s.%x", w.Source.Component, id[:12])
}

// Event returns the object, dated now.
func (w Warning) Event() *corev1.Event {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: w.Pod.Namespace, Name: w.Name()},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: w.Pod.Namespace, Name: w.Pod.Name, UID: w.Pod.UID},
		Type:           corev1.EventTypeWarning,
		Source:         w.Source,
		Action:         w.Action,
		Reason:         w.Reason,
		Message:        fit(w.Message),
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	if w.Cause != "" {
		event.Annotations = map[string]string{causeAnnotation: fit(w.Cause)}
	}
	return event
}

// OnWorkflow returns the Event for a workflow, whose name and UID are in Pod.
func (w Warning) OnWorkflow() *corev1.Event {
	event := w.Event()
	event.InvolvedObject.APIVersion, event.InvolvedObject.Kind = workflow.APIVersion, workflow.WorkflowKind
	return event
}

func fit(message string) string { return text.Clip(text.Printable(message), maxMessageBytes) }

// CauseOf returns the Cause of the Warning that made an Event, or else its whole message.
func CauseOf(event *corev1.Event) string {
	return cmp.Or(event.Annotations[causeAnnotation], event.Message)
}

// Submit has the pool call create. It gives up after a few attempts: a namespace that is being deleted refuses Events for good.
func Submit(jobs *pool.Jobs, event *corev1.Event, create func(context.Context) error, dropped func(error)) {
	attempts := 0
	jobs.Submit(pool.Key{Subject: event.Name}, pool.Job{Lane: pool.API, Namespace: event.Namespace, Run: func(ctx context.Context) error {
		err := create(ctx)
		if attempts++; err == nil || attempts < warningAttempts {
			return err
		}
		dropped(err)
		return nil
	}})
}
