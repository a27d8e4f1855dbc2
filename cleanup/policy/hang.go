package policy

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// These rules name the hangs of pods that have ended. podsweep only reports them, as each way out costs something.

// resultPatience is many times what a healthy Argo takes to record a result.
const resultPatience = 2 * time.Minute

// awaitsResult is true for a pod that has ended, and whose workflow is known not to have its result.
func (s situation) awaitsResult() bool {
	return s.managed() && s.Pod.Terminal() && !s.Pod.Terminating() && !s.recorded() && !s.Workflow.Offloaded && s.Workflow.Fault == ""
}

// unrecorded waits for Argo to record the pod's result.
func (s situation) unrecorded() Plan {
	since := s.podEnd()
	if s.node().Ended && !s.Pod.Terminal() {
		since = latest(since, s.nodeEnd())
	}
	d := s.overdue(since.Add(resultPatience), NotRecorded, ResultOverdue).in(stageElsewhere)
	if failure := s.Pod.Failure; failure != nil {
		d.Code, d.Detail = failure.Code, failure.Cause
	}
	if command := markComplete(s.Pod); d.Stuck && command != "" {
		d.Remedy = fmt.Sprintf("If Argo runs, WorkflowTaskResult %s was never marked complete. This frees the workflow, with the outputs saved so far: %s", s.Pod.NodeID, command)
	}
	return d
}

// markComplete is the command that ends Argo's wait for a step's outputs. An annotation gives the ID, so it may hold anything, and there is then none.
func markComplete(pod *argo.Pod) string {
	if len(validation.IsDNS1123Subdomain(pod.NodeID)) > 0 {
		return ""
	}
	return fmt.Sprintf("kubectl label workflowtaskresult -n %s %s %s=true --overwrite", pod.Namespace, pod.NodeID, argo.OutputsLabel)
}

// artifactGCFailed takes Argo's word for it. The pod also succeeds when only some artifacts could be deleted.
func (s situation) artifactGCFailed() bool {
	return s.Pod.Kind == argo.ArtifactGCPod && s.Pod.Terminal() && !s.Pod.Terminating() &&
		s.Workflow != nil && s.Workflow.AwaitsArtifactGC && s.Workflow.ArtifactGCError != ""
}

func (s situation) artifactGCFailure() Plan {
	d := Plan{Reason: ArtifactGCFailed, Stage: stageElsewhere, Detail: s.Workflow.ArtifactGCError, Stuck: true}
	if s.Pod.Failure != nil && s.Pod.Phase == corev1.PodFailed {
		d.Detail = s.Pod.Failure.Cause
	}
	d.Remedy = "Delete the artifacts by hand. Then this removes the finalizer: " + s.Workflow.FinalizerRemoval(argo.ArtifactGCFinalizer)
	return d
}

// failureIsNews is how long the failure of a step is worth an Event. A restart finds all the old ones again.
const failureIsNews = 10 * time.Minute

// FailedByStop says whether a step that worked is failing because of how its sidecar exited when podsweep stopped it.
func FailedByStop(facts Facts, setup Setup, now time.Time) (Plan, bool) {
	if facts.Pod.Phase != corev1.PodFailed || now.Sub(facts.Pod.LastExit) > failureIsNews {
		return Plan{}, false
	}
	s := newSituation(facts, setup, now)
	spoilt := s.containers(func(c argo.Container) bool {
		return c.Role != argo.Sidecar && (c.ExitCode != 0 || c.Stop != nil && c.Role != argo.Wait)
	})
	if !s.managed() || !s.mainsExited() || len(spoilt) > 0 || s.Pod.Daemon || s.node().Succeeded {
		return Plan{}, false
	}
	uploads := len(s.containers(func(c argo.Container) bool { return c.Role == argo.Wait })) > 0
	guilty := s.containers(func(c argo.Container) bool {
		return c.Role == argo.Sidecar && StoppedBy(c) != None && c.ExitCode != 0 && (!uploads || !killed(c))
	})
	if len(guilty) == 0 {
		return Plan{}, false
	}
	names := argo.ContainerNames(guilty)
	d := Plan{
		Action: StoppedBy(guilty[0]), Reason: SidecarFailedStep, Containers: names, Stopping: true,
		Detail: fmt.Sprintf("%s exited with %d", names[0], guilty[0].ExitCode), Remedy: "Have it exit with 0 on TERM.",
	}
	if !guilty[0].Wrapped {
		d.Remedy = "Have it exit with 0 on TERM, or make it native. " + offerWebhook(names)
	}
	return d, true
}

// RetriedForStop reports whether what FailedByStop has found came of a TERM that Argo could not have sent, and would again in each retry of the step.
func RetriedForStop(pod *argo.Pod, failure Plan) bool {
	return (failure.Action == KubeletStop || failure.Action == EphemeralTerm) && pod.Retryable
}

// killed is true for the exit codes that Argo forgives a sidecar, if the step has an uploader.
func killed(c argo.Container) bool { return c.ExitCode == 137 || c.ExitCode == 143 }

// StoppedBy returns the step of a stop that ended a container, or None.
func StoppedBy(c argo.Container) Action {
	switch record := c.Stop; {
	case record == nil || c.State != argo.Exited:
	case !record.Deadline.IsZero():
		return Deadline
	case !record.KubeletStop.IsZero():
		return KubeletStop
	case !record.Ephemeral.IsZero() && record.EphemeralFault == "":
		return EphemeralTerm
	case !record.Term.IsZero() && record.Undeliverable == "":
		return Term
	}
	return None
}
