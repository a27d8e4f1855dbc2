package store

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/samples"
)

func TestSharingChangesNoFact(t *testing.T) {
	s := newStore(t)
	rapid.Check(t, func(t *rapid.T) {
		either := rapid.SampledFrom([]string{"a", "b"})
		pod := samples.PodWithLeftover(0, "node")
		pod.Namespace, pod.Labels["team"] = either.Draw(t, "namespace"), either.Draw(t, "label")
		pod.Finalizers = rapid.SliceOfN(either, 1, 2).Draw(t, "finalizers")
		pod.Status.Phase = corev1.PodPhase(either.Draw(t, "phase"))
		pod.Spec.Containers = nil
		for _, name := range rapid.SliceOfN(either, 1, 3).Draw(t, "containers") {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name})
		}
		assert.Equal(t, argo.ReadPod(pod.DeepCopy(), nil), s.reduce(&pod))
	})
}

func TestPodsOfOneWorkflowShareTheirLabels(t *testing.T) {
	s := newStore(t)
	first, second := samples.PodWithLeftover(0, "node"), samples.PodWithLeftover(1, "node")
	assert.Equal(t, reflect.ValueOf(s.reduce(&first).Labels).Pointer(), reflect.ValueOf(s.reduce(&second).Labels).Pointer())

	for i := range 2 * maxFamilies {
		pod := samples.PodWithLeftover(i, "node")
		pod.Labels[argo.WorkflowLabel] = fmt.Sprint("gone-", i)
		s.reduce(&pod)
	}
	assert.LessOrEqual(t, len(s.siblings), maxFamilies)
}

func TestOnlyANewVersionOfAPodIsReadAgain(t *testing.T) {
	s := newStore(t)
	pod := samples.PodWithLeftover(0, "node")
	held := s.reduce(&pod)
	s.putPod(held)
	assert.Same(t, held, s.reduce(pod.DeepCopy()))

	pod.ResourceVersion, pod.Status.Phase = "2", corev1.PodFailed
	assert.Equal(t, corev1.PodFailed, s.reduce(&pod).Phase)
}
