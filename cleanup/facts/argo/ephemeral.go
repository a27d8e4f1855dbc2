package argo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/executor"
)

const (
	// The chart's admission policy has the name, the command and the security context too.
	ephemeralPrefix = "podsweep-term-"
	// executorVolume is where an init-less pod has argoexec's image.
	executorVolume = "argoexec-bin"
	// distrolessUser is the likeliest user of an image that has no shell and does not run as root.
	distrolessUser = 65532
)

// EphemeralTerm returns the ephemeral container that sends TERM to a container, from the pod's own argoexec image.
// In a pod that passes the restricted Pod Security level, so does it.
func EphemeralTerm(pod *corev1.Pod, container string) (*corev1.EphemeralContainer, error) {
	if field := executor.ProcessesSharedBy(pod); field != "" {
		return nil, fmt.Errorf("the pod sets %s, so PID 1 is not the container's", field)
	}
	image := executorImage(pod)
	if image == "" {
		return nil, errors.New("the pod has no argoexec image")
	}
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container })
	return &corev1.EphemeralContainer{TargetContainerName: container, EphemeralContainerCommon: corev1.EphemeralContainerCommon{
		// A container's own name may leave no room for a prefix.
		Name: ephemeralPrefix + strconv.Itoa(i), Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
		Command: []string{"argoexec", "kill", "15", "1"}, SecurityContext: maySignal(pod, &pod.Spec.Containers[i]),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}}, nil
}

func executorImage(pod *corev1.Pod) string {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if len(c.Command) > 0 && c.Command[0] == "argoexec" && !isStopped(c.Image) {
			return c.Image
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Name == executorVolume && volume.Image != nil {
			return volume.Image.Reference
		}
	}
	return ""
}

// maySignal takes the target's user, since Linux lets no other signal it without a capability.
func maySignal(pod *corev1.Pod, target *corev1.Container) *corev1.SecurityContext {
	own, shared := ptr.Deref(target.SecurityContext, corev1.SecurityContext{}), ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	user := cmp.Or(own.RunAsUser, shared.RunAsUser)
	if told := statusOf(pod, target.Name).User; told != nil && told.Linux != nil {
		user = &told.Linux.UID
	}
	if user == nil && ptr.Deref(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot), false) {
		user = ptr.To[int64](distrolessUser)
	}
	uid := ptr.Deref(user, 0)
	context := &corev1.SecurityContext{
		RunAsUser: &uid, RunAsNonRoot: ptr.To(uid != 0), AllowPrivilegeEscalation: ptr.To(false), ReadOnlyRootFilesystem: ptr.To(true),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if uid == 0 {
		// Such a process may be another user's: the image names one, or it has dropped root. The pod is not restricted, and baseline allows this.
		context.Capabilities.Add = []corev1.Capability{"KILL"}
	}
	return context
}

// ephemeralFault says how the ephemeral container for a container has failed, if it has. It is killed when its target exits, which is no failure.
func ephemeralFault(pod *corev1.Pod, container string) string {
	for _, status := range pod.Status.EphemeralContainerStatuses {
		ours := func(e corev1.EphemeralContainer) bool {
			return e.Name == status.Name && e.TargetContainerName == container
		}
		if !strings.HasPrefix(status.Name, ephemeralPrefix) || !slices.ContainsFunc(pod.Spec.EphemeralContainers, ours) {
			continue
		}
		if reason := blocked(status.State); reason != "" {
			return clip(words("it cannot start ("+reason+")", status.State.Waiting.Message))
		}
		if exit := status.State.Terminated; exit != nil && exit.ExitCode != 0 && exit.ExitCode != killedExitCode {
			return clip(words(fmt.Sprintf("it exited with %d", exit.ExitCode), exit.Message))
		}
	}
	return ""
}
