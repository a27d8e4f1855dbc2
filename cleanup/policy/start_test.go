package policy

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// heldUp makes a step whose containers have not started.
func heldUp(stage argo.Stage, code string) change {
	return func(s *scene) {
		s.Pod.Phase, s.Pod.HeldBy = corev1.PodPending, &argo.Holdup{Stage: stage, Code: code, Cause: "its words", Since: stopEpoch}
		for i := range s.Pod.Containers {
			s.Pod.Containers[i].State = argo.NotStarted
		}
	}
}

func TestAPodThatHasNotStarted(t *testing.T) {
	const instant = time.Nanosecond
	var (
		noImage   = heldUp(argo.Creating, "ErrImagePull")
		preparing = heldUp(argo.Preparing, "")
		fails     = change(func(s *scene) { s.FailUnstartableAfter = ptr.To(time.Minute) })
		agent     = change(func(s *scene) { s.Pod.Kind = argo.AgentPod })
		failed    = on("main", func(c *argo.Container) { c.Stop = &argo.StopRecord{Deadline: stopEpoch} })
	)
	events := func(readAfter time.Duration, lasting bool) change {
		return func(s *scene) { s.Complaint = argo.Complaint{Read: stopEpoch.Add(readAfter), Lasting: lasting} }
	}
	asks := func(period team.Period) change {
		return func(s *scene) { s.TeamSettings, s.Workflow.Team = true, &team.Settings{FailUnstartable: period} }
	}
	type outcome struct {
		Action Action
		Reason Reason
		Stuck  bool
	}
	for name, c := range map[string]struct {
		given change
		after time.Duration
		want  outcome
	}{
		"a queue is never a hang":                {heldUp(argo.Queued, ""), 24 * time.Hour, outcome{None, Queued, false}},
		"a cluster node may yet be added":        {heldUp(argo.Unplaced, ""), LongStart - instant, outcome{None, NotScheduled, false}},
		"but not so late":                        {heldUp(argo.Unplaced, ""), LongStart, outcome{None, Unschedulable, true}},
		"a claim may come just after its pod":    {heldUp(argo.Unplaced, argo.MissingClaim), startPatience - instant, outcome{None, NotScheduled, false}},
		"no new node brings a claim":             {heldUp(argo.Unplaced, argo.MissingClaim), startPatience, outcome{None, Unschedulable, true}},
		"a registry may hiccup":                  {noImage, startPatience - instant, outcome{None, StartFailing, false}},
		"but not for long":                       {noImage, startPatience, outcome{None, CannotStart, true}},
		"an invalid image never recovers":        {heldUp(argo.Creating, "InvalidImageName"), 0, outcome{None, CannotStart, true}},
		"an agent is told of too":                {all(noImage, agent), startPatience, outcome{None, CannotStart, true}},
		"and so it is with both halves off":      {all(noImage, func(s *scene) { s.Stop, s.GC = settings.Off, settings.Off }), startPatience, outcome{None, CannotStart, true}},
		"a usual start reads no Events":          {preparing, startPatience - instant, outcome{None, Starting, false}},
		"a slow one does":                        {preparing, startPatience, outcome{ReadEvents, Starting, false}},
		"silence may be a large image":           {all(preparing, events(startPatience, false)), startPatience, outcome{None, Starting, false}},
		"up to a point":                          {all(preparing, events(LongStart, false)), LongStart, outcome{None, CannotStart, true}},
		"a volume may yet come":                  {all(preparing, events(complaintAge, true)), startPatience - instant, outcome{None, StartFailing, false}},
		"a lasting complaint is a hang":          {all(preparing, events(startPatience, true)), startPatience, outcome{None, CannotStart, true}},
		"which stands while they are read again": {all(preparing, events(0, true)), stuckComplaintAge, outcome{ReadEvents, CannotStart, true}},

		"so it is after the init containers":   {all(heldUp(argo.Pulling, ""), fails), longPull - instant, outcome{None, Starting, false}},
		"where it is reported, and not failed": {all(heldUp(argo.Pulling, ""), fails), longPull, outcome{None, CannotStart, true}},

		"a short period lists no Events early": {all(preparing, asks(after(0))), complaintAge - instant, outcome{None, Starting, false}},
		"Events say when the failure began":    {all(noImage, fails), time.Hour, outcome{ReadEvents, CannotStart, true}},
		"as a long pull may have come first":   {all(noImage, fails, events(time.Hour, true), func(s *scene) { s.Complaint.Since = stopEpoch.Add(time.Hour) }), time.Hour, outcome{None, CannotStart, true}},
		"a main that has run is left":          {all(noImage, fails, on("main", func(c *argo.Container) { c.Restarted = true })), time.Hour, outcome{None, CannotStart, true}},
		"it is not failed before its time":     {all(noImage, fails), time.Minute - instant, outcome{None, StartFailing, false}},
		"nor on the word of the cache":         {all(noImage, fails, events(time.Minute, true), func(s *scene) { s.WorkflowRead = stopEpoch }), time.Minute, outcome{ReadWorkflow, Unstartable, false}},
		"and then it is":                       {all(noImage, fails, events(time.Minute, false)), time.Minute, outcome{Deadline, Unstartable, false}},
		"a team can ask for that":              {all(noImage, asks(after(0))), 0, outcome{Deadline, Unstartable, false}},
		"or refuse it":                         {all(noImage, fails, asks(retainedForEver)), time.Hour, outcome{None, CannotStart, true}},
		"unless teams have no say":             {all(noImage, asks(after(0)), func(s *scene) { s.TeamSettings = false }), 0, outcome{None, StartFailing, false}},
		"a volume needs fresh Events":          {all(preparing, fails, events(0, true)), time.Minute, outcome{ReadEvents, StartFailing, false}},
		"and is failed by them":                {all(preparing, fails, events(time.Minute, true)), time.Minute, outcome{Deadline, Unstartable, false}},
		"silence fails nothing":                {all(preparing, fails, events(time.Hour, false)), time.Hour, outcome{None, CannotStart, true}},
		"nor does the scheduler":               {all(heldUp(argo.Unplaced, ""), fails), time.Hour, outcome{None, Unschedulable, true}},
		"an agent is not failed":               {all(noImage, fails, agent), time.Hour, outcome{None, CannotStart, true}},
		"nor a set with a member at work":      {all(noImage, fails, add("member", argo.Main)), time.Hour, outcome{None, CannotStart, true}},
		"the cap holds it back":                {all(noImage, fails, events(time.Minute, false), func(s *scene) { s.Pause.Cap = true }), time.Minute, outcome{None, StartFailing, false}},
		"a pause does not hide the hang":       {all(noImage, fails, events(time.Hour, false), func(s *scene) { s.Pause.Stop = true }), time.Hour, outcome{None, CannotStart, true}},
		"the deadline is set once":             {all(noImage, fails, failed), time.Minute, outcome{None, DeadlineSet, false}},
		"and a kubelet that ignores it shows":  {all(noImage, fails, failed), stopGrace + volumeWait, outcome{None, KubeletUnresponsive, true}},
	} {
		now := stopEpoch.Add(c.after)
		s := newScene(func(s *scene) { s.WorkflowRead, s.NamespaceRead = now.Add(instant), now }, c.given)
		d := Decide(s.Facts, s.Setup, now)
		assert.Equal(t, c.want, outcome{d.Action, d.Reason, d.Stuck}, name)
		assert.True(t, Weigh(s.Facts, d.Plan, now).HoldsUp, name)
	}
}

// The other properties hold where no step is to be failed, so this adds the option to their worlds.
func TestOnlyAStepWhoseWorkHasNotBegunIsFailed(t *testing.T) {
	failed := 0
	for seed, c := range worlds() {
		w := c.world
		pod := *w.Pod
		pod.HeldBy = &argo.Holdup{Stage: []argo.Stage{argo.Creating, argo.Creating, argo.Preparing, argo.Pulling, argo.Unplaced}[seed%5], Since: stopEpoch.Add(-time.Duration(seed%7) * time.Minute)}
		w.Pod, w.Complaint = &pod, argo.Complaint{Read: stopEpoch, Lasting: seed%2 == 0}
		without := Decide(w.Facts, w.Setup, w.Now)
		require.NotEqual(t, Unstartable, without.Reason, "seed %d", seed)

		w.FailUnstartableAfter = ptr.To(time.Minute)
		w = w.underItsDemand()
		d := Decide(w.Facts, w.Setup, w.Now)
		require.True(t, d.Next.IsZero() || d.Next.After(w.Now), "seed %d", seed)
		if d.Action == without.Action || d.Action == None || d.Action.IsRead() {
			continue
		}
		failed++
		require.Equal(t, []bool{true, true, true, true, true, true, true}, []bool{
			d.Action == Deadline && d.Reason == Unstartable && d.Capped() && d.Observed() == (w.Stop == settings.Observe),
			pod.Kind == argo.StepPod && !pod.Terminal() && !pod.Terminating(),
			!w.has(func(c argo.Container) bool { return c.Role == argo.Main && c.State != argo.NotStarted }),
			pod.HeldBy.Stage == argo.Creating || w.Complaint.Lasting && pod.HeldBy.Stage == argo.Preparing,
			w.Now.Sub(pod.HeldBy.Since) >= time.Minute,
			w.own() != nil && w.own().Fault == "" && w.confirmed(),
			!w.demanded && w.Stop != settings.Off,
		}, "seed %d: %+v\nfor %+v\nin %+v", seed, d, pod, w.Workflow)
	}
	assert.Greater(t, failed, 30)
}

func TestAFailedArtifactGCIsAHangWhileItsFinalizerStays(t *testing.T) {
	s := newScene(func(s *scene) {
		s.Pod.Kind, s.Pod.Phase, s.Pod.Failure = argo.ArtifactGCPod, corev1.PodFailed, &argo.Failure{Cause: "access denied"}
		s.Workflow.Phase, s.Workflow.AwaitsArtifactGC, s.Workflow.ArtifactGCError = wfv1.WorkflowSucceeded, true, "it failed"
	})
	d := Decide(s.Facts, s.Setup, stopEpoch)
	assert.True(t, d.Hang())
	assert.Equal(t, "access denied", d.Detail)
	s.Workflow.AwaitsArtifactGC = false
	assert.Equal(t, Plan{Reason: LeftToArgo}, Decide(s.Facts, s.Setup, stopEpoch).Plan)
}

func TestANodeIDFromAnAnnotationIsNeverPutInACommand(t *testing.T) {
	for id, offered := range map[string]bool{"step-123": true, "a; rm -r ~": false, "--all": false} {
		s := newScene(exit("main", 0), exit("wait", 137), exit("proxy", 0), func(s *scene) { s.Pod.Phase, s.Pod.NodeID = corev1.PodFailed, id })
		d := Decide(s.Facts, s.Setup, stopEpoch)
		assert.Equal(t, ResultOverdue, d.Reason)
		assert.Equal(t, offered, d.Remedy != "", id)
	}
}
