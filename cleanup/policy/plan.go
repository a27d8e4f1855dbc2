package policy

import (
	"slices"
	"strings"
	"time"
)

// Action is one thing that podsweep does.
type Action string

// The actions. The reads, up to Probe, change nothing: they fetch a fact that the next decision needs.
// Claim and Unclaim come of DecideClaims, and are in no plan of Decide's.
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

// writes reports whether the action changes something.
func (a Action) writes() bool { return a != None && !a.IsRead() }

// Plan is what the rules make of a pod: an action or a wait, its reason and its time.
type Plan struct {
	Action Action
	// Containers are those that the action or the wait is about, if it is not about the whole pod.
	Containers []string
	// Grace is the grace period of a Delete.
	Grace time.Duration
	// Due is when the action fell due, or falls due if Next is earlier. It is zero if no object says when.
	Due time.Time

	// Reason is for people. To tell plans apart, use Action, Stage and Capped.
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

	// Stopping is true for the plans that the stop mode governs, and false for those of GC's.
	Stopping bool
	Stage    Stage

	capped bool
	// ByTeam is true if a Capped action follows from what a team has set, and not from the operator's settings.
	ByTeam bool
	// nativeWouldHelp is true for a stop that a native sidecar would not have needed.
	nativeWouldHelp bool
	// argoDeletes is true for a pod that podsweep keeps, and Argo may not.
	argoDeletes bool
	// otherHalfsNext is a time to decide again that is none of this plan's.
	otherHalfsNext time.Time
	meanwhile      []Plan
}

// Stage is where a pod stands, as far as code needs to tell. Most plans have none.
type Stage uint8

const (
	_ Stage = iota
	// StageUnselected is left to the podsweep that serves its namespace, if there is one.
	StageUnselected
	// StageOtherInstance is left to the one that serves its Argo instance.
	StageOtherInstance

	// A stop waits for Argo's TERM, for the end of the grace period, or for the uploader.
	stageArgosTurn
	stageGrace
	stageUpload
	// StageStranger waits for a sidecar with no shell, which may be at work.
	StageStranger
	// A stop spares a container that is to end by itself, a pod that it does not understand, or a step that it would fail.
	stageFinishing
	stageUnknownLayout
	stageSpared
	// stageBlocked has a container that never started, and so none to signal.
	stageBlocked
	// stageLastResort follows when neither TERM nor the kubelet stop has ended a container.
	stageLastResort

	// stageElsewhere waits for the scheduler, the kubelet or Argo, whose work podsweep cannot do.
	stageElsewhere
	// stageStaying is a finished pod that is to stay.
	stageStaying
	// StageMakingWay is a pod that has to go before Argo makes it again.
	StageMakingWay
	// StageOwnerless is a pod whose workflow is gone, or waits only for its pods to go.
	StageOwnerless
	// StageLeaving is a pod that has been deleted, and needs nothing more from Argo.
	StageLeaving
	// StageFailing is an action whose requests keep failing.
	StageFailing
)

// Capped reports whether the action is a delete that Argo itself would not make, or fails a step that cannot start.
func (p Plan) Capped() bool { return p.capped && p.Action.writes() }

// Spares reports whether a stop is due and podsweep refrains from it on purpose, for as long as it takes.
func (p Plan) Spares() bool {
	return p.Stopping && p.Stage.spares()
}

func (s Stage) spares() bool {
	return s == StageStranger || s == stageFinishing || s == stageUnknownLayout || s == stageSpared
}

// Hang reports whether the pod is stuck in a way that neither stops nor GC could fix, so that no mode governs it.
func (p Plan) Hang() bool { return p.Stuck && p.Stage == stageElsewhere }

// OutOfScope reports whether the pod is left to another podsweep, or to none.
func (p Plan) OutOfScope() bool { return p.Stage == StageUnselected || p.Stage == StageOtherInstance }

// Pasteable parts the remedy into its words, and the command that they end in, if they do.
func (p Plan) Pasteable() (words, command string) {
	if words, rest, found := strings.Cut(p.Remedy, ": kubectl "); found {
		return words + ":", "kubectl " + rest
	}
	return p.Remedy, ""
}

// Failing is the plan as it is told while its requests keep failing.
func (p Plan) Failing(cause string) Plan {
	if p.Action == Probe || p.Action == WatchEvents {
		p.Action, p.Then = p.Then, None
	}
	p.Reason, p.Stage, p.Detail, p.Stuck = ActionFailing, StageFailing, cause, true
	return p
}

// in returns the plan at a stage.
func (p Plan) in(stage Stage) Plan {
	p.Stage = stage
	return p
}

// at returns d once it is due, and until then a wait for it.
func (s situation) at(due time.Time, d Plan) Plan {
	if s.now.Before(due) {
		d.Action, d.Then, d.Next = None, d.Action, due
		return d
	}
	d.Due = due
	return d
}

// overdue waits with one reason until the limit, and is stuck with the other after it.
func (s situation) overdue(limit time.Time, waiting, stuck Reason) Plan {
	if s.now.Before(limit) {
		return Plan{Reason: waiting, Next: limit}
	}
	return Plan{Reason: stuck, Stuck: true}
}

// confirmed lets an action that rests on the workflow stand only if a live read
// that began after the given time backs it. The caches drift apart, and a retry
// makes new pods under old names in a workflow that the cache may show as ended.
func (s situation) confirmed(d Plan, after time.Time) Plan {
	if d.Action != None && d.Action != ReadWorkflow && !s.WorkflowRead.After(after) {
		d.Action, d.Then = ReadWorkflow, d.Action
	}
	d.meanwhile = slices.Clone(d.meanwhile)
	for i, other := range d.meanwhile {
		d.meanwhile[i] = s.confirmed(other, after)
	}
	return d
}
