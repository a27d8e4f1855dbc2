package kube

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// PodRef names one pod, and never a successor of the same name.
type PodRef struct {
	Namespace string
	Name      string
	UID       types.UID
	// ResourceVersion, if set, makes a write fail with a conflict when the pod has changed since.
	ResourceVersion string
}

// RefOf refers to this version of the pod.
func RefOf(pod *corev1.Pod) PodRef {
	return PodRef{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}
}

// RefOfFacts is RefOf for a pod that has been reduced to its facts.
func RefOfFacts(pod *argo.Pod) PodRef {
	return PodRef{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}
}

func (r PodRef) String() string { return r.Namespace + "/" + r.Name }

func (r PodRef) address(request *rest.Request) *rest.Request {
	return once(request).Namespace(r.Namespace).Resource("pods").Name(r.Name)
}

// GetPod reads the pod live. It returns nil if the pod is gone or the name now has another UID.
func (c *Client) GetPod(ctx context.Context, ref PodRef) (*corev1.Pod, error) {
	var pod corev1.Pod
	err := ref.address(c.core.Get()).Do(ctx).Into(&pod)
	switch {
	case absent(err, ref.Name):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read pod %s: %w", ref, err)
	case pod.UID != ref.UID:
		return nil, nil
	}
	return &pod, nil
}

// ContainersWithRules names those of the pod's containers that have restartPolicyRules. It reads JSON, as
// the field is newer than podsweep's types. Like FindPods, it lists.
func (c *Client) ContainersWithRules(ctx context.Context, ref PodRef) (names []string, _ error) {
	var list struct {
		Items []struct {
			Spec struct {
				Containers []struct {
					Name  string            `json:"name"`
					Rules []json.RawMessage `json:"restartPolicyRules"`
				} `json:"containers"`
			} `json:"spec"`
			Metadata metav1.ObjectMeta `json:"metadata"`
		} `json:"items"`
	}
	data, err := once(Named(ref.Namespace, ref.Name).request(c.core, "pods", metav1.ListOptions{})).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx).Raw()
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("read pod %s: %w", ref, err)
	}
	for _, pod := range list.Items {
		for _, container := range pod.Spec.Containers {
			if pod.Metadata.UID == ref.UID && len(container.Rules) > 0 {
				names = append(names, container.Name)
			}
		}
	}
	return names, nil
}

// PodPatch is every change that podsweep makes to a pod.
type PodPatch struct {
	Labels            map[string]string
	Annotations       map[string]string
	RemoveAnnotations []string
	RemoveFinalizers  []string
	// Container gets Image, if it is named.
	Container, Image      string
	ActiveDeadlineSeconds *int64
	// Ephemeral is added, if it is set. The API server then takes no other change.
	Ephemeral *corev1.EphemeralContainer
	DryRun    bool
}

type patchDocument struct {
	Metadata struct {
		UID             types.UID          `json:"uid"`
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Labels          map[string]string  `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
		Finalizers      []string           `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Containers            []containerPatch            `json:"containers,omitempty"`
		EphemeralContainers   []corev1.EphemeralContainer `json:"ephemeralContainers,omitempty"`
		ActiveDeadlineSeconds *int64                      `json:"activeDeadlineSeconds,omitempty"`
	} `json:"spec,omitzero"`
}

type containerPatch struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

// PatchPod returns the pod as admission left it, or nil if there is none of that name.
// The UID in the patch makes the API server refuse it for a successor.
func (c *Client) PatchPod(ctx context.Context, ref PodRef, patch PodPatch) (*corev1.Pod, error) {
	if ref.UID == "" {
		return nil, fmt.Errorf("patch pod %s: no UID to bind the request to", ref)
	}
	var document patchDocument
	meta := &document.Metadata
	meta.UID, meta.ResourceVersion = ref.UID, ref.ResourceVersion
	meta.Labels, meta.Annotations, meta.Finalizers = patch.Labels, map[string]*string{}, patch.RemoveFinalizers
	for key, value := range patch.Annotations {
		meta.Annotations[key] = &value
	}
	for _, key := range patch.RemoveAnnotations {
		meta.Annotations[key] = nil
	}
	document.Spec.ActiveDeadlineSeconds = patch.ActiveDeadlineSeconds
	if patch.Container != "" {
		document.Spec.Containers = []containerPatch{{Name: patch.Container, Image: patch.Image}}
	}
	request := ref.address(c.core.Patch(types.StrategicMergePatchType))
	if patch.Ephemeral != nil {
		request, document.Spec.EphemeralContainers = request.SubResource("ephemeralcontainers"), []corev1.EphemeralContainer{*patch.Ephemeral}
	}
	body, err := json.Marshal(document)
	if err != nil {
		return nil, fmt.Errorf("encode a patch of pod %s: %w", ref, err)
	}

	options := metav1.PatchOptions{FieldManager: fieldManager, DryRun: dryRun(patch.DryRun)}
	var pod corev1.Pod
	err = request.VersionedParams(&options, scheme.ParameterCodec).Body(body).Do(ctx).Into(&pod)
	if absent(err, ref.Name) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("patch pod %s: %w", ref, err)
	}
	return &pod, nil
}

func dryRun(on bool) []string {
	if on {
		return []string{metav1.DryRunAll}
	}
	return nil
}
