package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

const (
	// InjectAnnotation holds a container, or a list of them, in YAML or JSON. They are added to the pod as a mesh
	// would add them, unknown to Argo. One with restartPolicy Always becomes a native sidecar.
	InjectAnnotation = "podsweep.test/inject"

	hookedLabel = "podsweep.test/update-hook"
	// A pod with one of these annotations is refused, which shows that the API server calls that webhook.
	injectProbe = "podsweep.test/probe-inject"
	updateProbe = "podsweep.test/probe-update"
	probed      = "the probe reached the webhook"

	mountsArgoexec = `has(object.spec.volumes) && object.spec.volumes.exists(v, v.name == "argoexec-bin")`
)

// UpdateHook acts as an admission policy: it may change pod's spec, or refuse the update with an error. It sees dry runs too.
type UpdateHook func(old, pod *corev1.Pod) error

// OnPodUpdate sets the hook for a namespace, and returns once it is in effect. Updates of the status do not reach it.
func (c *Cluster) OnPodUpdate(ctx context.Context, namespace string, hook UpdateHook) error {
	c.updateHooks.Store(namespace, hook)
	label := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true"}}}`, hookedLabel)
	if _, err := c.Kube.CoreV1().Namespaces().Patch(ctx, namespace, types.MergePatchType, label, metav1.PatchOptions{}); err != nil {
		return err
	}
	return c.apiServer.Await(ctx, func() error { return c.webhookInEffect(ctx, namespace, updateProbe) })
}

// OnPodCreate registers a mutating webhook for a namespace, and returns once it is in effect. Webhooks are
// called in the order of their names, and this one is called again if a later one changes the pod.
func (c *Cluster) OnPodCreate(ctx context.Context, namespace, name string, hook func(*corev1.Pod)) error {
	var called atomic.Bool
	c.createHooks.Store("/"+name, func(pod *corev1.Pod) {
		called.Store(true)
		hook(pod)
	})
	webhook := c.webhook("create", "true", registrationv1.Create)
	*webhook.ClientConfig.URL += "/" + name
	webhook.ReinvocationPolicy = ptr.To(registrationv1.IfNeededReinvocationPolicy)
	webhook.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}}
	if err := c.register(ctx, name, webhook); err != nil {
		return err
	}
	return c.apiServer.Await(ctx, func() error {
		if _, err := c.tryPod(ctx, metav1.ObjectMeta{Namespace: namespace}); err != nil || called.Load() {
			return err
		}
		return errNotCalled
	})
}

var errNotCalled = errors.New("the webhook is not called yet")

func (c *Cluster) tryPod(ctx context.Context, meta metav1.ObjectMeta) (*corev1.Pod, error) {
	meta.GenerateName = "probe-"
	return c.Kube.CoreV1().Pods(meta.Namespace).Create(ctx, &corev1.Pod{
		ObjectMeta: meta,
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: SidecarImage}}},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func (c *Cluster) webhookInEffect(ctx context.Context, namespace, probe string) error {
	_, err := c.tryPod(ctx, metav1.ObjectMeta{Namespace: namespace, Annotations: map[string]string{probe: ""}})
	if err == nil {
		return errNotCalled
	}
	if strings.Contains(err.Error(), probed) {
		return nil
	}
	return err
}

func (c *Cluster) startWebhook(ctx context.Context) error {
	listener, err := net.Listen("tcp", c.Address("127.0.0.1"))
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:   http.HandlerFunc(c.review),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{c.Certificate}},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	c.webhookURL = "https://" + listener.Addr().String()
	go func() { _ = server.ServeTLS(listener, "", "") }() // It serves until the process ends.

	// The conditions keep the webhooks out of the way of all other pods, and so out of benchmarks.
	annotated := func(key string) string {
		return fmt.Sprintf("has(object.metadata.annotations) && %q in object.metadata.annotations", key)
	}
	inject := c.webhook("inject", annotated(InjectAnnotation)+" || "+annotated(injectProbe)+" || "+mountsArgoexec, registrationv1.Create)
	update := c.webhook("update", `request.operation == "UPDATE" || `+annotated(updateProbe), registrationv1.Create, registrationv1.Update)
	update.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{hookedLabel: "true"}}
	return c.register(ctx, "podsweep-test", inject, update)
}

func (c *Cluster) webhook(name, condition string, operations ...registrationv1.OperationType) registrationv1.MutatingWebhook {
	return registrationv1.MutatingWebhook{
		Name:                    name + ".podsweep.test",
		AdmissionReviewVersions: []string{"v1"},
		SideEffects:             ptr.To(registrationv1.SideEffectClassNone),
		TimeoutSeconds:          ptr.To[int32](30),
		ClientConfig:            registrationv1.WebhookClientConfig{URL: ptr.To(c.webhookURL), CABundle: c.Config.CAData},
		MatchConditions:         []registrationv1.MatchCondition{{Name: name, Expression: condition}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: operations,
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
	}
}

func (c *Cluster) register(ctx context.Context, name string, webhooks ...registrationv1.MutatingWebhook) error {
	_, err := c.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: webhooks,
	}, metav1.CreateOptions{})
	return err
}

func (c *Cluster) review(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "not an AdmissionReview", http.StatusBadRequest)
		return
	}
	patch, err := c.admit(r.URL.Path, review.Request)
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: err == nil}
	if err != nil {
		review.Response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: err.Error()}
	} else if patch != nil {
		review.Response.Patch, review.Response.PatchType = patch, ptr.To(admissionv1.PatchTypeJSONPatch)
	}
	_ = json.NewEncoder(w).Encode(review) // The API server reports a lost answer.
}

func (c *Cluster) admit(path string, request *admissionv1.AdmissionRequest) (patch []byte, err error) {
	var old, pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return nil, err
	}
	asked := pod.Spec.DeepCopy()
	switch hook, own := c.createHooks.Load(path); {
	case own:
		hook.(func(*corev1.Pod))(&pod)
	case metav1.HasAnnotation(pod.ObjectMeta, injectProbe), metav1.HasAnnotation(pod.ObjectMeta, updateProbe):
		err = errors.New(probed)
	case request.Operation == admissionv1.Create:
		c.standInForImageVolumes(&pod)
		err = inject(&pod)
	default:
		if err := json.Unmarshal(request.OldObject.Raw, &old); err != nil {
			return nil, err
		}
		if hook, ok := c.updateHooks.Load(request.Namespace); ok {
			err = hook.(UpdateHook)(&old, &pod)
		}
	}
	if err != nil || equality.Semantic.DeepEqual(asked, &pod.Spec) {
		return nil, err
	}
	spec, err := json.Marshal(pod.Spec)
	return fmt.Appendf(nil, `[{"op": "replace", "path": "/spec", "value": %s}]`, spec), err
}

// standInForImageVolumes mounts argoexec from the node, since init-less pods need image volumes and containerd 1 has none.
func (c *Cluster) standInForImageVolumes(pod *corev1.Pod) {
	for i, volume := range pod.Spec.Volumes {
		if volume.Image != nil && volume.Image.Reference == ArgoexecImage {
			pod.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: filepath.Dir(c.Programs.Argo)}}
		}
	}
}

func inject(pod *corev1.Pod) error {
	text := strings.TrimSpace(pod.Annotations[InjectAnnotation])
	if text == "" {
		return nil
	}
	containers := make([]corev1.Container, 1)
	var err error
	if strings.HasPrefix(text, "[") || strings.HasPrefix(text, "-") {
		err = yaml.UnmarshalStrict([]byte(text), &containers)
	} else {
		err = yaml.UnmarshalStrict([]byte(text), &containers[0])
	}
	if err != nil {
		return fmt.Errorf("annotation %s: %w", InjectAnnotation, err)
	}
	for _, container := range containers {
		if container.RestartPolicy != nil {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, container)
		}
	}
	return nil
}
