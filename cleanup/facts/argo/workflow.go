package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/facts/team"
)

// Workflow is what podsweep keeps of a Workflow. It is never changed once made.
type Workflow struct {
	Namespace       string
	Name            string
	UID             types.UID
	ResourceVersion string
	Created         time.Time
	Instance        string
	Keep            bool
	// Team is what the workflow's podsweep/* annotations ask for, or nil.
	Team *team.Settings
	// AwaitsPods is true for a workflow that was deleted in the foreground: it goes once its pods have.
	AwaitsPods bool
	// AwaitsArtifactGC is true while Argo's finalizer keeps the workflow from being deleted.
	AwaitsArtifactGC bool

	// Course is nil once the workflow has ended and has no finalizer, which is how most of them are.
	Course *Course
	// Child is nil unless it has an owner that is no CronWorkflow.
	Child *owned.Object

	// Fault says why the workflow could not be read. If it is set, the fields below are empty.
	Fault string

	Phase wfv1.WorkflowPhase
	// Finished is by the clock of Argo's controller. StatusWritten is when the status last changed, by the API server's.
	Finished      time.Time
	StatusWritten time.Time
	// ShutdownSet is by the API server's clock too, and zero without a Shutdown.
	Shutdown    wfv1.ShutdownStrategy
	ShutdownSet time.Time
	// Deadline is zero without activeDeadlineSeconds.
	Deadline time.Time
	GC       PodGC
	// ArtifactGCError is Argo's word on artifacts that it could not delete.
	ArtifactGCError string
	// Offloaded is true when the nodes are in a database or cannot be read, so that Nodes is empty.
	Offloaded bool
	// NodesFault says why they cannot be read.
	NodesFault string
	// Nodes holds the pod nodes that have ended, by ID.
	Nodes map[string]Node
	// NodesEnded says when they ended, by the clock of Argo's controller. It is dropped once the workflow has completed.
	NodesEnded map[string]time.Time
	// Restarting holds the pods that failed before their work began, and that Argo replaces once they are gone.
	Restarting []types.UID

	// atWork holds the IDs of the pod nodes that are Running, and of the members of container sets.
	atWork sets.Set[string]
}

// Completed reports whether the workflow has reached its last phase.
func (w *Workflow) Completed() bool { return w.Phase.Completed() }

// Runs reports whether Argo has seen the pod of a node run, and that of a daemon become ready.
func (w *Workflow) Runs(nodeID string) bool { return w.atWork.Has(nodeID) }

// Owns reports whether the pod was made for this workflow, rather than for another of the same name.
func (w *Workflow) Owns(pod *Pod) bool {
	if pod.WorkflowUID != "" {
		return pod.WorkflowUID == w.UID
	}
	return !w.Created.After(pod.Created)
}

// workflowDocument names only the fields in use: most of a large Workflow is never decoded.
type workflowDocument struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     specDocument      `json:"spec"`
	Status   struct {
		Phase                       wfv1.WorkflowPhase `json:"phase"`
		StartedAt                   metav1.Time        `json:"startedAt"`
		FinishedAt                  metav1.Time        `json:"finishedAt"`
		Conditions                  wfv1.Conditions    `json:"conditions"`
		Nodes                       json.RawMessage    `json:"nodes"`
		CompressedNodes             string             `json:"compressedNodes"`
		OffloadNodeStatusVersion    string             `json:"offloadNodeStatusVersion"`
		TaskResultsCompletionStatus json.RawMessage    `json:"taskResultsCompletionStatus"`
		StoredSpec                  *specDocument      `json:"storedWorkflowTemplateSpec"`

		Message               string                      `json:"message"`
		Synchronization       *wfv1.SynchronizationStatus `json:"synchronization"`
		ArtifactRepositoryRef *struct{}                   `json:"artifactRepositoryRef"`
	} `json:"status"`
}

// spec is as in GetExecSpec: the stored one has the WorkflowTemplate and the defaults merged in.
func (d *workflowDocument) spec() *specDocument { return cmp.Or(d.Status.StoredSpec, &d.Spec) }

type specDocument struct {
	Shutdown              wfv1.ShutdownStrategy `json:"shutdown"`
	ActiveDeadlineSeconds *int64                `json:"activeDeadlineSeconds"`
	PodGC                 *wfv1.PodGC           `json:"podGC"`
	Suspend               bool                  `json:"suspend"`
	Priority              int32                 `json:"priority"`
	Parallelism           *int64                `json:"parallelism"`
	ArtifactGC            wfv1.ArtifactGC       `json:"artifactGC"`
}

// ReadWorkflow reduces a Workflow's JSON to its facts, and returns the nodes of a large one apart and unread.
// Argo's CRD accepts any spec and status, so a fault in those is no error: it is kept in Fault, where it holds
// up this workflow's pods and no others.
func ReadWorkflow(data json.RawMessage) (*Workflow, *nodes.Text, error) {
	var document workflowDocument
	fault := kjson.Unmarshal(data, &document)
	if fault != nil {
		var partial metav1.PartialObjectMetadata
		if err := kjson.Unmarshal(data, &partial); err != nil {
			return nil, nil, fmt.Errorf("decode a workflow's metadata: %w", err)
		}
		document.Metadata = partial.ObjectMeta
	}
	meta := &document.Metadata
	w := &Workflow{
		Namespace:       meta.Namespace,
		Name:            meta.Name,
		UID:             meta.UID,
		ResourceVersion: meta.ResourceVersion,
		Created:         meta.CreationTimestamp.Time,
		Instance:        meta.Labels[InstanceLabel],
		Team:            team.ReadOwner(meta),
		Child:           readChild(&document),
		AwaitsPods:      meta.DeletionTimestamp != nil && slices.Contains(meta.Finalizers, metav1.FinalizerDeleteDependents),
	}
	w.Keep, w.AwaitsArtifactGC = w.Team.Keeps(), slices.Contains(meta.Finalizers, ArtifactGCFinalizer)
	if fault == nil {
		fault = w.readBody(&document)
	}
	if fault != nil {
		w.Fault, w.Course = clip(fault.Error()), readCourse(&workflowDocument{Metadata: *meta}, nil)
		return w, nil, nil
	}
	w.Course = readCourse(&document, data)
	status := &document.Status
	text := nodes.Text{Plain: string(status.Nodes), Compressed: status.CompressedNodes, Completion: string(status.TaskResultsCompletionStatus)}
	if text.Large() {
		return w, &text, nil
	}
	if w.Course != nil && !w.Offloaded {
		w.Course.Frontier = w.ReadFrontier(text)
	}
	return w.WithNodes(text.Read(nodes.All)), nil, nil
}

func (w *Workflow) readBody(document *workflowDocument) error {
	status, spec := &document.Status, document.spec()
	gc, err := readPodGC(spec.PodGC)
	if err != nil {
		return err
	}
	w.Phase, w.Finished, w.Shutdown, w.GC = status.Phase, status.FinishedAt.Time, document.Spec.Shutdown, gc
	w.StatusWritten = written(&document.Metadata, "status")
	if w.Shutdown.Enabled() {
		w.ShutdownSet = written(&document.Metadata, "shutdown")
	}
	w.Offloaded = status.OffloadNodeStatusVersion != ""
	for _, condition := range status.Conditions {
		if condition.Type == wfv1.ConditionTypeArtifactGCError {
			w.ArtifactGCError = clip(condition.Message)
		}
	}
	if limit := spec.ActiveDeadlineSeconds; limit != nil && !status.StartedAt.IsZero() {
		w.Deadline = status.StartedAt.Add(seconds(*limit))
	}
	return nil
}
