package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/executor"
)

// These are the two ways to hear from a kubelet that is writing no status.

// listenFor is the length of one watch on Events.
const listenFor = 10 * time.Second

// Runs asks by exec, which goes to the container runtime whatever the status says. It runs true, and a missing program is an answer too.
func Runs(ctx context.Context, exec *executor.Executor, pod *argo.Pod, container string) (bool, error) {
	_, err := exec.Exec(ctx, executor.Target{Namespace: pod.Namespace, Pod: pod.Name, Container: container, Node: pod.Host}, []string{"true"})
	var failure *executor.Error
	switch failed := errors.As(err, &failure); {
	case failed && failure.Class == executor.Gone:
		return false, nil
	case err == nil, failed && failure.Class == executor.Permanent && failure.Stage == executor.StageCommand:
		return true, nil
	}
	return false, err
}

// RunsUnreported names one of the pod's Unreported containers that is running, if any is.
func RunsUnreported(ctx context.Context, exec *executor.Executor, pod *argo.Pod) (container string, err error) {
	for _, container := range pod.Unreported() {
		if runs, err := Runs(ctx, exec, pod, container); err != nil {
			return "", err
		} else if runs {
			return container, nil
		}
	}
	return "", nil
}

// Listen passes on the Events about pods that are wanted, and that are written or repeated in the next few seconds.
func (c *Client) Listen(ctx context.Context, namespace string, wanted func(*corev1.Event) bool, hear func(*corev1.Event)) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, listenFor+requestTimeout)
	defer cancel()
	// With a selector, the API server would go through all of the namespace's Events for this one.
	var now corev1.EventList
	if err := (Query{Namespace: namespace}).request(c.core, "events", metav1.ListOptions{Limit: 1}).Do(ctx).Into(&now); err != nil {
		return fmt.Errorf("list events: %w", err)
	}
	options := metav1.ListOptions{Watch: true, ResourceVersion: now.ResourceVersion, TimeoutSeconds: ptr.To(int64(listenFor.Seconds()))}
	heard, err := events(c, Query{Namespace: namespace, Fields: "involvedObject.kind=Pod"}, wanted).watch(ctx, options)
	if err != nil {
		return fmt.Errorf("watch events: %w", err)
	}
	for event := range heard.ResultChan() {
		if event.Type == watch.Error {
			return fmt.Errorf("watch events: %w", apierrors.FromObject(event.Object))
		}
		if it, ok := event.Object.(*item[*corev1.Event]); ok && it.value != nil && event.Type != watch.Deleted {
			hear(it.value)
		}
	}
	if time.Since(began) < time.Second {
		return errors.New("watch events: the watch was closed at once")
	}
	return nil
}
