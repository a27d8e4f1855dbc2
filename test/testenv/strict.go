package testenv

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
)

// DeletePatchedPods runs a controller that deletes each pod of the namespace whose image changes, as Kueue does.
// Unlike Kueue, it leaves no mark on the pods by which podsweep could know it.
func (e *Env) DeletePatchedPods() {
	e.t.Helper()
	ctx, cancel := context.WithCancel(e.t.Context())
	_, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(e.Cluster.Kube.CoreV1().RESTClient(), "pods", e.Namespace, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
			pod := after.(*corev1.Pod)
			if slices.EqualFunc(before.(*corev1.Pod).Spec.Containers, pod.Spec.Containers, func(a, b corev1.Container) bool { return a.Image == b.Image }) {
				return
			}
			err := e.Pods.Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
			if unlessGone(err) != nil && ctx.Err() == nil {
				e.t.Logf("delete the patched pod %s: %v", pod.Name, err)
			}
		}},
	})
	var running sync.WaitGroup
	running.Go(func() { controller.RunWithContext(ctx) })
	e.t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	e.Await("the controller that deletes patched pods to start", controller.HasSynced)
}
