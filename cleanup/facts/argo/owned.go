package argo

import (
	"slices"
	"time"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/owned"
)

// deadlineRounding is how much sooner than its workflow a pod can reach the deadline, of which it gets the whole seconds.
const deadlineRounding = 2 * time.Second

// Cut returns when the workflow was shut down, or reached its deadline. It is zero unless the workflow has ended since, exit handlers included.
func (w *Workflow) Cut() time.Time {
	overdue := !w.Deadline.IsZero() && !w.Finished.Before(w.Deadline.Add(-deadlineRounding))
	switch {
	case !w.Completed():
		return time.Time{}
	case overdue && (!w.Shutdown.Enabled() || w.Deadline.Before(w.ShutdownSet)):
		return w.Deadline
	}
	return w.ShutdownSet
}

// Object returns the workflow as one among the objects that own and are owned.
func (w *Workflow) Object() *owned.Object {
	if w.Child != nil {
		return w.Child
	}
	return &owned.Object{Ref: owned.Ref{Key: owned.Key{Kind: owned.WorkflowKind, NamespacedName: types.NamespacedName{Namespace: w.Namespace, Name: w.Name}}, UID: w.UID}}
}

func readChild(document *workflowDocument) *owned.Object {
	meta, status := &document.Metadata, &document.Status
	if !slices.ContainsFunc(meta.OwnerReferences, func(owner metav1.OwnerReference) bool { return !isArgo(owner, workflow.CronWorkflowKind) }) {
		return nil
	}
	child := owned.ReadWork(owned.WorkflowKind, meta)
	child.Halted, child.Ended, child.Quiet = document.Spec.Shutdown.Enabled(), status.Phase.Completed(), status.Phase.Completed()
	_, child.Resubmitted = meta.Labels[resubmittedLabel]
	if document.retried() {
		child.Retried = status.StartedAt.Time
	}
	return child
}

// retried goes by a condition that Argo's controller only ever sets to true.
func (d *workflowDocument) retried() bool {
	return slices.Contains(d.Status.Conditions, wfv1.Condition{Type: wfv1.ConditionTypeCompleted, Status: metav1.ConditionFalse})
}
