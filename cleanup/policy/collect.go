package policy

import (
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// collect decides on a pod that needs no stop.
func (s situation) collect() Decision {
	d := Decision{Reason: GCOff}
	if s.settings.GC.On() {
		d = observe(s.confirmed(s.garbage(), s.Seen), s.settings.GC)
	}
	switch {
	case d.Action != None || d.Stuck:
	case s.awaitsStart():
		return s.starting()
	case s.atWork():
		return s.working()
	case s.artifactGCFailed():
		return s.artifactGCFailure()
	case d.Reason == GCOff && s.awaitsResult() && s.settings.Demand == nil:
		return s.unrecorded()
	}
	return d
}

func (s situation) working() Decision {
	switch {
	case !s.settings.Stop.On() && s.mainsExited() && s.settings.Demand == nil:
		return Decision{Reason: StopOff}
	case s.Pod.UnknownContainer != "":
		return Decision{Reason: UnknownLayout, Containers: []string{s.Pod.UnknownContainer}}
	case !s.runsOn() && !s.Workflow.Offloaded:
		return Decision{Reason: StepWorking}
	}
	d := Decision{Reason: NodesOffloaded, Detail: s.Workflow.NodesFault}
	if s.runsOn() {
		d = Decision{Reason: RunsToItsEnd}
	}
	if deadline := s.Workflow.Deadline; s.now.Before(deadline) {
		d.Next = deadline
	}
	return d
}

func (s situation) garbage() Decision {
	switch {
	case s.Pod.Kind == argo.ArtifactGCPod:
		return Decision{Reason: LeftToArgo}
	case s.Pod.Terminating():
		return s.terminating()
	case s.Workflow == nil || s.orphaned():
		return s.leftover()
	case s.Workflow.Fault != "":
		return Decision{Reason: WorkflowUnreadable, Detail: s.Workflow.Fault, Stuck: true}
	case s.Pod.Kind == argo.AgentPod:
		return s.agent()
	case s.replaced():
		return s.makeWay()
	case !s.deletable() && s.Workflow.Offloaded && !s.recorded():
		return Decision{Reason: NodesOffloaded, Detail: s.Workflow.NodesFault}
	case !s.deletable() && s.Pod.Terminal():
		return s.unrecorded()
	case !s.deletable():
		return Decision{Reason: NotRecorded}
	}

	d, stays := s.rule()
	waits := d.Action == None || (d.Capped() && s.cappedWaits())
	switch {
	case stays && !s.Pod.LabelledCompleted() && waits:
		// A label drops Argo's finalizer in the same write.
		return Decision{Action: Label, Reason: Kept, Due: s.podEnd()}
	case s.Pod.HasStatusFinalizer():
		return Decision{Action: RemoveFinalizer, Reason: ResultRecorded, Due: s.podEnd()}
	}
	return d
}

// cappedWaits is true while the deletes that are Capped cannot be made.
func (s situation) cappedWaits() bool { return s.settings.Brake.Cap || s.NamespaceDenied }

// rule decides on a recorded step pod. A pod that podGC is bound to delete
// does not stay, and so is spared the write of a label.
func (s situation) rule() (d Decision, stays bool) {
	switch {
	case s.kept():
		return Decision{Reason: KeepRequested}, true
	case s.demand().Delete:
		return s.deleteAt(time.Time{}, Requested), false
	}
	d, bound := s.podGC()
	if !bound {
		return s.retention(), true
	}
	if d.Action != None || s.cappedWaits() {
		return d, false
	}
	// A pod's own retention period can bring podGC's delete forward, and cannot put it off.
	if own, _ := s.ownRetention(); own.Reason == Retention && (own.Action != None || earliest(own.Next, d.Next).Equal(own.Next)) {
		return own, false
	}
	return d, false
}

func (s situation) podGC() (d Decision, bound bool) {
	switch gc, workflow := s.Workflow.GC, s.Workflow; {
	case !s.selected():
	case gc.Strategy == wfv1.PodGCOnPodCompletion,
		gc.Strategy == wfv1.PodGCOnPodSuccess && s.Pod.Phase == corev1.PodSucceeded:
		return s.afterDelay(func(delay time.Duration) Decision { return s.deleteAfterPod(delay, PodGC) }), true
	case gc.Strategy == wfv1.PodGCOnPodSuccess && !s.Pod.Terminal():
		return Decision{Reason: AwaitingPodEnd}, true
	case gc.ByWorkflow() && !workflow.Completed():
		return Decision{Reason: AwaitingWorkflowEnd}, true
	case gc.Strategy == wfv1.PodGCOnWorkflowCompletion,
		gc.Strategy == wfv1.PodGCOnWorkflowSuccess && workflow.Phase == wfv1.WorkflowSucceeded:
		return s.afterDelay(func(delay time.Duration) Decision { return s.deleteAfterWorkflow(delay, PodGC) }), true
	}
	return Decision{}, false
}

// makeWay deletes a pod that Argo is waiting to replace. It is never labelled, as Argo would then take it for gone.
func (s situation) makeWay() Decision {
	switch {
	case s.kept():
		return Decision{Reason: KeepRequested}
	case s.Pod.HasStatusFinalizer():
		return Decision{Action: RemoveFinalizer, Reason: StepRestarting, Due: s.podEnd()}
	}
	return s.deleteAt(s.podEnd(), StepRestarting)
}

func (s situation) agent() Decision {
	switch {
	case !s.workflowCompleted():
		return Decision{Reason: AwaitingWorkflowEnd}
	case s.kept():
		return Decision{Reason: KeepRequested}
	}
	return s.deleteAt(s.Workflow.Finished, AgentIdle)
}

// leftover covers a pod with no workflow. Until a live read agrees, that may
// only mean that the cache is behind.
func (s situation) leftover() Decision {
	pod, gc := s.Pod, s.Pod.GC
	switch {
	case s.Workflow == nil && pod.HasStatusFinalizer():
		return Decision{Action: RemoveFinalizer, Reason: WorkflowGone}
	case s.orphaned():
		return Decision{Reason: Orphaned}
	case s.kept():
		return Decision{Reason: KeepRequested}
	// Whether the workflow succeeded can no longer be told, so OnWorkflowSuccess keeps the pod.
	case pod.Terminal() && pod.Labels[argo.CompletedLabel] == "false" &&
		(gc.Strategy == wfv1.PodGCOnPodCompletion || gc.Strategy == wfv1.PodGCOnWorkflowCompletion ||
			(gc.Strategy == wfv1.PodGCOnPodSuccess && pod.Phase == corev1.PodSucceeded)):
		return s.deleteAt(s.podEnd().Add(ptr.Deref(gc.Delay, s.settings.Argo.DeleteDelay)), WorkflowGone)
	}
	return Decision{Reason: NoWorkflow}
}

func (s situation) afterDelay(decide func(delay time.Duration) Decision) Decision {
	switch gc := s.Workflow.GC; {
	case s.delayUnknown():
		return Decision{Reason: DelayUnknown, Stuck: true}
	case gc.DelayOnPods:
		return decide(*s.Pod.GC.Delay)
	default:
		return decide(ptr.Deref(gc.Delay, s.settings.Argo.DeleteDelay))
	}
}

// deleteAfterPod reads the workflow again once a delay is over, as a watch may have missed that it is to be kept.
func (s situation) deleteAfterPod(delay time.Duration, reason Reason) Decision {
	due := s.podEnd().Add(delay)
	if delay == 0 {
		return s.deleteAt(due, reason)
	}
	return s.confirmed(s.deleteAt(due, reason), latest(due, s.Seen))
}

// deleteAfterWorkflow reads the workflow again once the delay is over, as it may have been retried meanwhile.
func (s situation) deleteAfterWorkflow(delay time.Duration, reason Reason) Decision {
	if s.Workflow.Finished.IsZero() {
		return Decision{Reason: WorkflowUnreadable, Detail: "it has completed with no status.finishedAt", Stuck: true}
	}
	due := s.workflowEnd().Add(delay)
	return s.confirmed(s.deleteAt(due, reason), latest(due, s.Seen))
}

func (s situation) deleteAt(due time.Time, reason Reason) Decision {
	if s.settings.Paused != "" {
		return Decision{Reason: DeletionPaused, Detail: s.settings.Paused}
	}
	grace := s.Pod.Grace
	if s.settings.Argo.DeleteGrace != nil {
		grace = *s.settings.Argo.DeleteGrace
	}
	return s.at(due, Decision{Action: Delete, Reason: reason, Grace: grace})
}
