package argo

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
)

// Stage is how far a pod has come. Those from Unready on are of a pod that has started.
type Stage uint8

// The stages.
const (
	// Queued means that the pod waits for room, or for its turn with the scheduler.
	Queued Stage = iota
	// Unplaced means that no cluster node would take the pod, even an empty one.
	Unplaced
	// Preparing means that the kubelet has started no container yet. Only its Events say why.
	Preparing
	// Pulling means that the init containers are done, and that the kubelet has said nothing since.
	Pulling
	// Creating means that the kubelet has failed to start a container.
	Creating
	// NativeStart means that a native sidecar has had its turn to start, and has not.
	NativeStart

	// Unready means that a daemon runs, and is not Ready.
	Unready
	// Crashing means that an agent has exited with an error, and is started again.
	Crashing
	// Unheard means that Kubernetes has stopped hearing from the pod's cluster node.
	Unheard
)

// Holdup is what keeps a container of a pod from starting, or a pod that runs from being of use.
type Holdup struct {
	Stage Stage
	// Container is empty if the whole pod is held up.
	Container string
	// Code is the kubelet's or the scheduler's one word for it, if there is one. Cause is all that is said.
	Code, Cause string
	// Since is when the pod last got further.
	Since time.Time

	// Stripped is true if the webhook moved a sidecar, and it has no restart policy. It is then an init container that never ends.
	Stripped bool
	Restarts int32
}

// MissingClaim is the Code of an Unplaced pod whose PersistentVolumeClaim does not exist.
const MissingClaim = "MissingClaim"

// Hopeless is true if no retry of the kubelet's can help.
func (h *Holdup) Hopeless() bool {
	return h.Code == "InvalidImageName" || h.Code == "ErrImageNeverPull"
}

// holdup takes a Running pod only for an agent. A step that restarts its own containers may mean to.
func holdup(pod *corev1.Pod, kind Kind, daemon bool) *Holdup {
	if held := runningHoldup(pod, kind, daemon); held != nil {
		return held
	}
	if pod.Status.Phase != corev1.PodPending && (pod.Status.Phase != corev1.PodRunning || kind != AgentPod) {
		return nil
	}
	held := cmp.Or(nativeHoldup(pod), containerHoldup(pod))
	progress, begun := lastProgress(pod)
	switch {
	case held != nil:
	case begun && !awaitsImage(pod):
		return nil
	case begun:
		held = &Holdup{Stage: Pulling}
	case pod.Spec.NodeName == "":
		held = schedulerHoldup(pod)
	default:
		held = &Holdup{Stage: Preparing}
	}
	held.Since, held.Code, held.Cause = latest(held.Since, progress), clip(held.Code), clip(held.Cause)
	return held
}

// lastProgress leaves out a container that keeps restarting.
func lastProgress(pod *corev1.Pod) (last time.Time, begun bool) {
	last = latest(pod.CreationTimestamp.Time, conditionOf(pod, corev1.PodScheduled).LastTransitionTime.Time)
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch state := status.State; {
		case status.RestartCount > 0:
		case state.Running != nil:
			last = latest(last, state.Running.StartedAt.Time)
		case state.Terminated != nil:
			last = latest(last, state.Terminated.FinishedAt.Time)
		default:
			continue
		}
		begun = true
	}
	return last, begun
}

func awaitsImage(pod *corev1.Pod) bool {
	return conditionOf(pod, corev1.PodInitialized).Status == corev1.ConditionTrue &&
		!slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.State.Waiting == nil })
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

const insufficient = "Insufficient "

var (
	noRoomHelps = regexp.MustCompile(`^ 0/(\d+) nodes are available: (\d+) Preemption is not helpful`)
	lacking     = regexp.MustCompile(insufficient + `([\w./-]*\w)`)
)

// Lacks names the resources that the scheduler has found too little of.
func (h *Holdup) Lacks() (resources []corev1.ResourceName) {
	for _, match := range lacking.FindAllStringSubmatch(h.Cause, -1) {
		resources = append(resources, corev1.ResourceName(match[1]))
	}
	return resources
}

// lackOfRoom is in what the scheduler says of a cluster node that would take the pod once other pods have gone.
var lackOfRoom = []string{
	insufficient, "Too many pods", "free ports", "anti-affinity", "topology spread", "max volume count", "free storage",
	"allocate all claims", "ReadWriteOncePod",
}

// schedulerHoldup takes words that it does not know, such as a gang scheduler's, for a queue.
func schedulerHoldup(pod *corev1.Pod) *Holdup {
	condition := conditionOf(pod, corev1.PodScheduled)
	held := &Holdup{Stage: Queued, Cause: cmp.Or(condition.Message, "no scheduler has reported on the pod yet")}
	verdict, preemption, _ := strings.Cut(condition.Message, "preemption:")
	// A newer scheduler says that making room would not help on a cluster node that has too little of a resource in all.
	if hopeless := noRoomHelps.FindStringSubmatch(preemption); hopeless != nil && hopeless[1] == hopeless[2] {
		verdict = strings.ReplaceAll(verdict, insufficient, "")
	}
	switch {
	case !strings.Contains(verdict, " nodes are available: ") || pod.Status.NominatedNodeName != "":
	case slices.ContainsFunc(lackOfRoom, func(words string) bool { return strings.Contains(verdict, words) }):
	case strings.Contains(verdict, "persistentvolumeclaim") && strings.Contains(verdict, "not found"):
		held.Stage, held.Code = Unplaced, MissingClaim
	default:
		held.Stage = Unplaced
	}
	return held
}

// containerHoldup names a main before the containers that only serve it.
func containerHoldup(pod *corev1.Pod) (held *Holdup) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if code, cause := waitsFor(status.State); code != "" && (held == nil || status.Name == mainName) {
			held = &Holdup{Stage: Creating, Container: status.Name, Code: code, Cause: cause}
		}
	}
	return held
}

// waitsFor gives a failed pull one code, though the kubelet names each try and the pause after it apart.
func waitsFor(state corev1.ContainerState) (code, cause string) {
	reason := blocked(state)
	if reason == "" {
		return "", ""
	}
	return strings.Replace(reason, "ImagePullBackOff", "ErrImagePull", 1), words(reason, state.Waiting.Message)
}

func words(reason, message string) string {
	return strings.TrimSuffix(reason+": "+strings.TrimSpace(message), ": ")
}

// nativeHoldup leaves out a sidecar that is still being created, as a large image takes its time.
func nativeHoldup(pod *corev1.Pod) *Holdup {
	for _, c := range pod.Spec.InitContainers {
		status := statusOf(pod, c.Name)
		state, native := status.State, ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		held := &Holdup{Stage: NativeStart, Container: c.Name, Restarts: status.RestartCount}
		switch held.Code, held.Cause = waitsFor(state); {
		case native && ptr.Deref(status.Started, false), !native && state.Terminated != nil && state.Terminated.ExitCode == 0:
			continue
		case !native && state.Running != nil && slices.Contains(sidecar.Listed(pod, sidecar.MovedKey), c.Name):
			held.Stripped = true
		case !native:
			return nil
		case state.Running != nil:
			held.Since, held.Cause = state.Running.StartedAt.Time, "its startup probe has not passed"
		case state.Terminated != nil:
			held.Cause = fmt.Sprint("it exited with ", state.Terminated.ExitCode)
		case held.Cause == "" && state.Waiting != nil && hasPostStart(&c):
			// The kubelet writes no status while that hook runs.
			held.Cause = "its postStart hook has not returned, or its image is still being pulled"
		case held.Cause == "":
			return nil
		}
		return held
	}
	return nil
}
