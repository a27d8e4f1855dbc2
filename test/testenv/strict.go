package testenv

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// DeletePatchedPods runs a controller that deletes each pod of the namespace whose image changes, as Kueue does.
// Unlike Kueue, it leaves no mark on the pods by which podsweep could know it.
func (e *Env) DeletePatchedPods() {
	e.t.Helper()
	e.DeletePatchedPodsWith("")
}

// DeletePatchedPodsWith is DeletePatchedPods for the pods that match a label selector.
func (e *Env) DeletePatchedPodsWith(selector string) {
	e.t.Helper()
	ctx, cancel := context.WithCancel(e.t.Context())
	_, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(e.Cluster.Kube.CoreV1().RESTClient(), "pods", e.Namespace,
			func(options *metav1.ListOptions) { options.LabelSelector = selector }),
		ObjectType: &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
			pod := after.(*corev1.Pod)
			if !ImageChanged(before.(*corev1.Pod), pod) {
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

// ImageChanged is true if two versions of one pod differ in the image of a container or an init container, which is what Kueue compares.
func ImageChanged(before, after *corev1.Pod) bool {
	same := func(a, b corev1.Container) bool { return a.Image == b.Image }
	// After a gap in its watch, an informer gives a pod and its successor of the same name as one update.
	return before.UID == after.UID &&
		!slices.EqualFunc(slices.Concat(before.Spec.InitContainers, before.Spec.Containers), slices.Concat(after.Spec.InitContainers, after.Spec.Containers), same)
}
