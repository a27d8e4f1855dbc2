package policy

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

const stopGrace = 20 * time.Second

var stopEpoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// scene starts as a step at work, with wait and an injected proxy. Whatever happens in it happens at stopEpoch.
type scene struct {
	Facts
	Setup
}

type change func(*scene)

func newScene(changes ...change) *scene {
	s := &scene{
		Facts: Facts{
			Pod: &argo.Pod{
				Kind: argo.StepPod, WorkflowUID: "uid", NodeID: "node", Phase: corev1.PodRunning, Grace: stopGrace,
				Labels: map[string]string{argo.CompletedLabel: "false"},
				Containers: []argo.Container{
					{Name: "wait", Role: argo.Wait, State: argo.Running},
					{Name: "main", Role: argo.Main, State: argo.Running, Wrapped: true},
					{Name: "proxy", State: argo.Running},
				},
			},
			Seen:         stopEpoch.Add(-time.Hour),
			Workflow:     &argo.Workflow{UID: "uid", Phase: wfv1.WorkflowRunning, Nodes: map[string]argo.Node{}},
			WorkflowRead: stopEpoch, NamespaceRead: stopEpoch,
		},
		Setup: Setup{Policy: settings.Policy{Stop: settings.Enforce, GC: settings.Enforce, KubeletStop: true}},
	}
	all(changes...)(s)
	return s
}

func on(name string, edit func(*argo.Container)) change {
	return func(s *scene) {
		for i := range s.Pod.Containers {
			if s.Pod.Containers[i].Name == name {
				edit(&s.Pod.Containers[i])
			}
		}
	}
}

func all(changes ...change) change {
	return func(s *scene) {
		for _, change := range changes {
			change(s)
		}
	}
}

func exit(name string, code int32) change {
	return on(name, func(c *argo.Container) { c.State, c.ExitCode, c.ExitedAt = argo.Exited, code, stopEpoch })
}

func record(name string, r argo.StopRecord) change {
	r.Term = stopEpoch
	return on(name, func(c *argo.Container) { c.Stop = &r })
}

func add(name string, role argo.Role) change {
	return func(s *scene) {
		s.Pod.Containers = append(s.Pod.Containers, argo.Container{Name: name, Role: role, State: argo.Running})
	}
}

func node(n argo.Node) change {
	n.Ended = true
	return func(s *scene) { s.Workflow.Nodes["node"] = n }
}

type want struct {
	action     Action
	reason     Reason
	containers []string
	stuck      bool
}

func act(action Action, reason Reason, containers ...string) want {
	return want{action, reason, containers, false}
}

func wait(reason Reason, containers ...string) want { return act(None, reason, containers...) }

func stuck(reason Reason, containers ...string) want { return want{None, reason, containers, true} }

// stopCase is decided on each side of its boundary, if it has one.
type stopCase struct {
	given    change
	before   want
	boundary time.Duration
	want     want
}

func decideEach(t *testing.T, always change, cases map[string]stopCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := newScene(always, c.given)
			decide := func(after time.Duration) (want, Decision) {
				d := Decide(s.Facts, s.Setup, stopEpoch.Add(after))
				assert.NotEmpty(t, d.Reason.Message())
				return want{d.Action, d.Reason, d.Containers, d.Stuck}, d
			}
			if c.boundary > 0 {
				got, d := decide(c.boundary - time.Nanosecond)
				assert.Equal(t, c.before, got)
				assert.Equal(t, stopEpoch.Add(c.boundary), d.Next)
			}
			got, _ := decide(c.boundary)
			assert.Equal(t, c.want, got)
		})
	}
}

func shutdown(strategy wfv1.ShutdownStrategy) change {
	return func(s *scene) { s.Workflow.Shutdown = strategy }
}

func traits(name string, traits sidecar.Traits) change {
	return on(name, func(c *argo.Container) { c.Traits = traits })
}

func demand(d Demand) change { return func(s *scene) { s.Setup = s.ForDemand(d) } }

func workDone(s *scene) { all(exit("main", 0), exit("wait", 0))(s) }

func kueue(s *scene) { s.Pod.Labels["kueue.x-k8s.io/managed"] = "true" }

func labelled(s *scene) { s.Pod.Labels[argo.CompletedLabel] = "true" }

func TestStop(t *testing.T) {
	var (
		oom         = all(exit("main", 137), on("main", func(c *argo.Container) { c.NoExitFile = true }))
		delivered   = argo.StopRecord{}
		failed      = argo.StopRecord{Undeliverable: "no shell"}
		patched     = argo.StopRecord{KubeletStop: stopEpoch}
		refused     = argo.StopRecord{Undeliverable: "no shell", Refused: stopEpoch}
		daemonDone  = node(argo.Node{Succeeded: true, Saved: true})
		stale       = change(func(s *scene) { s.WorkflowRead = s.Seen })
		offloaded   = change(func(s *scene) { s.Workflow.Offloaded = true })
		handler     = change(func(s *scene) { s.Pod.Labels["workflows.argoproj.io/on-exit"] = "true" })
		deadline    = change(func(s *scene) { s.Workflow.Deadline = stopEpoch })
		pending     = change(func(s *scene) { s.Pod.Phase = corev1.PodPending })
		noKubelet   = change(func(s *scene) { s.KubeletStop = false })
		waitTimeout = change(func(s *scene) { s.WaitTimeout = ptr.To(time.Minute) })
		unscheduled = all(pending, func(s *scene) {
			for i := range s.Pod.Containers {
				s.Pod.Containers[i].State = argo.NotStarted
			}
		})
	)
	retried := func(after time.Duration) argo.StopRecord {
		return argo.StopRecord{Undeliverable: "reset", Retried: stopEpoch.Add(after)}
	}
	var (
		noShell      = argo.StopRecord{Undeliverable: "no shell", Permanent: true}
		letFinish    = traits("proxy", sidecar.Traits{Stop: executor.StopNever})
		byKubelet    = traits("proxy", sidecar.Traits{Stop: executor.StopByKubelet, Known: true, OnTerm: sidecar.ExitsZero})
		mesh         = all(add("mesh", argo.Sidecar), traits("mesh", sidecar.Traits{Network: true}))
		completed    = change(func(s *scene) { s.Workflow.Phase, s.Workflow.Finished = wfv1.WorkflowError, stopEpoch })
		daemon       = change(func(s *scene) { s.Pod.Daemon = true })
		resourceDone = all(exit("main", 0), func(s *scene) { s.Pod.Containers = s.Pod.Containers[1:] })
		retryable    = change(func(s *scene) { s.Pod.Retryable = true })
		argoCollects = change(func(s *scene) { s.GC, s.Workflow.GC.Strategy = settings.Off, wfv1.PodGCOnWorkflowCompletion })
		terminated   = shutdown(wfv1.ShutdownStrategyTerminate)
	)
	ownPolicy := all(on("proxy", func(c *argo.Container) { c.OwnPolicy = true }), func(s *scene) { s.Pod.LastExit = stopEpoch })
	rules := func(ruled ...string) change { return func(s *scene) { s.Ruled, s.RulesRead = ruled, true } }

	// ephemeral_test.go has the step that this leaves out.
	noEphemeral := func(s *scene) { s.Unpatchable = sets.New(NoEphemeral("uid")) }
	decideEach(t, noEphemeral, map[string]stopCase{
		"a step at work is left alone":              {given: all(), want: wait(StepWorking)},
		"a failed sidecar does not stop the step":   {given: exit("proxy", 1), want: wait(StepWorking)},
		"one of two mains succeeding stops nothing": {given: all(add("b", argo.Main), exit("main", 0)), want: wait(StepWorking)},
		"one of two mains failing stops the other":  {given: all(add("b", argo.Main), exit("main", 1)), want: act(Term, MainFailed, "b")},
		"a failure in what may be a sidecar stops nothing": {
			given: all(add("b", argo.PossibleMain), exit("b", 1)), want: wait(StepWorking)},
		"wait gets TERM ten seconds after the mains": {
			exit("main", 0), wait(MainExited, "wait"), 10 * time.Second, act(Term, MainExited, "wait")},
		"injected sidecars get TERM as soon as wait has exited": {
			given: all(workDone, add("b", argo.Sidecar)), want: act(Term, MainExited, "proxy", "b")},
		"argoexec gets time to end a declared sidecar": {
			all(workDone, on("proxy", func(c *argo.Container) { c.Wrapped = true })), wait(MainExited, "proxy"), 5 * time.Second, act(Term, MainExited, "proxy")},
		"a stop that follows from the pod needs no read": {given: all(workDone, stale), want: act(Term, MainExited, "proxy")},
		"keep is no exemption from a stop": {
			given: all(workDone, func(s *scene) { s.Pod.Keep = true }), want: act(Term, MainExited, "proxy")},

		"an ignored TERM gets the full grace": {
			all(workDone, record("proxy", delivered)), wait(InGrace, "proxy"), stopGrace, act(KubeletStop, TermIgnored, "proxy")},
		"with no grace the status still gets time to catch up": {
			all(workDone, record("proxy", delivered), func(s *scene) { s.Pod.Grace = 0 }), wait(InGrace, "proxy"), 2 * time.Second, act(KubeletStop, TermIgnored, "proxy")},
		"so does one that was given up early": {
			given: all(workDone, record("proxy", argo.StopRecord{Undeliverable: "timed out", Early: true})), want: act(KubeletStop, TermUndeliverable, "proxy")},
		"but exec gets its other attempts if admission refuses the patch": {
			given: all(workDone, record("proxy", argo.StopRecord{Undeliverable: "timed out", Early: true, Refused: stopEpoch})), want: act(Term, MainExited, "proxy")},
		"or if the kubelet stop has been turned off since": {
			given: all(workDone, noKubelet, record("proxy", argo.StopRecord{Undeliverable: "timed out", Early: true})), want: act(Term, MainExited, "proxy")},
		"an undeliverable TERM goes to the kubelet at once": {
			given: all(workDone, record("proxy", failed)), want: act(KubeletStop, TermUndeliverable, "proxy")},
		"one container's grace does not hold up another": {
			given: all(workDone, add("b", argo.Sidecar), record("proxy", delivered), record("b", failed)), want: act(KubeletStop, TermUndeliverable, "b")},
		"the kubelet gets a grace for each patched container and 30 s": {
			all(workDone, add("b", argo.Sidecar), record("proxy", patched), record("b", patched)),
			wait(KubeletStopping, "proxy", "b"), 2*stopGrace + 30*time.Second, stuck(KubeletStopIgnored, "proxy", "b")},
		"a container that may restart is never patched": {
			given: all(workDone, record("proxy", failed), on("proxy", func(c *argo.Container) { c.MayRestart = true })), want: stuck(ContainerRestarts, "proxy")},
		"the kubelet stop can be turned off": {given: all(workDone, record("proxy", failed), noKubelet), want: stuck(KubeletStopDisabled, "proxy")},
		"a refused patch is tried again after a minute": {
			all(workDone, record("proxy", argo.StopRecord{Undeliverable: "reset", Retried: stopEpoch.Add(45 * time.Second), Refused: stopEpoch})),
			stuck(KubeletStopRefused, "proxy"), time.Minute, want{KubeletStop, KubeletStopRefused, []string{"proxy"}, true}},
		"and meanwhile a TERM that did not get through": {
			all(workDone, record("proxy", refused)), stuck(KubeletStopRefused, "proxy"), 15 * time.Second, want{Term, KubeletStopRefused, []string{"proxy"}, true}},
		"as it is with no kubelet stop": {
			all(workDone, noKubelet, record("proxy", failed)), stuck(KubeletStopDisabled, "proxy"), 15 * time.Second, want{Term, KubeletStopDisabled, []string{"proxy"}, true}},
		"and for a container that would restart": {
			all(workDone, on("proxy", func(c *argo.Container) { c.MayRestart = true }), record("proxy", failed)),
			stuck(ContainerRestarts, "proxy"), 15 * time.Second, want{Term, ContainerRestarts, []string{"proxy"}, true}},
		"a recorded pod is labelled before its deadline is set": {
			given: all(workDone, node(argo.Node{Saved: true}), record("proxy", refused)), want: act(Label, KubeletStopRefused, "proxy")},
		"a labelled pod gets the deadline": {
			given: all(daemonDone, labelled, exit("wait", 0), record("main", refused)), want: act(Deadline, KubeletStopRefused, "main")},
		"but the uploader gets its TERM first": {given: all(daemonDone, labelled, record("main", refused)), want: act(Term, NodeEnded, "wait")},
		"and its time":                         {given: all(daemonDone, labelled, record("main", refused), record("wait", delivered)), want: wait(SavingOutputs, "wait")},
		"no deadline cuts a container that is left to finish": {
			given: all(daemonDone, labelled, exit("wait", 0), letFinish, noKubelet, record("main", failed)), want: stuck(KubeletStopDisabled, "main")},

		"a known sidecar with no shell is not waited for": {
			given: all(workDone, record("proxy", noShell), traits("proxy", sidecar.Traits{Known: true})), want: act(KubeletStop, TermUndeliverable, "proxy")},
		"a recipe may begin with the kubelet": {given: all(workDone, byKubelet), want: act(KubeletStop, RecipeSaysKubelet, "proxy")},
		"exec stands in where that is off":    {given: all(workDone, byKubelet, noKubelet), want: act(Term, MainExited, "proxy")},
		"or refused": {
			given: all(workDone, byKubelet, on("proxy", func(c *argo.Container) { c.Stop = &argo.StopRecord{Refused: stopEpoch} })), want: act(Term, MainExited, "proxy")},
		"a container that is left to finish is only ever reported": {
			all(workDone, letFinish), wait(LeftToFinish, "proxy"), 30 * time.Minute, stuck(NotFinishing, "proxy")},
		"it is left after argo stop":              {given: all(workDone, letFinish, node(argo.Node{}), shutdown(wfv1.ShutdownStrategyStop)), want: wait(LeftToFinish, "proxy")},
		"but not after argo terminate":            {given: all(workDone, letFinish, terminated), want: act(Term, MainExited, "proxy")},
		"which needs a live read":                 {given: all(workDone, letFinish, terminated, stale), want: act(ReadWorkflow, MainExited, "proxy")},
		"a person may name it":                    {given: all(workDone, letFinish, demand(Demand{Containers: []string{"proxy"}})), want: act(Term, MainExited, "proxy")},
		"the network outlives the other sidecars": {given: all(workDone, mesh, record("proxy", delivered)), want: wait(InGrace, "proxy")},
		"and goes once they have":                 {given: all(workDone, mesh, exit("proxy", 0)), want: act(Term, MainExited, "mesh")},
		"it does not wait for good":               {all(workDone, mesh, letFinish), wait(LeftToFinish, "proxy"), 30 * time.Minute, act(Term, MainExited, "mesh")},

		"a step with no uploader is not failed by a KILL": {
			all(resourceDone, record("proxy", delivered)), wait(InGrace, "proxy"), stopGrace, stuck(StopWouldFailStep, "proxy")},
		"nor by a TERM that is known to end in 143": {
			given: all(resourceDone, traits("proxy", sidecar.Traits{Known: true, OnTerm: sidecar.ExitsNonZero}), record("proxy", noShell)), want: stuck(StopWouldFailStep, "proxy")},
		"an open outcome is risked": {given: all(resourceDone, record("proxy", failed)), want: act(KubeletStop, TermUndeliverable, "proxy")},
		"unless the step would run again, and then exec is tried on": {
			all(resourceDone, retryable, record("proxy", failed)), stuck(StopWouldFailStep, "proxy"), 15 * time.Second, want{Term, StopWouldFailStep, []string{"proxy"}, true}},
		"a sidecar that is known to exit 0 is no risk": {given: all(resourceDone, retryable, byKubelet), want: act(KubeletStop, RecipeSaysKubelet, "proxy")},
		"nor is a step that has failed": {
			given: all(resourceDone, retryable, exit("main", 1), record("proxy", failed)), want: act(KubeletStop, TermUndeliverable, "proxy")},

		"a daemon that Argo is to delete is not labelled": {given: all(daemonDone, argoCollects), want: act(Term, NodeEnded, "main")},
		"nor killed, which would fail its node": {
			all(daemonDone, argoCollects, record("main", delivered)), wait(InGrace, "main"), stopGrace, wait(AwaitingWorkflowEnd, "main")},
		"its TERM outlasts an outage": {
			all(daemonDone, argoCollects, record("main", failed)), wait(AwaitingWorkflowEnd, "main"), 15 * time.Second, act(Term, AwaitingWorkflowEnd, "main")},
		"and it is not stuck for want of the kubelet stop": {
			all(daemonDone, argoCollects, noKubelet, record("main", failed)), wait(AwaitingWorkflowEnd, "main"), 15 * time.Second, act(Term, AwaitingWorkflowEnd, "main")},
		"nor is one whose delay only Argo knows": {
			given: all(daemonDone, argoCollects, func(s *scene) { s.GC, s.Workflow.GC.DelayOnPods = settings.Enforce, true }), want: act(Term, NodeEnded, "main")},
		"a container that is left to finish does not hide another's grace": {
			given: all(workDone, letFinish, add("b", argo.Sidecar), record("b", delivered)), want: wait(InGrace, "b")},
		"until the workflow has ended": {
			given: all(daemonDone, argoCollects, completed, exit("wait", 0), record("main", refused)), want: act(Deadline, KubeletStopRefused, "main")},

		"an exit handler runs on after its node has ended": {
			given: all(handler, node(argo.Node{Saved: true}), shutdown(wfv1.ShutdownStrategyStop)), want: wait(RunsToItsEnd)},
		"and is not collected before it has begun": {
			given: all(handler, unscheduled, completed, func(s *scene) { s.Workflow.GC.Strategy = wfv1.PodGCOnPodCompletion }), want: wait(RunsToItsEnd)},
		"unless the workflow is terminated":               {given: all(handler, completed, terminated), want: act(Term, WorkflowCompleted, "main")},
		"or it is a daemon":                               {given: all(handler, daemonDone, labelled), want: act(Term, NodeEnded, "main")},
		"a step runs on when only its workflow has ended": {given: completed, want: wait(RunsToItsEnd)},
		"unless that ran out of time":                     {given: all(completed, deadline), want: act(Term, WorkflowCompleted, "main")},

		"a container that outlives the deadline is reported": {
			all(workDone, record("proxy", argo.StopRecord{Deadline: stopEpoch})), wait(DeadlineSet, "proxy"), stopGrace + 30*time.Second, stuck(KubeletUnresponsive, "proxy")},

		"a wait that may be uploading is only ever reported": {
			all(exit("main", 0), record("wait", retried(29*time.Minute))), wait(SavingOutputs, "wait"), 30 * time.Minute, stuck(WaitStillRunning, "wait")},
		"and sooner if its workflow is terminated": {
			all(exit("main", 0), terminated, record("wait", delivered)), wait(SavingOutputs, "wait"), 2 * time.Minute, stuck(WaitStillRunning, "wait")},
		"a wait that got TERM after an OOM kill may be uploading": {
			all(oom, record("wait", delivered)), wait(SavingOutputs, "wait"), 30 * time.Minute, stuck(WaitStillRunning, "wait")},
		"an unreachable wait that waits in vain gets five minutes": {
			all(oom, record("wait", retried(4*time.Minute))), wait(WaitUnreachable, "wait"), 5 * time.Minute, act(KubeletStop, WaitUnreachable, "wait")},
		"its TERM is tried again meanwhile": {
			all(oom, record("wait", failed)), wait(WaitUnreachable, "wait"), 15 * time.Second, act(Term, WaitUnreachable, "wait")},
		"at gaps that double": {
			all(exit("main", 0), record("wait", retried(time.Minute))), wait(SavingOutputs, "wait"), 2 * time.Minute, act(Term, SavingOutputs, "wait")},
		"the operator may limit wait": {
			all(exit("main", 0), record("wait", delivered), waitTimeout), wait(SavingOutputs, "wait"), time.Minute, act(KubeletStop, WaitTimedOut, "wait")},

		"a daemon that has succeeded is labelled first":   {given: daemonDone, want: act(Label, NodeEnded)},
		"and is then stopped":                             {given: all(daemonDone, labelled), want: act(Term, NodeEnded, "main")},
		"a daemon with outputs to come has wait report":   {given: node(argo.Node{Succeeded: true}), want: act(Term, NodeEnded, "wait")},
		"an ended node needs a live read":                 {given: all(daemonDone, labelled, stale), want: act(ReadWorkflow, NodeEnded, "main")},
		"a stopped step is not hidden from Argo's own GC": {given: all(node(argo.Node{Saved: true}), terminated), want: act(Term, NodeEnded, "main")},
		"one that began although it had timed out runs on": {
			all(node(argo.Node{Saved: true}), func(s *scene) { s.Workflow.Deadline = stopEpoch.Add(time.Hour) }), wait(RunsToItsEnd), time.Hour, act(Term, NodeEnded, "main")},

		"under Kueue exec stands in for the kubelet": {given: all(workDone, byKubelet, kueue), want: act(Term, MainExited, "proxy")},
		"and no patch follows it": {
			all(workDone, kueue, record("proxy", delivered)), wait(InGrace, "proxy"), stopGrace, stuck(StopWouldLosePod, "proxy")},
		"a recorded pod gets the deadline there": {
			given: all(workDone, kueue, daemonDone, labelled, record("proxy", failed)), want: act(Deadline, StopWouldLosePod, "proxy")},
		"a restart policy of its own may come with rules": {given: all(workDone, ownPolicy), want: act(ReadRules, MainExited)},
		"without them it is stopped as usual":             {given: all(workDone, ownPolicy, rules()), want: act(Term, MainExited, "proxy")},
		"with them it is reported":                        {all(workDone, ownPolicy, rules("proxy")), wait(RestartRules, "proxy"), stopGrace, stuck(RestartRules, "proxy")},
		"a main with them has its grace from the end of its node": {
			all(terminated, node(argo.Node{Saved: true}), on("main", func(c *argo.Container) { c.OwnPolicy = true }), rules("main"), func(s *scene) { s.Workflow.StatusWritten = stopEpoch }),
			wait(RestartRules, "main"), stopGrace, act(Term, NodeEnded, "wait")},
		"one that waits to restart is reported": {
			all(workDone, ownPolicy, rules("proxy"), on("proxy", func(c *argo.Container) { c.State, c.Restarted = argo.NotStarted, true })),
			wait(ContainerRestarts, "proxy"), stopGrace, stuck(ContainerRestarts, "proxy")},
		"a completed workflow stops its daemons": {given: all(completed, daemon), want: act(Term, WorkflowCompleted, "main")},

		"a shutdown counts only once the node has ended": {given: shutdown(wfv1.ShutdownStrategyTerminate), want: wait(StepWorking)},
		"with offloaded nodes a shutdown is enough":      {given: all(offloaded, shutdown(wfv1.ShutdownStrategyStop)), want: act(Term, WorkflowShutDown, "main")},
		"but stop spares an exit handler":                {given: all(offloaded, handler, shutdown(wfv1.ShutdownStrategyStop)), want: wait(NodesOffloaded)},
		"and terminate does not":                         {given: all(offloaded, handler, shutdown(wfv1.ShutdownStrategyTerminate)), want: act(Term, WorkflowShutDown, "main")},
		"with offloaded nodes the deadline counts": {
			all(offloaded, func(s *scene) { s.Workflow.Deadline = stopEpoch.Add(time.Hour) }), wait(NodesOffloaded), time.Hour, act(Term, WorkflowDeadline, "main")},
		"but not for an exit handler": {given: all(offloaded, handler, deadline), want: wait(NodesOffloaded)},

		"an unscheduled pod goes once its node has ended": {given: all(unscheduled, node(argo.Node{Saved: true})), want: act(Delete, NodeEnded)},
		"and not for a shutdown alone":                    {given: all(unscheduled, offloaded, shutdown(wfv1.ShutdownStrategyTerminate)), want: wait(NodesOffloaded)},
		"a Pending pod's wait is stopped before the delete": {
			all(pending, exit("main", 0), node(argo.Node{Saved: true})), wait(NodeEnded, "wait"), 10 * time.Second, act(Term, NodeEnded, "wait")},
		"a sidecar that cannot start is reported": {
			given: all(pending, workDone, on("proxy", func(c *argo.Container) { c.State, c.Blocked = argo.NotStarted, "ErrImagePull" })),
			want:  stuck(SidecarCannotStart, "proxy")},

		"an artifact-GC pod works on in a completed workflow": {
			given: func(s *scene) {
				s.Pod.Kind, s.Pod.WorkflowUID, s.Workflow.Phase = argo.ArtifactGCPod, "", wfv1.WorkflowSucceeded
			}, want: wait(LeftToArgo)},
		"its sidecars are stopped after main": {
			given: all(workDone, func(s *scene) { s.Pod.Kind, s.Pod.WorkflowUID = argo.ArtifactGCPod, "" }), want: act(Term, MainExited, "proxy")},
		"an agent is never signalled":      {given: all(workDone, func(s *scene) { s.Pod.Kind = argo.AgentPod }), want: wait(AwaitingWorkflowEnd)},
		"nor is a pod of a namesake":       {given: all(workDone, func(s *scene) { s.Workflow.UID = "other" }), want: wait(NoWorkflow)},
		"nor a pod of another instance":    {given: all(workDone, func(s *scene) { s.Workflow.Instance = "other" }), want: wait(OtherInstance)},
		"nor a pod that Argo did not make": {given: all(workDone, func(s *scene) { s.Pod.Kind = argo.Foreign }), want: wait(NotArgoPod)},

		"a person may stop a working step": {given: demand(Demand{StopWorking: true}), want: act(Term, Requested, "main")},
		"but not an artifact-GC pod":       {given: all(demand(Demand{StopWorking: true}), func(s *scene) { s.Pod.Kind, s.Pod.WorkflowUID = argo.ArtifactGCPod, "" }), want: wait(LeftToArgo)},
		"a person may stop one container":  {given: demand(Demand{StopWorking: true, Containers: []string{"proxy"}}), want: act(Term, Requested, "proxy")},
		"but never by failing the whole pod": {
			given: all(daemonDone, labelled, record("proxy", failed), noKubelet, demand(Demand{Containers: []string{"proxy"}})), want: stuck(KubeletStopDisabled, "proxy")},
	})
}

func TestAnObservedStopDoesNotHoldUpGC(t *testing.T) {
	s := newScene(exit("main", 0), exit("wait", 0), func(s *scene) { s.Stop = settings.Observe })
	d := Decide(s.Facts, s.Setup, stopEpoch)
	assert.Equal(t, Term, d.Action)
	assert.True(t, d.Observed())

	node(argo.Node{Saved: true})(s)
	d = Decide(s.Facts, s.Setup, stopEpoch)
	assert.Equal(t, Label, d.Action)
	assert.False(t, d.Observed())
}

func TestARetryOfTermHoldsUpNoOtherContainer(t *testing.T) {
	refused := record("proxy", argo.StopRecord{Undeliverable: "reset", Refused: stopEpoch, Ephemeral: stopEpoch, EphemeralFault: "forbidden"})
	for want, other := range map[Action]change{
		KubeletStop: record("other", argo.StopRecord{Undeliverable: "reset"}),
		Term:        on("other", func(c *argo.Container) { c.Traits.Network = true }),
	} {
		s := newScene(exit("main", 0), exit("wait", 0), refused, add("other", argo.Sidecar), other)
		d := Decide(s.Facts, s.Setup, stopEpoch.Add(20*time.Second))
		assert.Equal(t, want, d.Action)
		assert.Equal(t, []string{"other"}, d.Containers)
	}
}
