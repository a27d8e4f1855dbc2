package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/text"
)

const (
	webhookCheck = "Webhook"
	// webhookName is the one that the chart gives the entry that moves sidecars.
	webhookName  = "native.sidecars.podsweep"
	probeSidecar = "podsweep-probe"
)

// checkWebhook has admission work on a step's pod, in a dry run. sample, which may be nil, is a real one.
// It says nothing to a caller who can neither try the webhook nor see that there is one. listed is false if configurations could not be read.
func (d doctor) checkWebhook(ctx context.Context, namespace string, sample *corev1.Pod, configurations []registrationv1.MutatingWebhookConfiguration, listed bool) {
	if sample != nil {
		if namespace = sample.Namespace; argo.ReadPod(sample, nil).Kind != argo.StepPod {
			sample = nil
		}
	}
	namespace = cmp.Or(namespace, d.scope.Argo.Namespace)
	ours := d.serving(ctx, configurations, namespace)
	if listed && ours < 0 {
		return
	}
	if may, err := d.client.Allowed(ctx, authorizationv1.ResourceAttributes{Namespace: namespace, Resource: "pods", Verb: "create"}); err != nil || !may {
		if ours >= 0 {
			d.found(Finding{webhookCheck, Skip, "the account may not create pods in namespace " + namespace, "run this again as someone who may: the check is a dry run"})
		}
		return
	}

	// Only one that is called after podsweep's can undo its work.
	var later []string
	for _, c := range configurations[ours+1:] {
		later = append(later, c.Name)
	}
	suspects := "the mutating webhooks whose configurations sort after podsweep's"
	if len(later) > 0 {
		suspects += " (" + text.Some(later) + ")"
	}
	admitted, err := d.client.AdmittedPod(ctx, probePod(namespace, sample))
	switch {
	case spoilt(err):
		d.found(Finding{webhookCheck, Fail, err.Error(), "admission made the pod invalid: check " + suspects})
	case err != nil:
		d.found(Finding{webhookCheck, Skip, err.Error(), "run this again while a workflow runs in the namespace, so that the check can copy its pod"})
	case slices.Contains(sidecar.Listed(admitted, sidecar.WouldMoveKey), probeSidecar):
		d.found(Finding{webhookCheck, Warn, "it answers in namespace " + namespace + ", and only observes",
			"to have it move sidecars, set webhook.mode=enforce, in a release that is not a dry run"})
		d.checkArgoRelease(sample)
	case slices.ContainsFunc(admitted.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == probeSidecar && c.RestartPolicy != nil }):
		d.found(Finding{webhookCheck, Pass, "it made a sidecar native in namespace " + namespace + ", and admission kept that (dry run)", ""})
		d.checkArgoRelease(sample)
	case slices.Contains(sidecar.Listed(admitted, sidecar.MovedKey), probeSidecar):
		d.found(Finding{webhookCheck, Fail, "it moved a sidecar, whose restartPolicy was then removed, so such a pod never starts",
			"turn podsweep's webhook off, and upgrade " + suspects + "; or turn on the feature gate SidecarContainers"})
	case sample == nil && (d.scope.Selector != "" || ptr.Deref(d.scope.Argo.InstanceID, "") != ""):
		d.found(Finding{webhookCheck, Skip, "there is no workflow pod with the labels that the webhook selects", "run this again while a workflow runs"})
	case ours < 0:
		d.found(Finding{webhookCheck, Skip, "none answered in namespace " + namespace, "if podsweep's webhook is installed, run this again as someone who may list mutatingwebhookconfigurations"})
	default:
		d.found(whyUnmoved(configurations[ours], namespace))
	}
}

func whyUnmoved(configuration registrationv1.MutatingWebhookConfiguration, namespace string) Finding {
	entries := configuration.Webhooks
	if i := slices.IndexFunc(entries, func(e registrationv1.MutatingWebhook) bool { return len(e.ClientConfig.CABundle) == 0 }); i >= 0 {
		return Finding{webhookCheck, Fail, fmt.Sprintf("%s has no caBundle for %s, so the API server does not trust the webhook", configuration.Name, entries[i].Name),
			"check cert-manager, or have the chart's certify Job run again: upgrade the release, or delete the Job and apply the manifests"}
	}
	if ptr.Deref(entries[0].ReinvocationPolicy, "") != registrationv1.IfNeededReinvocationPolicy || (len(entries) == 1 && calls(entries[0], "/move")) {
		return Finding{webhookCheck, Fail, configuration.Name + " gets no second call from the API server, and only that moves a sidecar",
			"apply the chart's configuration: an entry for /move with reinvocationPolicy IfNeeded, and then one for /mark"}
	}
	return Finding{webhookCheck, Fail, fmt.Sprintf("%s left a pod in namespace %s as it was", configuration.Name, namespace),
		"check that its pods are ready and as new as the chart, and that the API server reaches and trusts them: their log says if it does not. If it has a selector or an instance ID, name a pod that matches"}
}

func calls(entry registrationv1.MutatingWebhook, path string) bool {
	if service := entry.ClientConfig.Service; service != nil {
		return ptr.Deref(service.Path, "") == path
	}
	return strings.HasSuffix(ptr.Deref(entry.ClientConfig.URL, ""), path)
}

// spoilt is true if the pod became invalid in a way that moving a sidecar can lead to. A policy's refusal is Invalid too, and names no field.
func spoilt(err error) bool {
	var status *apierrors.StatusError
	return errors.As(err, &status) && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return strings.HasPrefix(cause.Field, "spec.initContainers") })
}

// serving returns the place of the configuration that sends the namespace's pods to podsweep, or -1.
func (d doctor) serving(ctx context.Context, configurations []registrationv1.MutatingWebhookConfiguration, namespace string) int {
	namespaceLabels := sync.OnceValue(func() labels.Set {
		if read, err := d.client.GetNamespace(ctx, namespace); err == nil {
			return read.Labels
		}
		// The check of permissions has said so, and most selectors go by the name alone.
		return labels.Set{corev1.LabelMetadataName: namespace}
	})
	return slices.IndexFunc(configurations, func(c registrationv1.MutatingWebhookConfiguration) bool {
		return slices.ContainsFunc(c.Webhooks, func(entry registrationv1.MutatingWebhook) bool {
			selector, err := metav1.LabelSelectorAsSelector(entry.NamespaceSelector)
			return entry.Name == webhookName && err == nil && selector.Matches(namespaceLabels())
		})
	})
}

func (d doctor) checkArgoRelease(sample *corev1.Pod) {
	const check = "Native sidecars"
	if sample == nil {
		d.found(Finding{check, Skip, "there is no workflow pod to read Argo's version from", "run this again while a workflow runs"})
		return
	}
	switch argo.ReadDraft(sample, nil).InitExit {
	case argo.InitExitFails:
		d.found(Finding{check, Warn, "pod " + sample.Name + " comes from Argo 3.5, or 3.6 up to 3.6.10, where a native sidecar's exit code fails the step",
			"upgrade Argo. Until then no built-in recipe moves a sidecar: name only those that exit with 0 on TERM, within the grace period"})
	case argo.InitExitUnknown:
		d.found(Finding{check, Warn, "the executor's image in pod " + sample.Name + " has no version, so Argo's release is taken to be 3.6.11 or later",
			"if it is older, upgrade Argo or put its version in the image's tag"})
	case argo.InitExitIgnored:
		d.found(Finding{check, Pass, "the Argo that made pod " + sample.Name + " ignores their exit codes", ""})
	}
}

// probePod takes from sample what other webhooks and policies go by: its labels, its account, and an image with its limits.
func probePod(namespace string, sample *corev1.Pod) *corev1.Pod {
	container := corev1.Container{Image: "podsweep", SecurityContext: &corev1.SecurityContext{
		RunAsNonRoot: ptr.To(true), AllowPrivilegeEscalation: ptr.To(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}}
	pod := argo.BlankStep("podsweep-doctor")
	pod.Namespace, pod.Annotations[sidecar.NativeKey] = namespace, probeSidecar
	if sample != nil {
		maps.Copy(pod.Labels, sample.Labels)
		// One pod's word to be left alone says nothing of the webhook.
		maps.DeleteFunc(pod.Labels, func(key, value string) bool {
			asked := team.Read(&metav1.ObjectMeta{Labels: map[string]string{key: value}})
			return asked != nil && asked.Stop != ""
		})
		model := sample.Spec.Containers[0]
		pod.Spec.ServiceAccountName, container.Image, container.Resources = sample.Spec.ServiceAccountName, model.Image, model.Resources
	}
	for _, container.Name = range []string{"main", probeSidecar} {
		pod.Spec.Containers = append(pod.Spec.Containers, container)
	}
	return pod
}
