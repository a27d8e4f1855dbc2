package deletion

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestOnlyStatusesShowThatProcessesHaveEnded(t *testing.T) {
	running := []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	waiting := []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}}}
	for name, test := range map[string]struct {
		change func(*corev1.Pod)
		ended  bool
	}{
		"every container has exited": {func(*corev1.Pod) {}, true},
		"a container runs":           {func(p *corev1.Pod) { p.Status.ContainerStatuses = running }, false},
		"a container may yet start":  {func(p *corev1.Pod) { p.Status.ContainerStatuses = waiting }, false},
		"a container may restart":    {func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyAlways }, false},
		"a native sidecar runs":      {func(p *corev1.Pod) { p.Status.InitContainerStatuses = running }, false},
		"a debug container runs":     {func(p *corev1.Pod) { p.Status.EphemeralContainerStatuses = running }, false},
		"the pod was never scheduled": {func(p *corev1.Pod) {
			p.Spec.NodeName, p.Status = "", corev1.PodStatus{Phase: corev1.PodPending}
		}, true},
		"the kubelet has ended a pod that restarts": {func(p *corev1.Pod) {
			p.Spec.RestartPolicy, p.Status.Phase = corev1.RestartPolicyAlways, corev1.PodFailed
		}, true},
		"the control plane has failed a running pod": {func(p *corev1.Pod) {
			p.Status.Phase, p.Status.ContainerStatuses = corev1.PodFailed, running
		}, false},
		"the control plane has failed a pod that was starting": {func(p *corev1.Pod) {
			p.Status.Phase, p.Status.ContainerStatuses = corev1.PodFailed, waiting
		}, false},
		"or one whose init container had succeeded": {func(p *corev1.Pod) {
			p.Status.InitContainerStatuses = p.Status.ContainerStatuses
			p.Status.Phase, p.Status.ContainerStatuses = corev1.PodFailed, waiting
		}, false},
		"an init container has failed the pod": {func(p *corev1.Pod) {
			p.Status.InitContainerStatuses = p.Status.ContainerStatuses
			p.Status.InitContainerStatuses[0].State.Terminated.ExitCode = 1
			p.Status.Phase, p.Status.ContainerStatuses = corev1.PodFailed, waiting
		}, true},
		"the control plane has failed a pod that its kubelet never reported": {func(p *corev1.Pod) {
			p.Status = corev1.PodStatus{Phase: corev1.PodFailed}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{
				Spec: corev1.PodSpec{NodeName: "node", RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}}},
				Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
					{Name: "main", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}},
				}},
			}
			test.change(pod)
			assert.Equal(t, test.ended, readPod(pod).ended)
		})
	}
}
