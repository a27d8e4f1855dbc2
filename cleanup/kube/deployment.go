package kube

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// DeploymentOf returns the one that a pod belongs to, or nil.
func (c *Client) DeploymentOf(ctx context.Context, pod *corev1.Pod) (*appsv1.Deployment, error) {
	owner := func(of metav1.Object, kind, resource string, into runtime.Object) (found bool, _ error) {
		ref := metav1.GetControllerOf(of)
		if ref == nil || ref.Kind != kind {
			return false, nil
		}
		err := once(c.apps.Get()).Namespace(pod.Namespace).Resource(resource).Name(ref.Name).Do(ctx).Into(into)
		if err != nil && !absent(err, ref.Name) {
			return false, fmt.Errorf("read %s %s/%s: %w", kind, pod.Namespace, ref.Name, err)
		}
		return err == nil, nil
	}
	var replicaSet appsv1.ReplicaSet
	var deployment appsv1.Deployment
	found, err := owner(pod, "ReplicaSet", "replicasets", &replicaSet)
	if found {
		found, err = owner(&replicaSet, "Deployment", "deployments", &deployment)
	}
	if !found {
		return nil, err
	}
	return &deployment, nil
}
