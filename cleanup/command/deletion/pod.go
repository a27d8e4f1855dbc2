package deletion

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/executor"
)

// pod adds to Argo's facts those that ending a pod's processes needs.
type pod struct {
	*argo.Pod
	// running names containers of every kind: init, native sidecar and ephemeral too.
	running []string
	// sharedBy is the field that makes the containers share a PID namespace, if one does.
	sharedBy string
	// deleted is when a Terminating pod was first deleted, by the API server's clock.
	deleted time.Time
	// ended is true when the statuses show that nothing runs, and that nothing will start.
	ended bool
}

func readPod(object *corev1.Pod) *pod {
	p := &pod{Pod: argo.ReadPod(object, nil), sharedBy: executor.ProcessesSharedBy(object)}
	status := &object.Status
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses) {
		if c.State.Running != nil {
			p.running = append(p.running, c.Name)
		}
	}
	if p.Terminating() {
		p.deleted = p.DeleteBy.Add(-time.Duration(ptr.Deref(object.DeletionGracePeriodSeconds, 0)) * time.Second)
	}

	allExited := !slices.ContainsFunc(p.Containers, func(c argo.Container) bool { return c.State != argo.Exited })
	mayRestart := slices.ContainsFunc(p.Containers, func(c argo.Container) bool { return c.MayRestart })
	initFailed := slices.ContainsFunc(status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
	})
	// The phase alone proves nothing: the control plane fails the pods of a lost node without asking it.
	p.ended = len(p.running) == 0 && (p.Host == "" || (p.Terminal() && (allExited || initFailed)) || (allExited && !mayRestart))
	return p
}

// ref leaves out the version: a delete that a person asked for holds whatever else changes.
func (p *pod) ref() kube.PodRef {
	return kube.PodRef{Namespace: p.Namespace, Name: p.Name, UID: p.UID}
}
