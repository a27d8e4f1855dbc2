package policy

import (
	"slices"
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// Silence is not evidence. These rules let a write that cannot be undone go ahead only on a fact that is newer than the moment when it fell due.

const (
	// kubeletWordLasts is shorter than the ten seconds that the kubelet waits before it tries a container again.
	kubeletWordLasts = 5 * time.Second
	// A pod is probed at gaps that double between these.
	firstProbeGap   = time.Second
	longestProbeGap = 5 * time.Minute

	// namespaceReadLasts has one read serve many deletes of a backlog.
	namespaceReadLasts = 10 * time.Second
	// namespaceRetry is how soon the right to read a Namespace is found to have been granted.
	namespaceRetry = time.Minute
)

// KubeletWord is what the kubelet has said of a Pending pod, apart from its status.
type KubeletWord struct {
	// Probed is when the last Probe ended. Idle is true if it found none of the pod's Unreported containers running.
	Probed time.Time
	Idle   bool
	Probes int
	// Failures are what WatchEvents has heard.
	Failures argo.StartFailures
}

// evidenced comes after the holds, so that a write which is only observed or paused costs no request.
func (s situation) evidenced(d Decision) Decision {
	p := d.Plan
	if !p.Action.writes() || d.Hold != 0 {
		return d
	}
	d.Perishable = p.Action == ForceDelete || s.trustsPendingStatus(p)
	switch {
	case s.trustsPendingStatus(p) && !s.knownUnstarted(p):
		d.Plan, d.Perishable = s.awaitKubelet(p), false
	case (s.beyondArgo(p) || (p.Action == Delete && p.Stopping)) && !s.fresh(s.NamespaceRead, p, namespaceReadLasts):
		d.Action, d.Then = ReadNamespace, p.Action
	}
	return d
}

func (s situation) fresh(at time.Time, d Plan, lasts time.Duration) bool {
	return !at.Before(d.Due) && s.now.Sub(at) < lasts
}

// beyondArgo is true for a delete, or the failing of a step, that Argo would not bring about by itself. Its Namespace may forbid it.
func (s situation) beyondArgo(d Plan) bool {
	switch {
	case d.Action != Delete || d.Capped():
		return d.Capped()
	case d.Stopping:
		return !s.cutOff()
	}
	// Argo never looks at a labelled pod again, which is how keep holds against its podGC.
	return s.setup.Demand.Delete || (s.Pod.Kind == argo.StepPod && s.Pod.LabelledCompleted())
}

// awaitNamespace adds to a plan that waits for the right to read the Namespace. What is only observed costs no request.
func (s situation) awaitNamespace(waiting Plan) Plan {
	switch retry := s.NamespaceRead.Add(namespaceRetry); {
	case s.modeOf(waiting) == settings.Observe:
	case s.now.Before(retry):
		waiting.Next = earliest(waiting.Next, retry)
	default:
		waiting.Action = ReadNamespace
	}
	return waiting
}

// trustsPendingStatus is true for a write that would cut the step short, had it begun unreported.
func (s situation) trustsPendingStatus(d Plan) bool {
	if !s.managed() || len(s.Pod.Unreported()) == 0 {
		return false
	}
	outOfTurn := func(c argo.Container) bool {
		return slices.Contains(d.Containers, c.Name) && c.Role != argo.Main && c.Role != argo.PossibleMain && !s.insists(c)
	}
	return d.Action == Delete || d.Action == Deadline || (isSignal(d) && slices.ContainsFunc(s.Pod.Containers, outOfTurn))
}

func isSignal(d Plan) bool {
	return d.Action == Term || d.Action == EphemeralTerm || d.Action == KubeletStop
}

func (s situation) knownUnstarted(d Plan) bool {
	word := s.Kubelet
	return s.fresh(word.Failures.Blocked(s.Pod), d, kubeletWordLasts) || (word.Idle && s.idleSuffices(d) && s.fresh(word.Probed, d, kubeletWordLasts))
}

// idleSuffices says whether it is enough to know that nothing runs, which is also true of a step that has already finished.
func (s situation) idleSuffices(d Plan) bool {
	// The kubelet reports the end of the init containers before it starts a main, and that of the uploader with the mains' state.
	cannotHaveFinished := !s.Pod.Initialized || slices.ContainsFunc(s.Pod.Containers, func(c argo.Container) bool { return c.Role == argo.Wait && c.State == argo.Exited })
	// A signal costs a finished step nothing, and Argo deletes a Pending pod that it has cut off without asking.
	return cannotHaveFinished || isSignal(d) || (s.ended() && s.cutOff())
}

// awaitKubelet asks by exec where that can settle it, and listens for Events meanwhile.
func (s situation) awaitKubelet(d Plan) Plan {
	var waiting Plan
	switch {
	case s.awaitsStart():
		waiting = s.starting()
	case s.wouldFailItsHook() && !s.labelWouldHide():
		return Plan{Action: Label, Reason: NodeEnded, Due: d.Due, Stopping: d.Stopping}
	default:
		waiting = s.overdue(s.dueSince(d.Due).Add(LongStart), StatusInDoubt, StatusInDoubt)
	}
	waiting.Action, waiting.Then, waiting.Due, waiting.Stopping = WatchEvents, d.Action, d.Due, d.Stopping

	mayExec := s.setup.alwaysProbes || s.stopsGoAhead()
	if !mayExec || !s.idleSuffices(d) {
		return waiting
	}
	// The bound on the shift keeps it from overflowing.
	if next := s.Kubelet.Probed.Add(min(firstProbeGap<<min(s.Kubelet.Probes, 16), longestProbeGap)); s.now.Before(next) {
		waiting.Next = earliest(waiting.Next, next)
	} else {
		waiting.Action = Probe
	}
	return waiting
}

// AfterNamespace returns the write that the decision comes to if only a read of the Namespace is in its way, and else the decision itself.
func (d Decision) AfterNamespace() Decision {
	if d.Action == ReadNamespace {
		d.Action, d.Then = d.Then, None
	}
	return d
}
