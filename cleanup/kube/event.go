package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// CreateEvent reports whether the Event is new.
func (c *Client) CreateEvent(ctx context.Context, event *corev1.Event) (created bool, err error) {
	err = once(c.core.Post()).Namespace(event.Namespace).Resource("events").Body(event).Do(ctx).Error()
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return false, fmt.Errorf("create an Event for %s %s/%s: %w", event.InvolvedObject.Kind, event.Namespace, event.InvolvedObject.Name, err)
	}
	return err == nil, nil
}
