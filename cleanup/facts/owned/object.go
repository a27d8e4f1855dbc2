// Package owned reads the objects that a workflow may own, and the resource steps that make them.
package owned

import (
	"fmt"
	"slices"
	"time"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/team"
)

// Mark holds the parent's UID, on a Job that podsweep has suspended or a child workflow that it has shut down. podsweep writes it.
const Mark = "stop.podsweep/for-workflow"

const (
	kueue      = "kueue"
	kueueLabel = "kueue.x-k8s.io/queue-name"
)

// The kinds that podsweep tells apart.
var (
	JobKind            = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}
	WorkflowKind       = schema.GroupKind{Group: workflow.Group, Kind: workflow.WorkflowKind}
	ArtifactGCTaskKind = schema.GroupKind{Group: workflow.Group, Kind: workflow.WorkflowArtifactGCTaskKind}
	PodKind            = schema.GroupKind{Kind: "Pod"}
	ClaimKind          = schema.GroupKind{Kind: "PersistentVolumeClaim"}
)

// Key names an object as an owner reference does, but for the UID.
type Key struct {
	Kind schema.GroupKind
	types.NamespacedName
}

// Ref is an owner reference. Its namespace is that of the object which has it.
type Ref struct {
	Key
	UID types.UID
}

// Object is what podsweep keeps of an object of any kind. It is never changed once made.
type Object struct {
	Ref
	GenerateName string
	Created      time.Time
	Owners       []Ref
	// Work is nil but for a Job or a Workflow.
	*Work
}

// Work is what it takes to tell whether a Job or a child workflow may be stopped.
type Work struct {
	ResourceVersion string
	Deleted         bool
	Team            *team.Settings
	// StoppedFor is the value of its Mark.
	StoppedFor types.UID
	// Halted is true once it is suspended or shut down, and Ended once it has succeeded or failed.
	Halted, Ended bool
	// Quiet is true once its status confirms that it has ended, or that it is suspended and its pods are gone.
	Quiet bool

	// Manager names a controller that decides for itself when a Job runs.
	Manager           string
	Succeeded, Failed int32

	// Retried is when a workflow was last retried. Resubmitted is true for the copy of another, which has that one's owners.
	Retried     time.Time
	Resubmitted bool
}

// Read keeps only which object it is, and who owns it.
func Read(kind schema.GroupKind, meta *metav1.ObjectMeta) *Object {
	ref := func(kind schema.GroupKind, name string, uid types.UID) Ref {
		return Ref{Key{kind, types.NamespacedName{Namespace: meta.Namespace, Name: name}}, uid}
	}
	o := &Object{Ref: ref(kind, meta.Name, meta.UID), GenerateName: meta.GenerateName, Created: meta.CreationTimestamp.Time}
	for _, owner := range meta.OwnerReferences {
		o.Owners = append(o.Owners, ref(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), owner.Name, owner.UID))
	}
	return o
}

// ReadWork is Read for a Job or a Workflow, as far as the metadata goes.
func ReadWork(kind schema.GroupKind, meta *metav1.ObjectMeta) *Object {
	o := Read(kind, meta)
	o.Work = &Work{
		ResourceVersion: meta.ResourceVersion, Deleted: meta.DeletionTimestamp != nil, Team: team.ReadOwner(meta), StoppedFor: types.UID(meta.Annotations[Mark]),
	}
	return o
}

// ReadJob reduces a Job to its facts.
func ReadJob(job *batchv1.Job) *Object {
	has := func(types ...batchv1.JobConditionType) bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Status == corev1.ConditionTrue && slices.Contains(types, c.Type)
		})
	}
	o, status := ReadWork(JobKind, &job.ObjectMeta), &job.Status
	o.Halted, o.Succeeded, o.Failed = ptr.Deref(job.Spec.Suspend, false), status.Succeeded, status.Failed
	o.Ended = has(batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget)
	o.Quiet = (o.Ended || has(batchv1.JobSuspended)) && status.Active+ptr.Deref(status.Terminating, 0) == 0
	if manager := ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName); manager != batchv1.JobControllerName {
		o.Manager = manager
	}
	// Kueue can be told to take Jobs with no label too.
	if job.Labels[kueueLabel] != "" || slices.ContainsFunc(job.ManagedFields, func(f metav1.ManagedFieldsEntry) bool { return f.Manager == kueue }) {
		o.Manager = "Kueue"
	}
	return o
}

// Runs is true for a Job or a workflow that nobody has told to end.
func (w *Work) Runs() bool { return !w.Halted && !w.Ended && !w.Deleted }

// Resumption is the command that resumes a Job which podsweep has suspended.
func (o *Object) Resumption() string {
	return fmt.Sprintf(`kubectl patch job -n %s %s -p '{"metadata":{"annotations":{%q:null}},"spec":{"suspend":false}}'`, o.Namespace, o.Name, Mark)
}

// Parents returns those of its owners that are workflows.
func (o *Object) Parents() []Ref {
	return slices.DeleteFunc(slices.Clone(o.Owners), func(owner Ref) bool { return owner.Kind != WorkflowKind })
}
