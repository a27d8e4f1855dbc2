package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ContainerProcess is a container's first process, as the node sees it.
type ContainerProcess struct {
	PID int
	// started tells it from a later process with the same ID.
	started string
	// root leads to the files of its node, and is empty for the first.
	root string
}

// FindContainer finds the process of a running container on the first node, by the ID in its status.
func FindContainer(containerID string) (ContainerProcess, error) {
	return findContainer("", containerID)
}

func findContainer(root, containerID string) (ContainerProcess, error) {
	id := strings.TrimPrefix(containerID, "containerd://")
	text, err := os.ReadFile(filepath.Join(root, "/run/containerd/io.containerd.runtime.v2.task/k8s.io", id, "init.pid"))
	if err != nil {
		return ContainerProcess{}, fmt.Errorf("container %q is not running: %w", id, err)
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return ContainerProcess{}, fmt.Errorf("read the PID of container %q: %w", id, err)
	}
	started, alive := startTime(root, pid)
	if !alive {
		return ContainerProcess{}, fmt.Errorf("container %q has exited", id)
	}
	return ContainerProcess{PID: pid, started: started, root: root}, nil
}

// Alive asks the kernel, whatever the pod's status says and even if the pod is gone.
func (p ContainerProcess) Alive() bool {
	started, alive := startTime(p.root, p.PID)
	return alive && started == p.started
}

func startTime(root string, pid int) (started string, alive bool) {
	stat, err := os.ReadFile(fmt.Sprintf("%s/proc/%d/stat", root, pid))
	if err != nil {
		return "", false
	}
	// The command's name may hold spaces, so count the fields of proc_pid_stat(5) from its end.
	const state, starttime = 0, 19
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= starttime {
		return "", false
	}
	return fields[starttime], fields[state] != "Z" && fields[state] != "X"
}
