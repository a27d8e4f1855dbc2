package kube

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

// PatchConfigMap sets the keys and labels that part has, removes the keys that are empty there, and leaves the rest. It reports whether the ConfigMap exists.
func (c *Client) PatchConfigMap(ctx context.Context, part *corev1.ConfigMap) (found bool, err error) {
	var patch struct {
		Metadata struct {
			Labels map[string]string `json:"labels,omitempty"`
		} `json:"metadata"`
		Data map[string]*string `json:"data,omitempty"`
	}
	patch.Metadata.Labels, patch.Data = part.Labels, map[string]*string{}
	for key, value := range part.Data {
		if patch.Data[key] = nil; value != "" {
			patch.Data[key] = &value
		}
	}
	body, err := json.Marshal(patch)
	if err == nil {
		err = once(c.core.Patch(types.MergePatchType)).Namespace(part.Namespace).Resource("configmaps").Name(part.Name).
			VersionedParams(&metav1.PatchOptions{FieldManager: fieldManager}, scheme.ParameterCodec).Body(body).Do(ctx).Error()
	}
	if absent(err, part.Name) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("patch ConfigMap %s/%s: %w", part.Namespace, part.Name, err)
	}
	return true, nil
}

// CreateConfigMap creates one.
func (c *Client) CreateConfigMap(ctx context.Context, object *corev1.ConfigMap) error {
	err := once(c.core.Post()).Namespace(object.Namespace).Resource("configmaps").
		VersionedParams(&metav1.CreateOptions{FieldManager: fieldManager}, scheme.ParameterCodec).Body(object).Do(ctx).Error()
	if err != nil {
		return fmt.Errorf("create ConfigMap %s/%s: %w", object.Namespace, object.Name, err)
	}
	return nil
}
