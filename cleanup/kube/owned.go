package kube

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
)

// Jobs is the source of the Jobs that a query selects.
func (c *Client) Jobs(query Query) Source[*owned.Object] {
	return builtinSource(c, c.batch, query, "jobs", owned.ReadJob, func(result rest.Result) ([]batchv1.Job, metav1.ListMeta, error) {
		var list batchv1.JobList
		err := result.Into(&list)
		return list.Items, list.ListMeta, err
	})
}

// WorkflowObjects is the same for workflows, as objects that own and are owned.
func (c *Client) WorkflowObjects(query Query) Source[*owned.Object] {
	return Reduced(c, query, func(w *Workflow, _ json.RawMessage) *owned.Object { return w.Object() })
}

// Reduced is the source of workflows for a reader that needs more of their JSON than the facts. It can only be listed.
func Reduced[T any](c *Client, query Query, reduce func(*Workflow, json.RawMessage) T) Source[T] {
	return customSource(c, query, workflow.WorkflowPlural, func(data json.RawMessage) (reduced T, _ error) {
		w, err := ReadWorkflow(data)
		if err != nil {
			return reduced, err
		}
		return reduce(w, data), nil
	}, nil)
}

// RunningPods is the source of the pods of any kind that have not ended. Some come as nil.
func (c *Client) RunningPods(query Query) Source[*argo.Holder] {
	query.Fields = fmt.Sprintf("status.phase!=%s,status.phase!=%s", corev1.PodSucceeded, corev1.PodFailed)
	return Pods(c, query, argo.ReadRunningPod)
}

// VolumeClaims is the same for claims.
func (c *Client) VolumeClaims(query Query) Source[*argo.Holder] {
	return builtinSource(c, c.core, query, "persistentvolumeclaims", argo.ReadVolumeClaim, func(result rest.Result) ([]corev1.PersistentVolumeClaim, metav1.ListMeta, error) {
		var list corev1.PersistentVolumeClaimList
		err := result.Into(&list)
		return list.Items, list.ListMeta, err
	})
}

// OwnedPatch is every change that podsweep makes to a Job or a workflow.
type OwnedPatch struct {
	Metadata struct {
		UID             types.UID `json:"uid"`
		ResourceVersion string    `json:"resourceVersion,omitempty"`
		// A nil value removes the annotation.
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Suspend  *bool                 `json:"suspend,omitempty"`
		Shutdown wfv1.ShutdownStrategy `json:"shutdown,omitempty"`
	} `json:"spec"`
}

// PatchOwned changes only that version of that very object. It returns false if there is none of its name.
func (c *Client) PatchOwned(ctx context.Context, o *owned.Object, patch OwnedPatch) (found bool, _ error) {
	client, resource := c.argo, workflow.WorkflowPlural
	if o.Kind == owned.JobKind {
		client, resource = c.batch, "jobs"
	}
	patch.Metadata.UID, patch.Metadata.ResourceVersion = o.UID, o.ResourceVersion
	body, err := json.Marshal(patch)
	if err == nil {
		err = once(client.Patch(types.MergePatchType)).Namespace(o.Namespace).Resource(resource).Name(o.Name).Param("fieldManager", fieldManager).Body(body).Do(ctx).Error()
	}
	if err != nil && !absent(err, o.Name) {
		return false, fmt.Errorf("patch %s %s: %w", o.Kind.Kind, o.NamespacedName, err)
	}
	return err == nil, nil
}
