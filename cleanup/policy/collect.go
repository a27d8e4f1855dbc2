package policy

import (
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// collect decides on a pod that needs no stop.
func (s situation) collect() Plan {
	d := Plan{Reason: GCOff}
	if s.setup.GC.On() {
		d = s.confirmed(s.garbage(), s.Seen)
	}
	switch {
	case d.Action != None || d.Stuck:
	case s.awaitsStart():
		return s.starting()
	case s.atWork():
		return s.working()
	case s.artifactGCFailed():
		return s.artifactGCFailure()
	case !s.setup.GC.On() && s.awaitsResult() && !s.setup.NoDiagnosis:
		return s.unrecorded()
	}
	return d
}

func (s situation) working() Plan {
	switch {
	case !s.setup.Stop.On() && s.mainsExited() && !s.setup.NoDiagnosis:
		return Plan{Reason: StopOff}
	case s.Pod.UnknownContainer != "":
		return Plan{Reason: UnknownLayout, Stage: stageUnknownLayout, Containers: []string{s.Pod.UnknownContainer}}
	case !s.runsOn() && !s.Workflow.Offloaded:
		return Plan{Reason: StepWorking}
	}
	d := Plan{Reason: NodesOffloaded, Detail: s.Workflow.NodesFault}
	if s.runsOn() {
		d = Plan{Reason: RunsToItsEnd}
	}
	if deadline := s.Workflow.Deadline; s.now.Before(deadline) {
		d.Next = deadline
	}
	return d
}

func (s situation) garbage() Plan {
	switch {
	case s.Pod.Kind == argo.ArtifactGCPod:
		return Plan{Reason: LeftToArgo}
	case s.Pod.Terminating():
		return s.terminating()
	case s.Workflow == nil || s.orphaned():
		return s.leftover()
	case s.Workflow.Fault != "":
		return Plan{Reason: WorkflowUnreadable, Detail: s.Workflow.Fault, Stuck: true}
	case s.Pod.Kind == argo.AgentPod:
		return s.agent()
	case s.replaced():
		return s.makeWay()
	case !s.deletable() && s.Workflow.Offloaded && !s.recorded():
		return Plan{Reason: NodesOffloaded, Detail: s.Workflow.NodesFault}
	case !s.deletable() && s.Pod.Terminal():
		return s.unrecorded()
	case !s.deletable():
		return Plan{Reason: NotRecorded}
	}

	d, stays := s.rule()
	next := d
	if s.Pod.HasStatusFinalizer() {
		next = Plan{Action: RemoveFinalizer, Reason: ResultRecorded, Due: s.podEnd()}
	}
	// A label drops Argo's finalizer in the same write.
	label := Plan{Action: Label, Reason: Kept, Stage: stageStaying, Due: s.podEnd()}
	if d.argoDeletes {
		label.Reason = ArgoMayDelete
	}
	switch {
	case !stays || s.Pod.LabelledCompleted():
		return next
	case d.Action == None:
		return label
	}
	return next.orMeanwhile(label)
}

// rule decides on a recorded step pod. A pod that podGC is bound to delete
// does not stay, and so is spared the write of a label.
func (s situation) rule() (d Plan, stays bool) {
	switch {
	case s.kept():
		return s.keep(), true
	case s.setup.Demand.Delete:
		return s.deleteAt(time.Time{}, Requested), false
	}
	d, bound := s.podGC()
	if !bound {
		return s.retention(), true
	}
	if d.Action != None {
		return d, false
	}
	// A pod's own retention period can bring podGC's delete forward, and cannot put it off.
	if own, _ := s.ownRetention(); own.capped && (own.Action != None || earliest(own.Next, d.Next).Equal(own.Next)) {
		return own.orMeanwhile(d), false
	}
	return d, false
}

func (s situation) podGC() (d Plan, bound bool) {
	switch gc, workflow := s.Workflow.GC, s.Workflow; {
	case !s.selected():
	case gc.Strategy == wfv1.PodGCOnPodCompletion,
		gc.Strategy == wfv1.PodGCOnPodSuccess && s.Pod.Phase == corev1.PodSucceeded:
		return s.afterDelay(func(delay time.Duration) Plan { return s.deleteAfterPod(delay, PodGC) }), true
	case gc.Strategy == wfv1.PodGCOnPodSuccess && !s.Pod.Terminal():
		return Plan{Reason: AwaitingPodEnd}, true
	case gc.ByWorkflow() && !workflow.Completed():
		return Plan{Reason: AwaitingWorkflowEnd}, true
	case gc.Strategy == wfv1.PodGCOnWorkflowCompletion,
		gc.Strategy == wfv1.PodGCOnWorkflowSuccess && workflow.Phase == wfv1.WorkflowSucceeded:
		return s.afterDelay(func(delay time.Duration) Plan { return s.deleteAfterWorkflow(delay, PodGC) }), true
	}
	return Plan{}, false
}

// makeWay deletes a pod that Argo is waiting to replace. It is never labelled, as Argo would then take it for gone.
func (s situation) makeWay() Plan {
	switch {
	case s.kept():
		return Plan{Reason: KeepRequested, Stage: stageStaying}
	case s.Pod.HasStatusFinalizer():
		return Plan{Action: RemoveFinalizer, Reason: StepRestarting, Stage: StageMakingWay, Due: s.podEnd()}
	}
	return s.deleteAt(s.podEnd(), StepRestarting).in(StageMakingWay)
}

func (s situation) agent() Plan {
	switch {
	case !s.workflowCompleted():
		return Plan{Reason: AwaitingWorkflowEnd}
	case s.kept():
		return Plan{Reason: KeepRequested, Stage: stageStaying}
	}
	return s.deleteAt(s.Workflow.Finished, AgentIdle)
}

// leftover covers a pod with no workflow. Until a live read agrees, that may
// only mean that the cache is behind.
func (s situation) leftover() Plan {
	pod, gc := s.Pod, s.Pod.GC
	switch {
	case s.Workflow == nil && pod.HasStatusFinalizer():
		return Plan{Action: RemoveFinalizer, Reason: WorkflowGone, Stage: StageOwnerless}
	case s.orphaned():
		return Plan{Reason: Orphaned}
	case s.kept():
		return Plan{Reason: KeepRequested, Stage: stageStaying}
	// Whether the workflow succeeded can no longer be told, so OnWorkflowSuccess keeps the pod.
	case pod.Terminal() && pod.Labels[argo.CompletedLabel] == "false" &&
		(gc.Strategy == wfv1.PodGCOnPodCompletion || gc.Strategy == wfv1.PodGCOnWorkflowCompletion ||
			(gc.Strategy == wfv1.PodGCOnPodSuccess && pod.Phase == corev1.PodSucceeded)):
		d := s.deleteAt(s.podEnd().Add(ptr.Deref(gc.Delay, s.setup.Argo.DeleteDelay)), WorkflowGone)
		// It is the team's podGC that asks for this, and the team that has deleted the workflow.
		d.Stage, d.capped, d.ByTeam = StageOwnerless, true, true
		return d
	}
	return Plan{Reason: NoWorkflow}
}

func (s situation) afterDelay(decide func(delay time.Duration) Plan) Plan {
	switch gc := s.Workflow.GC; {
	case s.delayUnknown():
		return Plan{Reason: DelayUnknown, Stuck: true}
	case gc.DelayOnPods:
		return decide(*s.Pod.GC.Delay)
	default:
		return decide(ptr.Deref(gc.Delay, s.setup.Argo.DeleteDelay))
	}
}

// deleteAfterPod reads the workflow again once a delay is over, as a watch may have missed that it is to be kept.
func (s situation) deleteAfterPod(delay time.Duration, reason Reason) Plan {
	due := s.podEnd().Add(delay)
	if delay == 0 {
		return s.deleteAt(due, reason)
	}
	return s.confirmed(s.deleteAt(due, reason), latest(due, s.Seen))
}

// deleteAfterWorkflow reads the workflow again once the delay is over, as it may have been retried meanwhile.
func (s situation) deleteAfterWorkflow(delay time.Duration, reason Reason) Plan {
	if s.Workflow.Finished.IsZero() {
		return Plan{Reason: WorkflowUnreadable, Detail: "it has completed with no status.finishedAt", Stuck: true}
	}
	due := s.workflowEnd().Add(delay)
	return s.confirmed(s.deleteAt(due, reason), latest(due, s.Seen))
}

func (s situation) deleteAt(due time.Time, reason Reason) Plan {
	grace := s.Pod.Grace
	if s.setup.Argo.DeleteGrace != nil {
		grace = *s.setup.Argo.DeleteGrace
	}
	return s.at(due, Plan{Action: Delete, Reason: reason, Grace: grace})
}
