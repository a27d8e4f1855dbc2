// Package policy decides what to do with one pod: facts, settings and the time go
// in; an action, its reason and the next check come out. It does no I/O.
package policy

import (
	"slices"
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

// Action is one thing that podsweep does.
type Action string

// The actions. The reads, up to Probe, change nothing: they fetch a fact that the next decision needs.
// Claim and Unclaim come of DecideClaims, and are in no Decision.
const (
	None            Action = ""
	ReadWorkflow    Action = "ReadWorkflow"
	ReadHost        Action = "ReadHost"
	ReadEvents      Action = "ReadEvents"
	ReadNamespace   Action = "ReadNamespace"
	ReadRules       Action = "ReadRules"
	WatchEvents     Action = "WatchEvents"
	Probe           Action = "Probe"
	Claim           Action = "Claim"
	Unclaim         Action = "Unclaim"
	Term            Action = "Term"
	EphemeralTerm   Action = "EphemeralTerm"
	KubeletStop     Action = "KubeletStop"
	Deadline        Action = "Deadline"
	Label           Action = "Label"
	RemoveFinalizer Action = "RemoveFinalizer"
	Delete          Action = "Delete"
	ForceDelete     Action = "ForceDelete"
)

// IsRead reports whether the action only fetches a fact.
func (a Action) IsRead() bool {
	return slices.Contains([]Action{ReadWorkflow, ReadHost, ReadEvents, ReadNamespace, ReadRules, WatchEvents, Probe}, a)
}

// Decision is what to do with a pod now, or what to wait for.
type Decision struct {
	Action Action
	// Containers are those that the action or the wait is about, if it is not about the whole pod.
	Containers []string
	// Grace is the grace period of a Delete.
	Grace time.Duration
	// Due is when the action fell due, or falls due if Next is earlier. It is zero if no object says when.
	Due time.Time

	Reason Reason
	// Detail adds to the reason. It may hold text from the cluster.
	Detail string
	// Code is the kubelet's or the scheduler's one word for the cause, if there is one. It comes from the cluster.
	Code string
	// Stuck is true when a person has to step in.
	Stuck bool
	// Remedy is a way out for this pod, beyond those in the reason's message.
	Remedy string

	// Next is when to decide again if no object changes first; zero if only a change can matter.
	Next time.Time
	// Then is the action planned for Next, or for after a read.
	Then Action

	// Stopping is true for the decisions that Settings.Stop governs, and false for those of Settings.GC.
	Stopping bool
	// Observed is true when the mode says to report the action and not to take it.
	Observed bool
}

// HeldBack reports whether a stop is due and podsweep refrains from it on purpose, for as long as it takes.
func (d Decision) HeldBack() bool {
	return d.Stopping && slices.Contains(heldBackReasons, d.Reason)
}

// Hang reports whether the pod is stuck in a way that neither stops nor GC could fix, so that no mode governs it.
func (d Decision) Hang() bool { return d.Stuck && slices.Contains(hangReasons, d.Reason) }

// OutOfScope reports whether the pod is left to another podsweep, or to none.
func (d Decision) OutOfScope() bool {
	return d.Reason == OtherInstance || d.Reason == NamespaceNotSelected
}

// Decide is the one function behind every way of running podsweep.
func Decide(facts Facts, settings Settings, now time.Time) Decision {
	s := newSituation(facts, settings, now)
	return s.evidenced(settings.Brake.apply(s.pendingNode(s.decide())))
}

func (s situation) decide() Decision {
	settings := s.settings
	if s.Pod.Kind == argo.Foreign {
		return Decision{Reason: NotArgoPod}
	}
	if !s.inSelectedNamespace() {
		return Decision{Reason: NamespaceNotSelected}
	}
	if settings.Demand == nil && s.Instance() != settings.Argo.InstanceID {
		return Decision{Reason: OtherInstance}
	}

	stop, stopping := s.stop()
	if !stopping {
		stop, stopping = s.failUnstartable()
	}
	if !stopping {
		return s.collect()
	}
	stop.Stopping, stop.Remedy = true, s.webhookRemedy(stop)
	stop = observe(stop, settings.Stop)
	if settings.Stop == Enforce && (stop.Action != None || !stop.Stuck) {
		return stop
	}
	// This stop is going nowhere, so it must not hold up GC.
	gc := s.collect()
	if gc.Action != None && !gc.Observed {
		return gc
	}
	stop.Next = earliest(stop.Next, gc.Next)
	return stop
}

// Recorded reports whether the pod can go with no loss to its step: Argo has its
// result and the uploader has finished, or its workflow is gone. workflow must come from
// a live read that began after the pod's; nil means that it found none.
func Recorded(pod *argo.Pod, workflow *argo.Workflow) bool {
	s := situation{Facts: Facts{Pod: pod, Workflow: workflow}}
	if s.OwnWorkflow() == nil {
		return true
	}
	if pod.Kind == argo.ArtifactGCPod {
		// Argo reads such a pod after its workflow has completed, and never retries it.
		return pod.LabelledCompleted()
	}
	return s.deletable()
}

func observe(d Decision, mode Mode) Decision {
	d.Observed = mode == Observe && d.Action != None && !d.Action.IsRead()
	return d
}

// confirmed lets an action that rests on the workflow stand only if a live read
// that began after the given time backs it. The caches drift apart, and a retry
// makes new pods under old names in a workflow that the cache may show as ended.
func (s situation) confirmed(d Decision, after time.Time) Decision {
	if d.Action != None && d.Action != ReadWorkflow && !s.WorkflowRead.After(after) {
		d.Action, d.Then = ReadWorkflow, d.Action
	}
	return d
}

// at returns d once it is due, and until then a wait for it.
func (s situation) at(due time.Time, d Decision) Decision {
	if s.now.Before(due) {
		d.Action, d.Then, d.Next = None, d.Action, due
		return d
	}
	d.Due = due
	return d
}

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
