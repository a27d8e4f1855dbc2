// Package argo holds all knowledge of Argo's objects. It turns a pod, a Workflow
// and the controller's ConfigMap into the compact facts that decisions need.
package argo

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/executor"
)

// attemptMark is in the name of each node at or below a retry strategy. A loop's mark is "(0:item)".
var attemptMark = regexp.MustCompile(`\(\d+\)`)

const kueueLabel = "kueue.x-k8s.io/managed"

// Kind says why Argo made a pod.
type Kind uint8

// The kinds of pod. Foreign is any pod that Argo's controller did not make.
const (
	Foreign Kind = iota
	StepPod
	ArtifactGCPod
	AgentPod
)

// Pod is what podsweep keeps of a pod. It is never changed once made. It fills one of Go's size classes, 416 bytes, exactly.
type Pod struct {
	Namespace       string
	Name            string
	UID             types.UID
	ResourceVersion string
	Labels          labels.Set
	Finalizers      []string
	Created         time.Time

	Kind Kind
	// Daemon is true if the pod's template says so.
	Daemon bool
	// Retryable is true if a retry strategy may run the step again should it fail.
	Retryable bool
	// Released is true once only finalizers hold a Terminating pod.
	Released bool
	Keep     bool
	// Initialized is true once the status says that the init containers are done.
	Initialized bool
	// SharesProcesses is true if its containers have one PID 1, so that Argo's signal to any of them ends them all.
	SharesProcesses bool
	// Uploads is false only if its template plainly gives the uploader no artifact and no log to save.
	Uploads bool

	Workflow string
	// WorkflowUID is empty for an artifact-GC pod, which its tasks own, and for
	// a pod that was orphaned on purpose.
	WorkflowUID types.UID
	// NodeID is the pod's node in the workflow. Host is its Kubernetes node.
	NodeID string
	Host   string

	Phase      corev1.PodPhase
	Grace      time.Duration
	Containers []Container
	// UnknownContainer names a running container of Argo's own that belongs to no layout that podsweep knows.
	UnknownContainer string
	// HeldBy is set while a container has yet to start, unless an init container is at work, and while a pod that runs gets nowhere.
	HeldBy *Holdup
	// Failure is set if the uploader, or the work of an artifact-GC pod, has failed.
	Failure *Failure
	// Reserved is set while the pod takes up room on a cluster node.
	Reserved *Resources
	// LastExit is when a container last exited, by its node's clock. For an exit with
	// no time, or if there is none, it is the pod's last change of condition.
	LastExit time.Time
	// StatusWritten is when the status last changed, by the API server's clock.
	StatusWritten time.Time

	// DeleteBy is the deadline of a Terminating pod, and zero for any other.
	DeleteBy time.Time

	// Team is what the pod's podsweep/* annotations ask for, or nil.
	Team *team.Settings
	// GC is the rule as the pod's own annotation has it, for when the workflow is gone.
	GC PodGC

	// nodeName is kept only where Resolved needs it.
	nodeName *string
}

// ReadPod reduces a pod to its facts. recipes come before the built-in ones, and selectedBy are the labels that the operator selects by.
func ReadPod(pod *corev1.Pod, recipes []executor.Recipe, selectedBy ...string) *Pod {
	template, nodeName := readTemplate(pod), pod.Annotations[nodeNameAnnotation]
	p := &Pod{
		Namespace:        pod.Namespace,
		Name:             pod.Name,
		UID:              pod.UID,
		ResourceVersion:  pod.ResourceVersion,
		Labels:           pod.Labels,
		Finalizers:       pod.Finalizers,
		Created:          pod.CreationTimestamp.Time,
		Workflow:         pod.Labels[WorkflowLabel],
		NodeID:           pod.Annotations[nodeIDAnnotation],
		Host:             pod.Spec.NodeName,
		Phase:            pod.Status.Phase,
		Grace:            corev1.DefaultTerminationGracePeriodSeconds * time.Second,
		Containers:       readContainers(pod, template, recipes),
		Daemon:           template.daemon,
		Uploads:          template.uploads,
		SharesProcesses:  ptr.Deref(pod.Spec.ShareProcessNamespace, false),
		Initialized:      conditionOf(pod, corev1.PodInitialized).Status == corev1.ConditionTrue,
		Retryable:        attemptMark.MatchString(nodeName),
		UnknownContainer: unknownContainer(pod),
		LastExit:         lastExit(pod),
		StatusWritten:    written(&pod.ObjectMeta, "status"),
		Team:             team.Read(&pod.ObjectMeta, selectedBy...),
		GC:               annotatedPodGC(pod.Annotations[podGCAnnotation]),
	}
	p.Kind, p.WorkflowUID = identify(pod)
	p.Keep, p.HeldBy, p.Failure = p.Team.Keeps(), holdup(pod, p.Kind, p.Daemon), failure(pod, p.Kind)
	if p.Host != "" && !p.Terminal() {
		p.Reserved = reserved(pod)
	}
	if template.partial && nodeName != "" {
		p.nodeName = ptr.To(nodeName)
	}
	if grace := pod.Spec.TerminationGracePeriodSeconds; grace != nil {
		p.Grace = seconds(*grace)
	}
	if pod.DeletionTimestamp != nil {
		p.DeleteBy = pod.DeletionTimestamp.Time
		p.Released = pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
	}
	return p
}

// Terminal reports whether the pod has Succeeded or Failed.
func (p *Pod) Terminal() bool { return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed }

// Terminating reports whether the pod has been deleted and is still there.
func (p *Pod) Terminating() bool { return !p.DeleteBy.IsZero() }

// LabelledCompleted reports whether Argo has stopped reading the pod.
func (p *Pod) LabelledCompleted() bool { return p.Labels[CompletedLabel] == "true" }

// HasStatusFinalizer reports whether Argo's finalizer holds the pod.
func (p *Pod) HasStatusFinalizer() bool { return slices.Contains(p.Finalizers, StatusFinalizer) }

// ExitHandler reports whether the pod runs part of an exit handler.
func (p *Pod) ExitHandler() bool { return p.Labels.Has(onExitLabel) }

// MayHaveRules reports whether a container can have restartPolicyRules.
func (p *Pod) MayHaveRules() bool {
	return slices.ContainsFunc(p.Containers, func(c Container) bool { return c.OwnPolicy })
}

// UnderKueue reports whether Kueue manages the pod.
func (p *Pod) UnderKueue() bool { return p.Labels[kueueLabel] == "true" }

// Instance is the ID of the Argo instance that the pod's own label claims.
func (p *Pod) Instance() string { return p.Labels[InstanceLabel] }

// identify asks for all of Argo's marks at once, because each alone is common:
// users copy the label, and resource templates set the owner on what they create.
func identify(pod *corev1.Pod) (Kind, types.UID) {
	name := pod.Labels[WorkflowLabel]
	component, isComponent := pod.Labels[componentLabel]
	isStep := !isComponent && pod.Annotations[nodeIDAnnotation] != ""
	owner := metav1.GetControllerOfNoCopy(pod)
	owned := owner != nil && isArgo(*owner, workflow.WorkflowKind) && owner.Name == name

	switch {
	case name == "":
	case isStep && owned:
		return StepPod, owner.UID
	case isStep && len(pod.OwnerReferences) == 0:
		return StepPod, ""
	case component == "agent" && owned && strings.HasSuffix(pod.Name, "-agent"):
		return AgentPod, owner.UID
	case component == "artifact-gc" && slices.ContainsFunc(pod.OwnerReferences, isArtifactGCTask):
		return ArtifactGCPod, ""
	}
	return Foreign, ""
}

func isArgo(owner metav1.OwnerReference, kind string) bool {
	return owner.Kind == kind && strings.HasPrefix(owner.APIVersion, workflow.Group+"/")
}

func isArtifactGCTask(owner metav1.OwnerReference) bool {
	return isArgo(owner, workflow.WorkflowArtifactGCTaskKind)
}
