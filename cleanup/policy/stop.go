package policy

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/argo"
)

const (
	// waitSettle is the time that wait gets to notice by itself that the mains have gone.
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
	d, found := s.nextInOrder(why)
	switch why.reason {
	case Requested, MainExited, MainFailed:
		// These follow from the pod alone, unless the step taken needs it to be recorded.
		if d.Action == Label || d.Action == Deadline || d.Action == Delete {
			d = s.confirmed(d, s.Seen)
		}
	default:
		d = s.confirmed(d, s.Seen)
	}
	return d, found
}

func (s situation) trigger() (trigger, bool) {
	running := s.Pod.Phase == corev1.PodRunning
	known := s.Workflow != nil && !s.orphaned()
	failed := s.containers(func(c argo.Container) bool { return c.Role == argo.Main && c.ExitCode != 0 })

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
	case !s.Workflow.Shutdown.ShouldExecute(s.Pod.ExitHandler()):
		return trigger{reason: WorkflowShutDown}, true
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
	return Decision{Reason: SidecarCannotStart, Containers: argo.ContainerNames(blocked), Detail: blocked[0].Blocked, Stuck: true}, true
}

// nextInOrder takes mains, then wait, then sidecars, because wait uploads through a mesh proxy.
func (s situation) nextInOrder(why trigger) (Decision, bool) {
	mains, wait, sidecars := s.running(argo.Main, argo.PossibleMain), s.running(argo.Wait), s.running(argo.Sidecar)
	if only := s.demand().Containers; len(only) > 0 {
		asked := func(c argo.Container) bool { return c.State == argo.Running && slices.Contains(only, c.Name) }
		named := s.containers(asked)
		if len(named) == 0 {
			return Decision{}, false
		}
		if slices.ContainsFunc(mains, asked) && s.labelFirst() {
			return Decision{Action: Label, Reason: why.reason, Due: why.since}, true
		}
		return s.climb(named, why), true
	}

	switch {
	case s.Pod.Phase == corev1.PodPending && s.ended() && len(wait) == 0:
		if !s.deletable() {
			return s.unrecorded(), true
		}
		return Decision{Action: Delete, Grace: s.Pod.Grace, Reason: why.reason, Due: why.since}, true
	case len(mains) > 0 && s.labelFirst():
		return Decision{Action: Label, Reason: why.reason, Due: why.since}, true
	case len(mains) > 0 && s.node().Succeeded && !s.recorded():
		// This daemon can be neither labelled nor safely stopped until wait has reported.
		if len(wait) == 0 {
			return s.unrecorded(), true
		}
		return s.climb(wait, why), true
	case len(mains) > 0:
		return s.climb(mains, why), true
	case len(wait) > 0:
		return s.climb(wait, why), true
	case len(sidecars) > 0:
		why.since = latest(why.since, s.Pod.LastExit)
		return s.climb(sidecars, why), true
	}
	return Decision{}, false
}

// labelFirst is true for a daemon that has Succeeded while Argo still reads its
// pod: Argo would take the exit for a failure, and rewrite the node.
func (s situation) labelFirst() bool {
	node := s.node()
	return node.Succeeded && node.Saved && !s.Pod.LabelledCompleted() && !s.workflowCompleted()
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
