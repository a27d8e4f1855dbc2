package aftermath

import (
	"cmp"
	"encoding/json"
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// The actions on what a workflow owns.
const (
	SuspendJob    policy.Action = "SuspendJob"
	ShutDownChild policy.Action = "ShutDownChild"
	ResumeJob     policy.Action = "ResumeJob"
)

// Case is the facts about one workflow and what it owns.
type Case struct {
	Parent *argo.Workflow
	Steps  []*owned.Step
	// StepsFault says why the steps are not known.
	StepsFault error
	// Namespace is nil if it has not been read, and NamespaceDenied true if it may not be.
	Namespace       *team.Namespace
	NamespaceDenied bool
	// Demanded is true if a person has asked for this workflow's objects to be stopped, which counts above its modes and its Namespace's.
	Demanded bool
}

// NewCase reads the steps from the JSON that the workflow's facts have come from.
func NewCase(parent *argo.Workflow, data json.RawMessage) Case {
	c := Case{Parent: parent}
	c.Steps, c.StepsFault = owned.ReadSteps(data, parent.Cut())
	return c
}

// Plan is what becomes of one object.
type Plan struct {
	Object *owned.Object
	Origin Origin
	Reason policy.Reason
	// Detail may hold text from the cluster.
	Detail string
	Action policy.Action
	Hold   policy.Hold

	makers   makers
	expected bool
}

// Step names the step that has made the object, if only one can have.
func (p Plan) Step() string {
	if p.makers.count != 1 {
		return ""
	}
	return p.makers.first.Title
}

// Surprising is true if whoever has asked for the workflow's objects to be stopped should hear that this one is not.
func (p Plan) Surprising() bool { return !p.expected && p.Origin != OnPurpose }

// Decide returns a plan for each object that names the workflow as its owner, by kind and name.
func (c Case) Decide(index *Index, setup policy.Setup) (plans []Plan) {
	parent := c.Parent.Object()
	steps, above := indexSteps(c.Steps), index.above(parent)
	for _, o := range index.Naming(parent.Ref) {
		plans = append(plans, c.match(o, steps, above))
	}
	steps.doubtSurplus(plans)
	for i, p := range plans {
		switch {
		case c.Retried(p.Object):
			plans[i] = Plan{Object: p.Object, Origin: CutOff, Reason: policy.ParentRetried, Action: ResumeJob, Hold: held(setup.Stop, setup)}
		case p.Reason == policy.StepCutShort:
			plans[i] = c.stop(p, setup)
		}
	}
	slices.SortFunc(plans, func(a, b Plan) int {
		return cmp.Or(cmp.Compare(a.Object.Kind.Kind, b.Object.Kind.Kind), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	return plans
}

// Retried is true for a Job that podsweep has suspended, if its workflow has been retried, or is a later run that has applied the same Job.
func (c Case) Retried(o *owned.Object) bool {
	w := c.Parent
	return o.Kind == owned.JobKind && o.Work != nil && o.StoppedFor != "" && !o.Deleted && slices.Contains(o.Owners, w.Object().Ref) &&
		w.Fault == "" && w.Cut().IsZero()
}

func (c Case) match(o *owned.Object, steps stepIndex, above sets.Set[owned.Ref]) Plan {
	p := Plan{Object: o, Origin: Unclear, Reason: policy.OwnersUnsound}
	switch {
	case o.Namespace != c.Parent.Namespace:
		p.Detail = "it is in namespace " + o.Namespace
	case !slices.Contains(o.Owners, c.Parent.Object().Ref):
		p.Detail = "its owner is another workflow of this name"
	case above.Has(o.Ref):
		p.Detail = "it owns this workflow in turn"
	case c.StepsFault != nil:
		return unclear(o, c.StepsFault.Error())
	default:
		return steps.match(o)
	}
	return p
}

// stop decides on an object that a shutdown or a deadline has cut off.
func (c Case) stop(p Plan, setup policy.Setup) Plan {
	o := p.Object
	leave := func(reason policy.Reason, detail string) Plan {
		p.Reason, p.Detail = reason, detail
		return p
	}
	if o.Work == nil {
		return leave(policy.OtherKind, "")
	}
	asked := append([]*team.Settings{o.Team}, p.makers.teams...)
	mode, job := c.Mode(setup, asked...), o.Kind == owned.JobKind
	switch other := c.otherHands(o); {
	case !o.Runs():
		p.expected = true
		return leave(policy.AlreadyHalted, "")
	case other != "":
		return leave(policy.InOtherHands, other)
	case !job && p.makers.applies:
		return leave(policy.RetryNeedsChild, "")
	case !mode.On():
		p.expected = true
		return leave(policy.StopOwnedOff, "")
	case job && slices.ContainsFunc(append(asked, c.teams()...), (*team.Settings).Keeps):
		return leave(policy.KeepRequested, "Kubernetes deletes the running pods of a Job that is suspended")
	case job:
		p.Action = SuspendJob
	default:
		p.Action = ShutDownChild
	}
	// The Namespace may say to leave it.
	if p.Hold = held(mode, setup); p.Hold == 0 && c.NamespaceDenied {
		p.Hold = policy.HoldNamespaceUnknown
	}
	return p
}

// otherHands says who else has a say in an object, if anyone has.
func (c Case) otherHands(o *owned.Object) string {
	switch {
	case o.Manager != "":
		return o.Manager + " manages it"
	case len(o.Owners) > 1:
		return "it has another owner too"
	case o.Created.Before(c.Parent.Created):
		return "it is older than the workflow"
	case o.Resubmitted:
		return "it was resubmitted"
	case o.Retried.After(c.Parent.Cut()):
		return "it has been retried since"
	case o.StoppedFor != "":
		return "it has been started again since podsweep stopped it"
	}
	return ""
}

func held(mode settings.Mode, setup policy.Setup) policy.Hold {
	switch {
	case mode != settings.Enforce:
		return policy.HoldObserve
	case setup.Pause.Stop:
		return policy.HoldPause
	}
	return 0
}

// teams returns the settings of the Namespace and of the workflow. Each may be nil.
func (c Case) teams() []*team.Settings {
	if c.Namespace == nil {
		return []*team.Settings{c.Parent.Team}
	}
	return []*team.Settings{c.Namespace.Team, c.Parent.Team}
}

// Mode is the stop mode for what the workflow owns, or Off if nobody has asked for that. Those below the workflow can only lower it.
func (c Case) Mode(setup policy.Setup, below ...*team.Settings) settings.Mode {
	on, limit := setup.StopOwned || c.Demanded, ""
	for _, asked := range c.teams() {
		if asked != nil && setup.TeamSettings && !c.Demanded {
			on, limit = asked.StopOwned == team.Yes || (on && asked.StopOwned != team.No), cmp.Or(asked.Stop, limit)
		}
	}
	mode := setup.Stop.AtMost(settings.Mode(limit))
	for _, asked := range below {
		if asked != nil && setup.TeamSettings {
			on, mode = on && asked.StopOwned != team.No, mode.AtMost(settings.Mode(asked.Stop))
		}
	}
	if !on {
		return settings.Off
	}
	return mode
}

// ChildShutdown is the parent's own. After a deadline it is Stop, which lets the child's exit handlers run as the parent's did.
func ChildShutdown(parent *argo.Workflow) wfv1.ShutdownStrategy {
	if parent.Shutdown == wfv1.ShutdownStrategyTerminate {
		return parent.Shutdown
	}
	return wfv1.ShutdownStrategyStop
}
