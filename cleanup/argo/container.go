package argo

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/argo-workflows/v3/workflow/common"
	corev1 "k8s.io/api/core/v1"
)

// Role is a container's part in its step, and so its place in the order of stopping.
type Role uint8

const (
	// Sidecar is any container that is neither a main nor wait.
	Sidecar Role = iota
	// Main does the step's work.
	Main
	// Wait saves the step's outputs and logs.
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
	// MayRestart is true unless the pod's policy is Never and the container has none of its own.
	MayRestart bool
	// NoExitFile is true when argoexec had no chance to write the file that wait polls for.
	NoExitFile bool
	ExitCode   int32
	ExitedAt   time.Time
	// Blocked is the kubelet's reason for being unable to start the container.
	Blocked string
	// Stop is nil until podsweep has begun to stop the container.
	Stop *StopRecord
}

// ContainerNames keeps the containers' order.
func ContainerNames(containers []Container) []string {
	names := make([]string, len(containers))
	for i, c := range containers {
		names[i] = c.Name
	}
	return names
}

const killedExitCode = 137

func readContainers(pod *corev1.Pod) []Container {
	mains, known := mainNames(pod)
	containers := make([]Container, len(pod.Spec.Containers))
	for i := range pod.Spec.Containers {
		spec := &pod.Spec.Containers[i]
		c := Container{
			Name:       spec.Name,
			Wrapped:    len(spec.Command) > 1 && path.Base(spec.Command[0]) == "argoexec" && spec.Command[1] == "emissary",
			MayRestart: pod.Spec.RestartPolicy != corev1.RestartPolicyNever || spec.RestartPolicy != nil,
			NoExitFile: true,
			Stop:       readStopRecord(pod, spec),
		}
		switch {
		case slices.Contains(mains, c.Name):
			c.Role = Main
		case c.Name == common.WaitContainerName:
			c.Role = Wait
		case c.Wrapped && !known:
			c.Role = PossibleMain
		}
		for j := range pod.Status.ContainerStatuses {
			if status := &pod.Status.ContainerStatuses[j]; status.Name == c.Name {
				c.readState(status.State)
			}
		}
		containers[i] = c
	}
	return containers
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
		if reason := state.Waiting.Reason; reason != "ContainerCreating" && reason != "PodInitializing" {
			c.Blocked = reason
		}
	}
}

// mainNames reads the template that Argo passes to the init container. When that
// is offloaded or unreadable, only a container named "main" is certain to be one.
func mainNames(pod *corev1.Pod) (names []string, known bool) {
	main := []string{common.MainContainerName}
	text := templateText(pod)
	if !strings.HasPrefix(text, "{") {
		return main, false
	}
	// Templates reach 128 KiB and this runs on every pod event, so parse only the few that need it.
	if !strings.Contains(text, `"containerSet"`) {
		return main, true
	}
	var template struct {
		ContainerSet *struct {
			Containers []struct {
				Name string `json:"name"`
			} `json:"containers"`
		} `json:"containerSet"`
	}
	if err := json.Unmarshal([]byte(text), &template); err != nil {
		return main, false
	}
	if template.ContainerSet == nil {
		return main, true
	}
	for _, c := range template.ContainerSet.Containers {
		names = append(names, c.Name)
	}
	return names, true
}

func templateText(pod *corev1.Pod) string {
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; c.Name == common.InitContainerName {
			for _, env := range c.Env {
				if env.Name == common.EnvVarTemplate {
					return env.Value
				}
			}
		}
	}
	return ""
}
