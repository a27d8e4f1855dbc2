package policy

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

const (
	// waitSettle is the time that the uploader gets to notice by itself that the mains have gone.
	waitSettle = 10 * time.Second
	// wrappedSettle is the time that argoexec gets to end a declared sidecar. It polls for 3 s at worst.
	wrappedSettle = 5 * time.Second
)

// trigger is why a stop is due, and since when if an object says so.
type trigger struct {
	reason Reason
	since  time.Time
}

// stop decides whether a stop is due and, if so, which containers are next.
func (s situation) stop() (Decision, bool) {
	pod := s.Pod
	// The kubelet is already stopping a Terminating pod.
	if !s.settings.Stop.On() || pod.Kind == argo.AgentPod || pod.Terminal() || pod.Terminating() {
		return Decision{}, false
	}
	why, due := s.trigger()
	if !due {
		return s.blockedSidecar()
	}
	if name := pod.UnknownContainer; name != "" {
		return Decision{Reason: UnknownLayout, Containers: []string{name}, Stuck: true}, true
	}
	if !s.RulesRead && pod.MayHaveRules() {
		return Decision{Action: ReadRules, Reason: why.reason}, true
	}
	d, found := s.nextInOrder(why)
	// Some stops follow from the pod alone, unless the workflow has lifted a protection or the step needs the pod to be recorded.
	byPodAlone := why.reason == Requested || why.reason == MainExited || why.reason == MainFailed
	if !byPodAlone || s.writtenOff() || s.terminated() || d.Action == Label || d.Action == Deadline || d.Action == Delete {
		d = s.confirmed(d, s.Seen)
	}
	return d, found
}

func (s situation) trigger() (trigger, bool) {
	running := s.Pod.Phase == corev1.PodRunning
	known := s.Workflow != nil && !s.orphaned()
	failed := s.failedMains()

	switch {
	case known && running && s.mainsExited():
		return trigger{MainExited, lastExit(s.mains())}, true
	case known && running && len(failed) > 0:
		return trigger{MainFailed, lastExit(failed)}, true
	case s.ended() && s.workflowCompleted():
		return trigger{WorkflowCompleted, s.Workflow.Finished}, true
	case s.ended():
		return trigger{reason: NodeEnded}, true
	case s.demand().StopWorking && s.Pod.Kind == argo.StepPod:
		return trigger{reason: Requested}, true
	case !s.managed() || !s.Workflow.Offloaded || !running:
		return trigger{}, false
	// With no nodes to read, go by what makes Argo end them.
	case s.shutDown():
		return trigger{WorkflowShutDown, s.Workflow.ShutdownSet}, true
	case !s.Workflow.Deadline.IsZero() && !s.Pod.ExitHandler():
		return trigger{WorkflowDeadline, s.Workflow.Deadline}, !s.now.Before(s.Workflow.Deadline)
	}
	return trigger{}, false
}

// blockedSidecar covers a pod that stays Pending after its work is done. Nothing
// ends such a pod but a delete, and Argo would then run the step a second time.
func (s situation) blockedSidecar() (Decision, bool) {
	blocked := s.containers(func(c argo.Container) bool { return c.Blocked != "" })
	if s.Workflow == nil || len(blocked) == 0 || !s.mainsExited() {
		return Decision{}, false
	}
	d := Decision{Reason: SidecarCannotStart, Containers: argo.ContainerNames(blocked), Detail: blocked[0].Blocked, Stuck: true}
	if held := s.Pod.HeldBy; held != nil {
		d.Code, d.Detail = held.Code, held.Cause
	}
	return d, true
}

// termDue holds TERM back from containers that normally end by themselves.
func (s situation) termDue(c argo.Container, why trigger) time.Time {
	gone := lastExit(s.mains())
	switch {
	case gone.IsZero() || len(s.demand().Containers) > 0:
		return why.since
	case c.Role == argo.Wait:
		return latest(why.since, gone.Add(waitSettle))
	case c.Role == argo.Sidecar && c.Wrapped:
		return latest(why.since, gone.Add(wrappedSettle))
	}
	return why.since
}
