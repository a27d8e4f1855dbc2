package argo

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/executor"
)

// Role is a container's part in its step, and so its place in the order of stopping.
type Role uint8

const (
	// Sidecar is any container that is neither a main nor the uploader.
	Sidecar Role = iota
	// Main does the step's work.
	Main
	// Wait is the uploader, which saves the step's outputs and logs: wait, or supervisor in an init-less pod.
	Wait
	// PossibleMain is a container that Argo made from a template too large to
	// be kept in the pod: a member of a container set, or a declared sidecar.
	PossibleMain
)

// State is what a container's status says of it.
type State uint8

// The states of a container. One with no status is NotStarted.
const (
	NotStarted State = iota
	Running
	Exited
)

// Container is what podsweep keeps of a container. Init containers and native
// sidecars are the kubelet's business and have none.
type Container struct {
	Name  string
	Role  Role
	State State
	// Wrapped is true when argoexec runs the command. It then ends a sidecar by itself.
	Wrapped bool
	// Movable is true if it runs, and the webhook could have made it a native sidecar whose exit code does not count.
	Movable bool
	// MayRestart is true unless the container's own restart policy, or else the pod's, is Never.
	MayRestart bool
	// OwnPolicy is true if it has a restart policy of its own. Only then can it have restartPolicyRules, which are newer than podsweep's types.
	OwnPolicy bool
	// NoExitFile is true when argoexec had no chance to write the file that wait polls for.
	NoExitFile bool
	// Restarted is true if it has run before, whatever its State.
	Restarted bool
	// AwaitsChild is true for the main of a resource step that waits for the Workflow that it has made.
	AwaitsChild bool
	Claim       sidecar.Claim
	ExitCode    int32
	ExitedAt    time.Time
	// Blocked is the kubelet's reason for being unable to start the container.
	Blocked string
	// Stop is nil until podsweep has begun to stop the container.
	Stop *StopRecord
	// Traits say how it is to be stopped. Like Claim and Command, they may be dropped once it is Over.
	Traits sidecar.Traits
	// Command is its kill-cmd annotation as it is without the claim, or nil.
	Command *string
	// Stranger is nil for a container of Argo's, for one that a recipe names, and once its image is patched.
	Stranger *Stranger
}

// Injected reports whether the container is a sidecar that argoexec does not end.
func (c Container) Injected() bool { return c.Role == Sidecar && !c.Wrapped }

// Over reports whether the container has exited, and will not run again.
func (c Container) Over() bool { return c.State == Exited && (!c.MayRestart || c.ExitCode == 0) }

// ContainerNames keeps the containers' order.
func ContainerNames(containers []Container) []string {
	names := make([]string, len(containers))
	for i, c := range containers {
		names[i] = c.Name
	}
	return names
}

const killedExitCode = 137

func readContainers(pod *corev1.Pod, template template, recipes []executor.Recipe) []Container {
	containers := make([]Container, len(pod.Spec.Containers))
	for i := range pod.Spec.Containers {
		spec := &pod.Spec.Containers[i]
		c := Container{
			Name:       spec.Name,
			Wrapped:    subcommand(spec) == emissary,
			MayRestart: pod.Spec.RestartPolicy != corev1.RestartPolicyNever,
			NoExitFile: true,
			Stop:       readStopRecord(pod, spec),
		}
		if own := spec.RestartPolicy; own != nil {
			c.OwnPolicy, c.MayRestart = true, corev1.RestartPolicy(*own) != corev1.RestartPolicyNever
		}
		switch {
		case slices.Contains(template.mains, c.Name):
			c.Role, c.AwaitsChild = Main, template.awaitsChild
		case isUploader(spec):
			c.Role = Wait
		case c.Wrapped && template.partial:
			c.Role = PossibleMain
		}
		status := statusOf(pod, c.Name)
		c.Restarted = status.RestartCount > 0 || status.LastTerminationState.Terminated != nil
		c.readState(status.State)
		c.Movable = c.State == Running && movable(spec) && readInitExit(pod) != InitExitFails
		if teaches := c.Injected() && mayTeach(pod, c); teaches || !c.Over() {
			c.Traits = sidecar.Of(pod, spec, recipes)
			c.Claim, c.Command = sidecar.ReadClaim(pod, c.Name)
			if teaches && !c.Traits.Known && !isStopped(spec.Image) {
				c.Stranger = readStranger(spec)
			}
		}
		containers[i] = c
	}
	return containers
}

func statusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
		for i := range statuses {
			if statuses[i].Name == container {
				return statuses[i]
			}
		}
	}
	return corev1.ContainerStatus{}
}

func (c *Container) readState(state corev1.ContainerState) {
	switch {
	case state.Running != nil:
		c.State = Running
	case state.Terminated != nil:
		exit := state.Terminated
		c.State, c.ExitCode, c.ExitedAt = Exited, exit.ExitCode, exit.FinishedAt.Time
		killedByKubeletStop := exit.ExitCode == killedExitCode && c.Stop != nil && !c.Stop.KubeletStop.IsZero()
		c.NoExitFile = killedByKubeletStop ||
			slices.Contains([]string{"OOMKilled", "StartError", "ContainerCannotRun"}, exit.Reason)
	case state.Waiting != nil:
		c.Blocked = blocked(state)
	}
}

// blocked is the kubelet's reason for being unable to start a container, if it gives one.
func blocked(state corev1.ContainerState) string {
	if waiting := state.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
		return waiting.Reason
	}
	return ""
}

// Failure is how one of Argo's own containers has failed.
type Failure struct {
	// Code is the kubelet's one word for it, such as OOMKilled. Cause has the container's own words too.
	Code, Cause string
}

func failure(pod *corev1.Pod, kind Kind) *Failure {
	for i := range pod.Spec.Containers {
		spec := &pod.Spec.Containers[i]
		if !isUploader(spec) && (kind != ArtifactGCPod || spec.Name != mainName) {
			continue
		}
		if exit := statusOf(pod, spec.Name).State.Terminated; exit != nil && exit.ExitCode != 0 {
			return &Failure{Code: clip(exit.Reason), Cause: exitWords(spec.Name, exit)}
		}
	}
	return nil
}

func exitWords(container string, exit *corev1.ContainerStateTerminated) string {
	return clip(words(fmt.Sprintf("container %s exited with %d (%s)", container, exit.ExitCode, exit.Reason), exit.Message))
}
