package policy

import (
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/podsweep/podsweep/cleanup/settings"
)

// Hold is what keeps a plan from being carried out. The values are bits, so that a rule can name several.
type Hold uint8

const (
	// HoldObserve is the mode, the operator's or a team's, in which an action is only reported.
	HoldObserve Hold = 1 << iota
	// HoldPause is podsweep pause.
	HoldPause
	// HoldCap is the cap on deletes.
	HoldCap
	// HoldArgoUnknown is doubt about Argo's settings, which say when GC deletes.
	HoldArgoUnknown
	// HoldNamespaceUnknown is doubt about the pod's Namespace, which may say to keep it.
	HoldNamespaceUnknown
)

// Pause is the work that waits until a person resumes it.
type Pause struct {
	// Stop and GC are each one half of podsweep. GC also covers the delete that stops a Pending pod.
	Stop, GC bool
	// Cap is the actions that are Capped.
	Cap bool
}

// Decision is what to do with a pod now, or what to wait for.
type Decision struct {
	// Plan is the rules' own, unless a Hold other than HoldObserve has turned it into a wait.
	Plan
	// Hold is the one that applies, or zero.
	Hold Hold
}

// Observed reports whether the action is to be reported, and not taken.
func (d Decision) Observed() bool { return d.Hold == HoldObserve }

// Paused reports whether the action waits for podsweep resume.
func (d Decision) Paused() bool { return d.Hold == HoldPause || d.Hold == HoldCap }

// delayed is true when a write is due, and goes ahead as soon as its hold ends.
func (d Decision) delayed() bool { return d.Paused() || d.Hold == HoldNamespaceUnknown }

// alternative takes a plan's place while one of some holds is in force.
type alternative struct {
	under Hold
	plan  Plan
}

// unless lets a rule say what is worth doing, or telling, in place of a plan that has to wait. The first that fits counts.
func (p Plan) unless(holds Hold, instead Plan) Plan {
	p.alternatives = append(slices.Clip(p.alternatives), alternative{holds, instead})
	return p
}

// hold is the one place where observing, the pause, the cap and doubt meet a plan. Reads go on, so that a decision can still be told.
func (s situation) hold(p Plan) Decision {
	inForce := s.inForce(p)
	for _, other := range p.alternatives {
		if inForce&other.under != 0 {
			return s.hold(other.plan)
		}
	}
	p.alternatives = nil

	observed := inForce&HoldObserve != 0
	switch {
	case inForce&HoldArgoUnknown != 0 && !p.Stopping && (p.Action == Delete || p.Then == Delete):
		return Decision{Plan{Reason: DeletionPaused, Detail: s.setup.Doubt}, HoldArgoUnknown}
	case !p.Action.writes():
	case !observed && inForce&HoldPause != 0:
		return Decision{Plan{Reason: Paused, Containers: p.Containers, Then: p.Action, Stopping: p.Stopping}, HoldPause}
	case !observed && inForce&HoldCap != 0 && p.Capped():
		return Decision{Plan{Reason: CapReached, Then: p.Action}, HoldCap}
	case inForce&HoldNamespaceUnknown != 0 && s.beyondArgo(p):
		return Decision{s.awaitNamespace(p, !observed), HoldNamespaceUnknown}
	case observed:
		return Decision{p, HoldObserve}
	}
	return Decision{Plan: p}
}

// inForce returns the holds on the half of podsweep that a plan belongs to.
func (s situation) inForce(p Plan) Hold {
	mode, paused := s.setup.GC, s.setup.Pause.GC
	if p.Stopping {
		mode, paused = s.setup.Stop, s.setup.Pause.Stop || (paused && p.Action == Delete)
	}
	return HoldObserve.when(mode == settings.Observe) | HoldPause.when(paused) | HoldCap.when(s.setup.Pause.Cap) |
		HoldArgoUnknown.when(s.setup.Doubt != "") | HoldNamespaceUnknown.when(s.NamespaceDenied)
}

func (h Hold) when(inForce bool) Hold {
	if inForce {
		return h
	}
	return 0
}

// stopsGoAhead is false while no exec may be made. A claim and a probe each count on one.
func (s situation) stopsGoAhead() bool {
	return s.setup.Stop == settings.Enforce && !s.setup.Pause.Stop
}

// labelWouldHide is true when it is up to Argo to delete the pod, which it never does once the pod is labelled.
// It is the one rule that knows of holds: a label that is harmless while podsweep deletes is a leak while it does not.
func (s situation) labelWouldHide() bool {
	holds := s.inForce(Plan{}) &^ HoldCap
	if s.setup.Stop == settings.Observe {
		// Observing both halves shows what enforcing both would do.
		holds &^= HoldObserve
	}
	ours := s.setup.GC.On() && holds == 0 && !s.delayUnknown()
	return !ours && s.Workflow.GC.Strategy != wfv1.PodGCOnPodNone && s.selected() && !s.setup.Demand.StopWorking
}
