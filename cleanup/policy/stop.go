package policy

import (
	"cmp"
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
	// byPodAlone is true if the workflow has no part in it.
	byPodAlone bool
}

// stop decides whether a stop is due and, if so, which containers are next.
func (s situation) stop() (Plan, bool) {
	d, due := s.nextStop()
	d.Stopping, d.Remedy = true, cmp.Or(d.Remedy, s.webhookRemedy(d))
	return d, due
}

func (s situation) nextStop() (Plan, bool) {
	pod := s.Pod
	// The kubelet is already stopping a Terminating pod.
	if !s.setup.Stop.On() || pod.Kind == argo.AgentPod || pod.Terminal() || pod.Terminating() {
		return Plan{}, false
	}
	why, due := s.trigger()
	if !due {
		return s.blockedSidecar()
	}
	if name := pod.UnknownContainer; name != "" {
		return Plan{Reason: UnknownLayout, Stage: stageUnknownLayout, Containers: []string{name}, Stuck: true}, true
	}
	if !s.RulesRead && pod.MayHaveRules() {
		return Plan{Action: ReadRules, Reason: why.reason}, true
	}
	d, found := s.nextInOrder(why)
	// Some stops follow from the pod alone, unless the workflow has lifted a protection or the step needs the pod to be recorded.
	if !why.byPodAlone || s.writtenOff() || s.terminated() || d.Action == Label || d.Action == Deadline || d.Action == Delete {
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
		return trigger{reason: MainExited, since: lastExit(s.mains()), byPodAlone: true}, true
	case known && running && len(failed) > 0:
		return trigger{reason: MainFailed, since: lastExit(failed), byPodAlone: true}, true
	case s.ended() && s.workflowCompleted():
		return trigger{reason: WorkflowCompleted, since: s.Workflow.Finished}, true
	case s.ended():
		return trigger{reason: NodeEnded}, true
	case s.setup.Demand.StopWorking && s.Pod.Kind == argo.StepPod:
		return trigger{reason: Requested, byPodAlone: true}, true
	case !s.managed() || !s.Workflow.Offloaded || !running:
		return trigger{}, false
	// With no nodes to read, go by what makes Argo end them.
	case s.shutDown():
		return trigger{reason: WorkflowShutDown, since: s.Workflow.ShutdownSet}, true
	case !s.Workflow.Deadline.IsZero() && !s.Pod.ExitHandler():
		return trigger{reason: WorkflowDeadline, since: s.Workflow.Deadline}, !s.now.Before(s.Workflow.Deadline)
	}
	return trigger{}, false
}

// blockedSidecar covers a pod that stays Pending after its work is done. Nothing
// ends such a pod but a delete, and Argo would then run the step a second time.
func (s situation) blockedSidecar() (Plan, bool) {
	blocked := s.containers(func(c argo.Container) bool { return c.Blocked != "" })
	if s.Workflow == nil || len(blocked) == 0 || !s.mainsExited() {
		return Plan{}, false
	}
	d := Plan{Reason: SidecarCannotStart, Stage: stageBlocked, Containers: argo.ContainerNames(blocked), Detail: blocked[0].Blocked, Stuck: true}
	if held := s.Pod.HeldBy; held != nil {
		d.Code, d.Detail = held.Code, held.Cause
	}
	return d, true
}

// termDue holds TERM back from containers that normally end by themselves.
func (s situation) termDue(c argo.Container, why trigger) time.Time {
	gone := lastExit(s.mains())
	switch {
	case gone.IsZero() || len(s.setup.Demand.Containers) > 0:
		return why.since
	case c.Role == argo.Wait:
		return latest(why.since, gone.Add(waitSettle))
	case c.Role == argo.Sidecar && c.Wrapped:
		return latest(why.since, gone.Add(wrappedSettle))
	}
	return why.since
}
