package argo

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/nodes"
)

// Course is what a workflow itself says about why it has not ended, or has not gone.
type Course struct {
	// Message is Argo's own.
	Message string
	// Taken is true once a controller has written anything in the status.
	Taken             bool
	LabelledCompleted bool
	Retried           bool
	// Suspended and Deleted are when that was asked for, or zero.
	Suspended, Deleted time.Time
	Finalizers         []string
	// Cron made the workflow.
	Cron string

	Priority    int32
	Parallelism *int64
	Locks
	// Frontier is nil if the nodes are offloaded, or too large to be read with the rest.
	Frontier *nodes.Frontier

	artifactGC wfv1.ArtifactGCStrategy
}

// readCourse takes only the metadata for a workflow that cannot be read.
func readCourse(document *workflowDocument, data json.RawMessage) *Course {
	meta, status, spec := &document.Metadata, &document.Status, document.spec()
	labelled := meta.Labels[CompletedLabel] == "true"
	if ended := status.Phase.Completed() || (labelled && data == nil); ended && len(meta.Finalizers) == 0 {
		return nil
	}
	c := &Course{
		Message: clip(status.Message), Taken: status.Phase != "" || status.ArtifactRepositoryRef != nil, LabelledCompleted: labelled, Retried: document.retried(),
		Finalizers: meta.Finalizers, Cron: meta.Labels[cronLabel], Priority: spec.Priority, Parallelism: spec.Parallelism,
		Locks: readLocks(status.Synchronization, types.NamespacedName{Namespace: meta.Namespace, Name: meta.Name}, data), artifactGC: spec.ArtifactGC.Strategy,
	}
	if spec.Suspend || document.Spec.Suspend {
		c.Suspended = written(meta, "suspend")
	}
	if meta.DeletionTimestamp != nil {
		c.Deleted = meta.DeletionTimestamp.Time
	}
	return c
}

// ReadFrontier reads the nodes of a workflow that has a Course.
func (w *Workflow) ReadFrontier(text nodes.Text) *nodes.Frontier {
	switch {
	case !w.Completed():
	case w.Course.Deleted.IsZero():
		return nil
	default:
		return text.Artifacts(w.Course.artifactGC)
	}
	var holders []string
	for _, hold := range w.Course.Holds {
		holders = append(holders, hold.Node)
	}
	return text.Frontier(holders)
}

// FinalizerRemoval is a command that removes a finalizer from this very workflow, and fails if its finalizers have moved.
// The API server allows no quote in what goes into it.
func (w *Workflow) FinalizerRemoval(finalizer string) string {
	path := "/metadata/finalizers/0"
	if w.Course != nil {
		path = fmt.Sprint("/metadata/finalizers/", slices.Index(w.Course.Finalizers, finalizer))
	}
	return fmt.Sprintf(`kubectl patch workflow -n %s %s --type=json -p '[{"op":"test","path":"/metadata/uid","value":%q},{"op":"test","path":%q,"value":%q},{"op":"remove","path":%[4]q}]'`,
		w.Namespace, w.Name, w.UID, path, finalizer)
}
