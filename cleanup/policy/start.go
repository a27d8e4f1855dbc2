package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// A pod that has not started is stuck once it has got no further for one of these times.
const (
	// startPatience outlasts a registry's hiccup, and a Secret that comes just after its workflow.
	startPatience = 2 * time.Minute
	// A native sidecar is also stuck after nativeRestarts.
	nativePatience = 5 * time.Minute
	nativeRestarts = 2
	// LongStart is for what may be no fault at all. The cluster autoscaler allows a new node as long.
	LongStart = 15 * time.Minute
	longPull  = 30 * time.Minute
)

// The API server has to go through all of a namespace's Events to find some, so they are read late and seldom.
const (
	complaintAge      = time.Minute
	stuckComplaintAge = 10 * time.Minute
)

// volumeWait is added to the grace period after a deadline. The kubelet first sits out its own wait for a volume.
const volumeWait = 5 * time.Minute

// awaitsStart is true for a pod that has yet to start or to be of use, and that its workflow waits for.
func (s situation) awaitsStart() bool {
	if s.Pod.HeldBy == nil || s.Workflow == nil || s.Pod.Terminating() || s.overIt() {
		return false
	}
	return s.atWork() || s.Pod.Kind == argo.ArtifactGCPod || (s.Pod.Kind == argo.AgentPod && !s.workflowCompleted())
}

// starting says what keeps such a pod from starting, and whether waiting is likely to help.
func (s situation) starting() Plan { return s.holdup().in(stageElsewhere) }

func (s situation) holdup() Plan {
	held := s.Pod.HeldBy
	after := func(patience time.Duration, waiting, stuck Reason) Plan {
		return s.overdue(held.Since.Add(patience), waiting, stuck)
	}
	var d Plan
	switch {
	case held.Stage == argo.Queued:
		d = Plan{Reason: Queued}
	case held.Stage == argo.Unplaced && held.Code == argo.MissingClaim:
		d = after(startPatience, NotScheduled, Unschedulable)
	case held.Stage == argo.Unplaced:
		d = after(LongStart, NotScheduled, Unschedulable)
	case held.Stage == argo.Preparing:
		return s.preparing()
	case held.Stage == argo.Unready:
		return s.unready()
	case held.Stage == argo.Crashing:
		return s.crashing()
	case held.Stage == argo.Unheard:
		return OnLostHost(s.Pod, held.Since, s.now)
	case held.Stage == argo.Pulling:
		if d = after(longPull, Starting, CannotStart); d.Stuck {
			d.Detail = "its images are still being pulled, or a postStart hook has not returned"
		}
		return d
	case held.Stripped:
		d = Plan{Reason: NativeStripped, Stuck: true}
	case held.Stage == argo.NativeStart && (held.Restarts >= nativeRestarts || held.Hopeless()):
		d = Plan{Reason: NativeNotStarting, Stuck: true}
	case held.Stage == argo.NativeStart:
		d = after(nativePatience, Starting, NativeNotStarting)
	case held.Hopeless():
		d = Plan{Reason: CannotStart, Stuck: true}
	default:
		d = after(startPatience, StartFailing, CannotStart)
	}
	if d.Code, d.Detail = held.Code, held.Cause; held.Container != "" {
		d.Containers = []string{held.Container}
	}
	return d
}

// preparing goes by the kubelet's Events, since a volume that is missing and one that is slow look the same in the pod.
func (s situation) preparing() Plan {
	since, complaint := s.Pod.HeldBy.Since, s.Complaint
	d := s.overdue(since.Add(LongStart), Starting, CannotStart)
	if complaint.Lasting {
		d = s.overdue(since.Add(startPatience), StartFailing, CannotStart)
	}
	d.Code, d.Detail = complaint.Code, complaint.Cause

	age := complaintAge
	if d.Stuck {
		age, d.Detail = stuckComplaintAge, cmp.Or(d.Detail, "no container has started, and podsweep found no Event that says why")
	}
	first := startPatience
	if after, _ := s.failAfter(); after != nil {
		first = min(first, max(*after, complaintAge))
	}
	switch due := latest(since.Add(first), complaint.Read.Add(age)); {
	case s.setup.NoDiagnosis:
	case s.now.Before(due):
		d.Next = earliest(d.Next, due)
	case complaint.Read.IsZero():
		return Plan{Action: ReadEvents, Reason: Starting}
	default:
		d.Action = ReadEvents
	}
	return d
}

// failAfter is nil unless a step that cannot start is to be failed.
func (s situation) failAfter() (after *time.Duration, byTeam bool) {
	if !s.setup.Stop.On() || s.Pod.Kind != argo.StepPod {
		return nil, false
	}
	after = s.setup.FailUnstartableAfter
	for _, asked := range s.teams() {
		if asked != nil && asked.FailUnstartable.Given && s.setup.TeamSettings {
			after, byTeam = periodOf(asked.FailUnstartable), true
		}
	}
	return after, byTeam
}

// cannotStart asks for the kubelet's own word. Silence may be a slow pull, and no kubelet enforces the deadline of a pod that is not scheduled.
func (s situation) cannotStart() bool {
	switch held := s.Pod.HeldBy; held.Stage {
	case argo.Queued, argo.Unplaced, argo.Pulling, argo.Unready, argo.Crashing, argo.Unheard:
	case argo.Preparing:
		return s.Complaint.Lasting
	case argo.Creating:
		return true
	case argo.NativeStart:
		return held.Code != "" || held.Stripped || held.Restarts >= nativeRestarts
	}
	return false
}

// failUnstartable sets the deadline of a step whose work has not begun and cannot. Argo then runs its retries and exit handlers.
func (s situation) failUnstartable() (Plan, bool) {
	if !s.awaitsStart() || !s.setup.Stop.On() {
		return Plan{}, false
	}
	mains := s.mains()
	if len(mains) == 0 || slices.ContainsFunc(mains, func(c argo.Container) bool { return c.State != argo.NotStarted || c.Restarted }) {
		return Plan{}, false
	}
	if record := mains[0].Stop; record != nil && !record.Deadline.IsZero() {
		d := s.awaitDeadline(record, volumeWait)
		d.Stopping = true
		return d, true
	}
	after, byTeam := s.failAfter()
	if after == nil || !s.cannotStart() || s.Workflow.Fault != "" {
		return Plan{}, false
	}
	d, due := s.starting(), latest(s.Pod.HeldBy.Since, s.Complaint.Since).Add(*after)
	d.Stopping, d.Due, d.capped, d.ByTeam = true, due, true, byTeam
	switch {
	case s.now.Before(due):
		d.Then, d.Next = Deadline, earliest(d.Next, due)
	case (s.Pod.HeldBy.Stage == argo.Preparing || *after >= complaintAge) && s.complaintStale():
		d.Action, d.Then = ReadEvents, Deadline
	default:
		fail := s.confirmed(Plan{
			Action: Deadline, Reason: Unstartable, Containers: []string{mains[0].Name}, Due: due,
			Code: d.Code, Detail: blame(d), Stopping: true, capped: true, ByTeam: byTeam,
		}, latest(due, s.Seen))
		// A pod that podsweep does not fail yet is as stuck as it was.
		fail.Stuck = d.Stuck && s.hold(fail).Hold != 0
		return fail.orMeanwhile(s.collect()), true
	}
	return d, true
}

// complaintStale matters because only Events say when a failure began: a long pull may have come before it.
func (s situation) complaintStale() bool {
	return s.now.Sub(s.Complaint.Read) >= complaintAge || (s.Complaint.Code == "" && s.Complaint.Read.Before(s.Pod.StatusWritten))
}

// blame puts the container that is held up in the cause, since the deadline is noted on main.
func blame(d Plan) string {
	if len(d.Containers) == 0 {
		return d.Detail
	}
	return "container " + d.Containers[0] + ": " + cmp.Or(d.Detail, string(d.Reason))
}
