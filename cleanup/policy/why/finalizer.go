package why

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// mostFinalizers is as many as a tree draws.
const mostFinalizers = fewOf + 1

// needFinalizers is for a workflow that has been deleted.
func (s *situation) needFinalizers() {
	ended, byPods := s.Completed() || s.AwaitsPods, len(s.whole.needs) > 0
	since := latest(s.Deleted, s.Finished)
	for _, pod := range s.pods {
		if pod.Kind == argo.ArtifactGCPod {
			since = latest(since, pod.StatusWritten)
		}
	}
	// A tree has its first link last. So it has the commands from the last finalizer to the first, and none moves the place that the next one names.
	finalizers := slices.Clone(s.Finalizers[:min(len(s.Finalizers), mostFinalizers)])
	slices.Reverse(finalizers[min(len(finalizers), 1):])
	for _, finalizer := range finalizers {
		waitsForPods := finalizer == argo.ArtifactGCFinalizer || finalizer == metav1.FinalizerDeleteDependents
		if ended && byPods && waitsForPods {
			continue
		}
		link := Link{Subject: Subject{KindFinalizer, s.Namespace, finalizer}, State: Waiting, Reason: policy.BeingDeleted, Since: since}
		if link.Says = "it is deleted, and finalizer " + finalizer + " holds it"; s.world.Deleted(s.Namespace) {
			link.Says = "its namespace is deleted, and finalizer " + finalizer + " holds them both"
		}
		// A finalizer may well wait for the workflow to end. Nothing says when the last pod went that Kubernetes' own has waited for.
		justFreed := finalizer == metav1.FinalizerDeleteDependents && s.lasted(since, patience) && !s.world.Lasted(string(s.UID), doubt)
		if (ended || s.LabelledCompleted || !s.Taken) && !justFreed {
			link = s.after(patience, link, policy.FinalizerStays)
		}
		if s.lasted(since, patience) {
			link.Remedy, link.Command = s.leavesBehind(finalizer)+":", s.FinalizerRemoval(finalizer)
		}
		s.need(s.add(link))
	}
}

func (s *situation) leavesBehind(finalizer string) string {
	switch {
	case finalizer == metav1.FinalizerDeleteDependents:
		return "This removes it, and Kubernetes goes on deleting what the workflow owns"
	case finalizer == metav1.FinalizerOrphanDependents:
		return "This removes it, and Kubernetes may then delete the pods that were to be kept"
	case finalizer != argo.ArtifactGCFinalizer:
		return "It is not Argo's. This removes it, and leaves behind whatever its controller was to clean up"
	case !s.Completed():
		return "Argo deletes no artifact before the workflow has ended. This removes the finalizer, ends the workflow where it is, and leaves its artifacts behind"
	}
	left := s.world.Frontier(s.Workflow)
	switch {
	case left == nil || left.Fault != nil:
		return "This removes it, and leaves behind any artifacts that Argo has not deleted"
	case left.Artifacts == 0:
		return "The workflow has no artifact to delete, so removing it leaves nothing behind"
	}
	return fmt.Sprintf("This removes it, and leaves %s behind", several("artifact", left.Artifact, left.Artifacts))
}
