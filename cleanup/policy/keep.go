package policy

import "time"

// argoPatience is far longer than Argo takes to record a step, or to make a delete that is due.
const argoPatience = time.Minute

// keep says what becomes of a pod that podsweep spares. Argo does not know of that, and queues the delete
// of each pod that has no label when its podGC falls due. A label that comes later takes nothing back.
func (s situation) keep() Plan {
	kept := Plan{Reason: KeepRequested, Stage: stageStaying}
	byArgo, _ := s.podGC()
	if byArgo.Action != Delete && byArgo.Then != Delete {
		return kept
	}
	// The last steps are recorded in the write that ends their workflow, and so cannot be labelled before it.
	if s.Workflow.GC.ByWorkflow() && s.Pod.LabelledCompleted() && s.workflowEnd().Sub(s.podEnd()) > argoPatience {
		return kept
	}
	if s.now.Sub(latest(byArgo.Due, byArgo.Next)) > argoPatience {
		kept.Detail = "Argo has not deleted it for its podGC, but may yet if its cleanup is frozen"
		return kept
	}
	kept.Reason, kept.argoDeletes = ArgoMayDelete, true
	return kept
}
