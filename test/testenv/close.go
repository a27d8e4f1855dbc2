package testenv

import (
	"context"
	"errors"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/test/cluster"
)

func (e *Env) close() {
	// The test's own context has ended by now.
	ctx, cancel := context.WithTimeout(context.Background(), e.Timeout)
	defer cancel()
	if e.t.Failed() {
		e.t.Logf("%s", e.describe(ctx))
	}
	if err := e.empty(ctx); err != nil {
		e.t.Logf("clean up namespace %s: %v", e.Namespace, err)
	}
}

// empty does not wait out grace periods or finalizers, so that the next test has the node to itself.
func (e *Env) empty(ctx context.Context) error {
	// A terminating namespace admits no replacement pods.
	if err := e.Cluster.Kube.CoreV1().Namespaces().Delete(ctx, e.Namespace, metav1.DeleteOptions{}); err != nil {
		return unlessGone(err)
	}
	pods, err := e.Pods.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	workflows, err := e.Workflows.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	err = e.Pods.DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{FieldSelector: "spec.nodeName=" + cluster.Node})
	noFinalizers := []byte(`{"metadata": {"finalizers": null}}`)
	for _, pod := range pods.Items {
		for _, status := range statuses(&pod) {
			if process, err := cluster.FindContainer(status.ContainerID); err == nil {
				_ = syscall.Kill(process.PID, syscall.SIGKILL) // It may have just exited.
			}
		}
		if len(pod.Finalizers) > 0 {
			_, patchErr := e.Pods.Patch(ctx, pod.Name, types.MergePatchType, noFinalizers, metav1.PatchOptions{})
			err = errors.Join(err, unlessGone(patchErr))
		}
	}
	for _, workflow := range workflows.Items {
		if len(workflow.Finalizers) > 0 {
			_, patchErr := e.Workflows.Patch(ctx, workflow.Name, types.MergePatchType, noFinalizers, metav1.PatchOptions{})
			err = errors.Join(err, unlessGone(patchErr))
		}
	}
	return err
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
