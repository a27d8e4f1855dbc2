package argo

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// runningHoldup is for a pod that has started, and is of no use to its workflow.
func runningHoldup(pod *corev1.Pod, kind Kind, daemon bool) *Holdup {
	if pod.Status.Phase != corev1.PodRunning {
		return nil
	}
	ready, containers := conditionOf(pod, corev1.PodReady), conditionOf(pod, corev1.ContainersReady)
	switch {
	case ready.Status == corev1.ConditionFalse && containers.Status == corev1.ConditionTrue && len(pod.Spec.ReadinessGates) == 0:
		// No kubelet writes that. The node controller does, to the pods of a cluster node that it does not hear from.
		return &Holdup{Stage: Unheard, Since: ready.LastTransitionTime.Time}
	case kind == AgentPod:
		return crashes(pod)
	case daemon && containers.Status == corev1.ConditionFalse:
		since, _ := lastProgress(pod)
		return &Holdup{Stage: Unready, Since: since, Cause: clip(containers.Message)}
	}
	return nil
}

// crashes names the container that has exited with an error most often. Since is zero unless it runs again.
func crashes(pod *corev1.Pod) (held *Holdup) {
	for _, status := range pod.Status.ContainerStatuses {
		exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		if exit == nil || exit.ExitCode == 0 || (held != nil && held.Restarts >= status.RestartCount) {
			continue
		}
		held = &Holdup{Stage: Crashing, Container: status.Name, Restarts: status.RestartCount, Cause: exitWords(status.Name, exit)}
		if running := status.State.Running; running != nil {
			held.Since = running.StartedAt.Time
		}
	}
	return held
}
