// Package unclaim is podsweep unclaim: it gives Argo back the containers of a podsweep that cannot do so itself.
package unclaim

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/config"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/act"
	"github.com/podsweep/podsweep/cleanup/loop/control"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// heardWithin is how long a running controller takes to obey its ConfigMap, as for a pause.
const heardWithin = 2 * time.Second

// Run counts the pods whose claims it has given back. If the Config names a state ConfigMap, its controller first stops claiming.
func Run(ctx context.Context, client *kube.Client, cfg config.Config) (given int, _ error) {
	if name := control.Name(cfg); cfg.State.Name != "" && name.Name != "" {
		if err := control.StopClaiming(ctx, client, name); err != nil {
			return 0, err
		}
		select {
		case <-time.After(heardWithin):
		case <-ctx.Done():
		}
	}
	scope := config.NewScope(cfg)
	var claimed []*argo.Pod
	for _, namespace := range scope.Namespaces() {
		where := scope.OfPods(namespace)
		// Argo no longer signals the others, and they may be very many.
		where.Labels += "," + argo.CompletedLabel + "!=true"
		pods, _, err := kube.Pods(client, where, scope.Read).List(ctx)
		// A namespace that is gone takes its Role along.
		if err != nil && (!apierrors.IsForbidden(err) || len(scope.Namespaces()) == 1) {
			return 0, err
		}
		claimed = append(claimed, slices.DeleteFunc(pods, func(pod *argo.Pod) bool {
			return !policy.AllClaims(pod).Due() || (cfg.Argo.InstanceID != nil && pod.Instance() != *cfg.Argo.InstanceID)
		})...)
	}
	claimed, err := inSelectedNamespaces(ctx, client, scope, claimed)
	if err != nil {
		return 0, err
	}
	return act.GiveBack(ctx, client, claimed)
}

// inSelectedNamespaces leaves out the pods that another podsweep may serve.
func inSelectedNamespaces(ctx context.Context, client *kube.Client, scope config.Scope, pods []*argo.Pod) ([]*argo.Pod, error) {
	if scope.NamespaceSelector().Empty() {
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
		selected[pod.Namespace] = err == nil && scope.ReadNamespace(namespace).Selected
	}
	return slices.DeleteFunc(pods, func(pod *argo.Pod) bool { return !selected[pod.Namespace] }), nil
}
