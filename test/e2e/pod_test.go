//go:build e2e

package e2e

import (
	"errors"
	"testing"

	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/testenv"
)

func podNamed(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Name, pod.GenerateName = name, "" }
}

// asStep makes a plain pod pass for the step of a workflow that has the pod's name.
func asStep(pod *corev1.Pod) {
	pod.Labels = map[string]string{common.LabelKeyWorkflow: pod.Name}
	pod.Annotations = map[string]string{common.AnnotationKeyNodeID: pod.Name}
}

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

func finishedPod(e *testenv.Env, name string) *corev1.Pod {
	return e.CreateUnscheduled(1, func(int) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}
	})[0]
}

func listPods(t *testing.T, e *testenv.Env, selector string) []corev1.Pod {
	t.Helper()
	list, err := e.Pods.List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(t, err)
	return list.Items
}

func refuseImagePatches(e *testenv.Env, message string) {
	e.OnPodUpdate(func(old, pod *corev1.Pod) error {
		for i, container := range pod.Spec.Containers {
			if container.Image != old.Spec.Containers[i].Image {
				return errors.New(message)
			}
		}
		return nil
	})
}
