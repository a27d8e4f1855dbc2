package policy

import (
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
)

// Facts are what is known of one pod.
type Facts struct {
	Pod *argo.Pod
	// Seen is when podsweep first saw the pod.
	Seen time.Time
	// AheadSeen is when it first saw the newest of the times that are Ahead. They count from then, or else from Seen.
	AheadSeen time.Time
	// Workflow is the one that has the name of the pod's workflow, or nil if none is known.
	Workflow *argo.Workflow
	// WorkflowRead is when a live read began that Workflow, nil or not, is at least as new as.
	WorkflowRead time.Time
	// NodeDue is set if the pod's node has not been looked up in Workflow, which is large. It is when to ask for that.
	NodeDue time.Time
	// HostRead is when the pod's Kubernetes node was last read. HostLost is true
	// if it was then gone or not Ready.
	HostRead time.Time
	HostLost bool
	// Complaint is read only for a pod of which the kubelet has started nothing, or that is to be failed.
	Complaint argo.Complaint
	// Kubelet is asked for only before a write that takes a Pending status at its word.
	Kubelet KubeletWord
	// Namespace is the pod's, or nil if it is not read.
	Namespace *team.Namespace
	// NamespaceRead is when the last live read of it began. NamespaceDenied is true if the account may not read it.
	NamespaceRead   time.Time
	NamespaceDenied bool
	// Ruled names the containers that have restartPolicyRules, once RulesRead is true.
	Ruled     []string
	RulesRead bool
	Claiming  Claiming
	// EphemeralRefused says why a demand was refused an ephemeral container. That is no part of the record, as the controller may be allowed one.
	EphemeralRefused string
}

// OwnWorkflow is Workflow, or nil if that only shares the name of the pod's.
func (f Facts) OwnWorkflow() *argo.Workflow {
	if f.Workflow == nil || !f.Workflow.Owns(f.Pod) {
		return nil
	}
	return f.Workflow
}

// Instance is the ID of the pod's Argo instance. Its workflow's word wins over its own label.
func (f Facts) Instance() string {
	if workflow := f.OwnWorkflow(); workflow != nil {
		return workflow.Instance
	}
	return f.Pod.Instance()
}

func (f Facts) inSelectedNamespace() bool { return f.Namespace == nil || f.Namespace.Selected }
