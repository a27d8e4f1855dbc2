package kube

import (
	"context"
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

// AdmittedPod returns the pod as admission would leave it. Nothing is created.
func (c *Client) AdmittedPod(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	var admitted corev1.Pod
	options := metav1.CreateOptions{FieldManager: fieldManager, DryRun: dryRun(true)}
	err := once(c.core.Post()).Namespace(pod.Namespace).Resource("pods").VersionedParams(&options, scheme.ParameterCodec).Body(pod).Do(ctx).Into(&admitted)
	if err != nil {
		return nil, fmt.Errorf("create a pod in namespace %s (dry run): %w", pod.Namespace, err)
	}
	return &admitted, nil
}

// MutatingWebhooks lists the cluster's webhook configurations, in the order in which they are called.
func (c *Client) MutatingWebhooks(ctx context.Context) ([]registrationv1.MutatingWebhookConfiguration, error) {
	var list registrationv1.MutatingWebhookConfigurationList
	err := once(c.core.Get()).AbsPath("apis", registrationv1.SchemeGroupVersion.String(), "mutatingwebhookconfigurations").Do(ctx).Into(&list)
	if err != nil {
		return nil, fmt.Errorf("list the mutating webhooks: %w", err)
	}
	return list.Items, nil
}
