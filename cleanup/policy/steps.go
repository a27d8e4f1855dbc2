package policy

import (
	"slices"
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/executor"
)

const (
	// statusLag is the least time between TERM and the next step. With no grace at
	// all, every container would be patched before its exit could show in the status.
	statusLag = 2 * time.Second
	// kubeletSlack is added to the grace periods that the kubelet may use up.
	kubeletSlack = 30 * time.Second
	// unreachableWait is how long an uploader that cannot be told to stop waiting is left alone.
	unreachableWait = 5 * time.Minute
	// An undeliverable TERM that has no next step is tried again at gaps that double between these.
	firstTermRetry   = 15 * time.Second
	longestTermRetry = 5 * time.Minute
	// longUpload is when an uploader, or a container that is left to finish, is reported for still running.
	longUpload = 30 * time.Minute
	// terminatedUpload takes its place for the uploader of a terminated workflow, which someone is waiting to see end.
	terminatedUpload = 2 * time.Minute
	// refusalRetry lets a stuck pod go on once its admission policy is fixed.
	refusalRetry = time.Minute
)

// climb takes each container to its next step, and returns the most pressing of those decisions.
func (s situation) climb(containers []argo.Container, why trigger) Plan {
	var best Plan
	var next time.Time
	for i, c := range containers {
		d := s.step(c, why)
		d.Containers = []string{c.Name}
		next = earliest(next, d.Next)
		switch {
		case i == 0 || urgency(d) > urgency(best):
			best = d
		case d.Action == best.Action && (d.Action != None || d.Reason == best.Reason):
			best.Containers = append(best.Containers, c.Name)
			if d.Stage == StageStranger {
				best.Detail += "; " + d.Detail
			}
		}
	}
	best.Next = next
	return best
}

// urgency puts milder actions first, and any action before a wait. A wait with no end in sight comes last, lest it hide one that has.
func urgency(d Plan) int {
	if d.Stuck && d.Action == Term {
		// This is a retry, which may stall again. It goes after every other action.
		return 2
	}
	rank := 3 * slices.Index([]Action{None, Deadline, Label, KubeletStop, EphemeralTerm, Term}, d.Action)
	if d.Stuck && d.Action == None {
		rank++
	}
	if d.Action == None && d.Stage.spares() {
		rank -= 2
	}
	return rank
}

func (s situation) step(c argo.Container, why trigger) Plan {
	record := c.Stop
	switch {
	case s.stillFinishing(c):
		return s.overdue(latest(why.since, s.Seen).Add(longUpload), LeftToFinish, NotFinishing).in(stageFinishing)
	case slices.Contains(s.Ruled, c.Name):
		return s.unsignalled(c, why, RestartRules)
	case s.now.Before(s.argosTurnEnds(c, why)):
		return s.awaitArgo(c, why)
	case record == nil && s.beginsWithKubelet(c):
		return s.at(why.since, Plan{Action: KubeletStop, Reason: RecipeSaysKubelet})
	case record == nil, record.Term.IsZero() && record.KubeletStop.IsZero():
		return s.at(s.termDue(c, why), Plan{Action: Term, Reason: why.reason})
	case !record.Deadline.IsZero():
		return s.awaitDeadline(record, kubeletSlack)
	case !record.KubeletStop.IsZero():
		// The kubelet stops patched containers one after the other.
		limit := record.KubeletStop.Add(time.Duration(len(s.Pod.Patched()))*s.Pod.Grace + kubeletSlack)
		if s.now.Before(limit) {
			return Plan{Reason: KubeletStopping, Next: limit}
		}
		return s.lastResort(Plan{Reason: KubeletStopIgnored, Due: limit})
	case record.Early && !s.kubeletCanSignal(c):
		return s.at(s.termDue(c, why), Plan{Action: Term, Reason: why.reason})
	}

	d := s.afterTerm(c)
	instead, closed := s.kubeletStopClosed(c, d)
	switch {
	case d.Action == None:
		if s.stopWouldFailStep(c) || (closed && record.Undeliverable == "") {
			d.Then = None
		} else if closed && d.Then != None {
			d.Then = EphemeralTerm
		}
		return s.retryTerm(c, d)
	case s.stopWouldFailStep(c):
		return s.retryTerm(c, Plan{Reason: StopWouldFailStep, Stage: stageSpared, Detail: d.Detail, Stuck: true, nativeWouldHelp: true})
	case closed:
		return s.withoutKubelet(c, instead)
	}
	return d
}

// stillFinishing is true for a container that is left to finish, unless the kubelet has been told to end it all the same.
func (s situation) stillFinishing(c argo.Container) bool {
	return s.leftToFinish(c) && (c.Stop == nil || c.Stop.KubeletStop.IsZero() && c.Stop.Deadline.IsZero())
}

// kubeletStopClosed says why the kubelet stop cannot be made, if so.
func (s situation) kubeletStopClosed(c argo.Container, planned Plan) (why Plan, closed bool) {
	why = Plan{Detail: planned.Detail, Due: planned.Due, nativeWouldHelp: true}
	switch {
	case !s.setup.KubeletStop:
		why.Reason = KubeletStopDisabled
	case c.MayRestart:
		why.Reason = ContainerRestarts
	case s.patchWouldLosePod() != "":
		why.Reason, why.Detail = StopWouldLosePod, s.patchWouldLosePod()
	case c.Stop != nil && !c.Stop.Refused.IsZero():
		why.Reason, why.Detail, why.Due = KubeletStopRefused, c.Stop.Refusal, c.Stop.Refused
	default:
		return Plan{}, false
	}
	return why, true
}

// mayTryPatch is true where only admission can close the kubelet stop.
func (s situation) mayTryPatch(c argo.Container) bool {
	return s.setup.KubeletStop && !c.MayRestart && s.patchWouldLosePod() == ""
}

// awaitDeadline gives the kubelet a grace period and some slack to end a pod whose deadline is set.
func (s situation) awaitDeadline(record *argo.StopRecord, slack time.Duration) Plan {
	return s.overdue(record.Deadline.Add(s.Pod.Grace+slack), DeadlineSet, KubeletUnresponsive)
}

// unsignalled is the stop of a container that gets neither TERM nor the image patch. Argo's own signal has a grace period first.
func (s situation) unsignalled(c argo.Container, why trigger, reason Reason) Plan {
	if record := c.Stop; record != nil && !record.Deadline.IsZero() {
		return s.awaitDeadline(record, kubeletSlack)
	}
	due := s.dueSince(why.since).Add(max(s.Pod.Grace, statusLag))
	if s.now.Before(due) {
		return Plan{Reason: reason, Next: due}
	}
	return s.lastResort(Plan{Reason: reason, Due: due})
}

// beginsWithKubelet follows a recipe where the kubelet stop is open. In a container that argoexec wraps, exec always works.
func (s situation) beginsWithKubelet(c argo.Container) bool {
	return c.Traits.Stop == executor.StopByKubelet && c.Role == argo.Sidecar && !c.Wrapped && s.kubeletStopOpen(c)
}

func (s situation) kubeletStopOpen(c argo.Container) bool {
	_, closed := s.kubeletStopClosed(c, Plan{})
	return !closed && !s.stopWouldFailStep(c)
}

// kubeletCanSignal is false for the uploader, whose upload may outlast the kubelet's grace.
func (s situation) kubeletCanSignal(c argo.Container) bool {
	return c.Role != argo.Wait && !c.Traits.OwnCommand && s.kubeletStopOpen(c)
}

// KubeletCanSignal reports whether the kubelet stop would do for a container what its exec is meant to. A stalled exec is then not worth waiting for.
func KubeletCanSignal(facts Facts, setup Setup, container string, now time.Time) bool {
	s := newSituation(facts, setup, now)
	return slices.ContainsFunc(s.Pod.Containers, func(c argo.Container) bool { return c.Name == container && s.kubeletCanSignal(c) })
}

// retryTerm adds to a decision that only waits. Most containers go on to the kubelet stop when TERM is undeliverable.
// For one that stays, a short outage must not cost it its TERM.
func (s situation) retryTerm(c argo.Container, waiting Plan) Plan {
	record := c.Stop
	if waiting.Action != None || record.Undeliverable == "" || (record.Permanent && c.Role != argo.Wait) {
		return waiting
	}
	last := latest(record.Term, record.Retried)
	due := last.Add(min(max(last.Sub(record.Term), firstTermRetry), longestTermRetry))
	if s.now.Before(due) && earliest(waiting.Next, due).Before(due) {
		return waiting
	}
	waiting.Action, waiting.Then = Term, None
	return s.at(due, waiting)
}

// afterTerm says when TERM has had its chance.
func (s situation) afterTerm(c argo.Container) Plan {
	record := c.Stop
	switch {
	case c.Role == argo.Wait && !slices.Contains(s.setup.Demand.Containers, c.Name):
		return s.afterWaitTerm(record).in(stageUpload)
	case s.mayBeWorking(c):
		return s.awaitStranger(c)
	case s.unreached(c) && record.Permanent && !s.Pod.SharesProcesses && s.now.Before(s.graceEnd(record)):
		// Argo's exec may get through where podsweep's has not.
		return Plan{Reason: ArgoSignals, Stage: stageArgosTurn, Detail: record.Undeliverable, Then: KubeletStop, Next: s.graceEnd(record)}
	case record.Undeliverable != "":
		return Plan{Action: KubeletStop, Reason: TermUndeliverable, Detail: record.Undeliverable, Due: record.Term}
	}
	d := s.at(s.graceEnd(record), Plan{Action: KubeletStop, Reason: TermIgnored})
	if d.Action == None {
		d.Reason, d.Stage = InGrace, stageGrace
	}
	return d
}

// afterWaitTerm leaves the uploader alone unless it is known to be waiting in vain or the
// operator has set a limit: from outside, an upload and a hang look the same.
func (s situation) afterWaitTerm(record *argo.StopRecord) Plan {
	d := Plan{Action: KubeletStop}
	var due time.Time
	if record.Undeliverable != "" && slices.ContainsFunc(s.mains(), func(c argo.Container) bool { return c.NoExitFile }) {
		due, d.Reason, d.Detail = record.Term.Add(unreachableWait), WaitUnreachable, record.Undeliverable
		if s.Pod.SharesProcesses {
			// No exec will ever reach it, and Argo would have killed it by now.
			due = record.Term
		}
	}
	if limit := s.setup.WaitTimeout; limit != nil {
		// The mains may still run, and their node's clock may be wrong. TERM's time is podsweep's own.
		timeout := latest(record.Term.Add(*limit), s.graceEnd(record))
		if due.IsZero() || timeout.Before(due) {
			due, d.Reason = timeout, WaitTimedOut
			if s.now.Before(due) {
				d.Reason = SavingOutputs
			}
		}
	}
	if due.IsZero() {
		patience := longUpload
		if s.terminated() && !s.setup.NoDiagnosis {
			patience = terminatedUpload
		}
		return s.overdue(record.Term.Add(patience), SavingOutputs, WaitStillRunning)
	}
	return s.at(due, d)
}

func (s situation) graceEnd(record *argo.StopRecord) time.Time {
	return record.Term.Add(max(s.Pod.Grace, statusLag))
}

// lastResort sets the deadline. That ends every container and fails the pod, which Argo
// would copy into the node as long as it reads the pod.
func (s situation) lastResort(d Plan) Plan {
	d.Stage = stageLastResort
	switch {
	case !s.managed() || !s.recorded() || len(s.setup.Demand.Containers) > 0 || slices.ContainsFunc(s.Pod.Containers, s.givenTime):
		d.Stuck = true
	case s.Pod.LabelledCompleted(), s.labelWouldHide() && s.workflowCompleted():
		d.Action = Deadline
	case s.labelWouldHide():
		d.Stuck = true
	default:
		d.Action = Label
	}
	return d
}
