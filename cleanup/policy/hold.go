package policy

import (
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/podsweep/podsweep/cleanup/settings"
)

// Hold is what keeps a plan from being carried out.
type Hold uint8

const (
	// HoldObserve is the mode, the operator's or a team's, in which an action is only reported.
	HoldObserve Hold = iota + 1
	// HoldPause is podsweep pause.
	HoldPause
	// HoldCap is the cap on deletes.
	HoldCap
	// HoldArgoUnknown is doubt about Argo's settings, which say when GC deletes.
	HoldArgoUnknown
	// HoldNamespaceUnknown is doubt about the pod's Namespace, which may say to keep it.
	HoldNamespaceUnknown
)

// Reason is how people are told of the hold. It is empty for none, and for observing, which is a state of its own.
func (h Hold) Reason() Reason {
	return [...]Reason{HoldPause: Paused, HoldCap: CapReached, HoldArgoUnknown: DeletionPaused, HoldNamespaceUnknown: NamespaceUnread}[h]
}

// Decision is a plan, and what it has to wait for.
type Decision struct {
	// No hold changes the Plan's reason or its time. Decide moves an action that is Delayed to Then.
	Plan
	// Hold is the one that applies, or zero.
	Hold Hold
	// Perishable is true for a write that rests on a read which lasts only seconds, and so cannot wait behind a backlog.
	Perishable bool
}

// Observed reports whether the action is to be reported, and not taken.
func (d Decision) Observed() bool { return d.Hold == HoldObserve }

// Paused reports whether the action waits for podsweep resume.
func (d Decision) Paused() bool { return d.Hold == HoldPause || d.Hold == HoldCap }

// Delayed reports whether the action goes ahead once its hold has ended.
func (d Decision) Delayed() bool { return d.Hold != 0 && !d.Observed() }

// Told is for whoever has room for one reason. That of the hold is the one to act on.
func (d Decision) Told() Plan {
	if d.Delayed() {
		d.Reason, d.Detail = d.Hold.Reason(), ""
	}
	return d.Plan
}

// orMeanwhile lets a rule say what else is worth doing, or telling, while a plan is delayed. The first that can go ahead counts.
func (p Plan) orMeanwhile(other Plan) Plan {
	p.meanwhile = append(slices.Clip(p.meanwhile), other)
	return p
}

// hold is the one place where observing, the pause, the cap and doubt meet a plan. Reads go on, so that a decision can still be told.
func (s situation) hold(p Plan) Decision {
	pause := s.setup.Pause
	paused := (p.Stopping && pause.Stop) || (pause.GC && (!p.Stopping || p.Action == Delete))
	observed, d := s.modeOf(p) == settings.Observe, Decision{Plan: p}
	switch {
	case s.setup.Doubt != "" && !p.Stopping && (p.Action == Delete || p.Then == Delete || p.Action == ForceDelete):
		d.Hold = HoldArgoUnknown
	case !p.Action.writes():
	case !observed && paused:
		d.Hold = HoldPause
	case !observed && p.Capped() && (pause.Cap || (p.ByTeam && pause.Teams.Has(s.Pod.Namespace))):
		d.Hold = HoldCap
	case s.NamespaceDenied && s.beyondArgo(p):
		d.Hold = HoldNamespaceUnknown
	case observed:
		d.Hold = HoldObserve
	}
	return d
}

func (s situation) modeOf(p Plan) settings.Mode {
	if p.Stopping {
		return s.setup.Stop
	}
	return s.setup.GC
}

// whileHeld returns what there is to do now. For a plan that is delayed, that is other work or a wait.
func (s situation) whileHeld(d Decision) Decision {
	others := d.meanwhile
	d.Next, d.otherHalfsNext = earliest(d.Next, d.otherHalfsNext), time.Time{}
	if d.meanwhile = nil; !d.Delayed() {
		return d
	}
	for _, other := range others {
		switch next := s.hold(other); {
		case next.Delayed():
		case next.Action == None && d.Hold == HoldNamespaceUnknown:
			// Nothing but another read ends that hold.
			d.Next = earliest(d.Next, next.Next)
		default:
			return s.whileHeld(next)
		}
	}
	if d.Action.writes() {
		d.Then = d.Action
	}
	if d.Action = None; d.Hold == HoldNamespaceUnknown {
		d.Plan = s.awaitNamespace(d.Plan)
	}
	return d
}

// stopsGoAhead is false while no exec may be made. A claim and a probe each count on one.
func (s situation) stopsGoAhead() bool {
	return s.setup.Stop == settings.Enforce && !s.setup.Pause.Stop
}

// labelWouldHide is true when it is up to Argo to delete the pod, which it never does once the pod is labelled.
// It is the one rule that knows of holds: a label that is harmless while podsweep deletes is a leak while it does not.
func (s situation) labelWouldHide() bool {
	// Observing both halves shows what enforcing both would do.
	collects := s.setup.GC == settings.Enforce || (s.setup.GC == settings.Observe && s.setup.Stop == settings.Observe)
	ours := collects && !s.setup.Pause.GC && s.setup.Doubt == "" && !s.NamespaceDenied && !s.delayUnknown()
	return !ours && s.Workflow.GC.Strategy != wfv1.PodGCOnPodNone && s.selected() && !s.setup.Demand.StopWorking
}
