// Package unclaim is podsweep unclaim: it gives Argo back the containers of a podsweep that cannot do so itself.
package unclaim

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/act"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// heardWithin is how long a running controller takes to obey its ConfigMap, as for a pause.
const heardWithin = 2 * time.Second

// Run counts the pods whose claims it has given back. If the scope names a state ConfigMap, its controller first stops claiming.
func Run(ctx context.Context, client *kube.Client, sc scope.Scope) (given int, _ error) {
	if name := sc.OwnState(); sc.State.Name != "" && name.Name != "" {
		if err := stopClaiming(ctx, client, name); err != nil {
			return 0, err
		}
		select {
		case <-time.After(heardWithin):
		case <-ctx.Done():
		}
	}
	var claimed []*argo.Pod
	for _, namespace := range sc.Watched() {
		where := sc.OfPods(namespace)
		// Argo no longer signals the others, and they may be very many.
		where.Labels += "," + argo.CompletedLabel + "!=true"
		pods, _, err := kube.Pods(client, where, sc.Reader().Pod).List(ctx)
		// A namespace that is gone takes its Role along.
		if err != nil && (!apierrors.IsForbidden(err) || len(sc.Watched()) == 1) {
			return 0, err
		}
		claimed = append(claimed, slices.DeleteFunc(pods, func(pod *argo.Pod) bool {
			return !policy.AllClaims(pod).Due() || (sc.Argo.InstanceID != nil && pod.Instance() != *sc.Argo.InstanceID)
		})...)
	}
	claimed, err := inSelectedNamespaces(ctx, client, sc, claimed)
	if err != nil {
		return 0, err
	}
	return act.GiveBack(ctx, client, claimed, func(*argo.Pod, policy.Claims, bool, error) {})
}

// stopClaiming asks the controller that follows the ConfigMap to give its claims back, and to make none for a while.
func stopClaiming(ctx context.Context, client *kube.Client, name types.NamespacedName) error {
	_, err := client.PatchConfigMap(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
		Data:       map[string]string{state.UnclaimKey: time.Now().UTC().Format(time.RFC3339Nano)},
	})
	return err
}

// inSelectedNamespaces leaves out the pods that another podsweep may serve.
func inSelectedNamespaces(ctx context.Context, client *kube.Client, sc scope.Scope, pods []*argo.Pod) ([]*argo.Pod, error) {
	if sc.NamespaceSelector == "" {
		return pods, nil
	}
	selected := map[string]bool{}
	for _, pod := range pods {
		if _, read := selected[pod.Namespace]; read {
			continue
		}
		namespace, err := client.GetNamespace(ctx, pod.Namespace)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		selected[pod.Namespace] = err == nil && sc.Reader().Namespace(namespace).Selected
	}
	return slices.DeleteFunc(pods, func(pod *argo.Pod) bool { return !selected[pod.Namespace] }), nil
}
