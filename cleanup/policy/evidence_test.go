package policy

import (
	"slices"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/settings"
)

func TestAPodThatSaysPendingGoesOnlyOnTheKubeletsWord(t *testing.T) {
	now := stopEpoch.Add(time.Minute)
	var (
		scheduled   = change(func(s *scene) { s.Pod.Host = "host" })
		labelled    = change(func(s *scene) { s.Pod.Labels[argo.CompletedLabel] = "true" })
		timedOut    = all(scheduled, node(argo.Node{Saved: true}), labelled, func(s *scene) { s.Workflow.StatusWritten = stopEpoch })
		terminated  = all(timedOut, func(s *scene) { s.Workflow.Shutdown = wfv1.ShutdownStrategyTerminate })
		initialized = change(func(s *scene) { s.Pod.Initialized = true })
		noVolume    = heldUp(argo.Preparing, "")
		starting    = all(heldUp(argo.Pulling, ""), initialized)
		noSecret    = all(heldUp(argo.Creating, "CreateContainerConfigError"), initialized, scheduled, on("wait", func(c *argo.Container) { c.State = argo.Running }))
		toFail      = change(func(s *scene) { s.FailUnstartableAfter = ptr.To(30 * time.Second) })
	)
	probed := func(ago time.Duration, idle bool) change {
		return func(s *scene) { s.Kubelet.Probed, s.Kubelet.Idle = now.Add(-ago), idle }
	}
	failed := func(container string, ago time.Duration) change {
		return func(s *scene) { s.Kubelet.Failures = argo.StartFailures{container: now.Add(-ago)} }
	}
	for name, c := range map[string]struct {
		given  change
		action Action
		reason Reason
	}{
		"the kubelet is asked":                    {all(noVolume, terminated), Probe, StatusInDoubt},
		"and its answer lets the pod go":          {all(noVolume, terminated, probed(kubeletWordLasts-1, true)), Delete, NodeEnded},
		"for a moment only":                       {all(noVolume, terminated, probed(kubeletWordLasts, true)), Probe, StatusInDoubt},
		"an upload that it finds is waited for":   {all(starting, terminated, probed(0, false)), WatchEvents, StatusInDoubt},
		"with no answer, an Event serves":         {all(noVolume, terminated, probed(0, false), failed("", 0)), Delete, NodeEnded},
		"an old one does not":                     {all(noVolume, terminated, probed(0, false), failed("", kubeletWordLasts)), WatchEvents, StatusInDoubt},
		"nor one about a volume, once mounted":    {all(starting, terminated, probed(0, false), failed("", 0)), WatchEvents, StatusInDoubt},
		"a step that may have finished stays":     {all(starting, timedOut, probed(0, true)), WatchEvents, StatusInDoubt},
		"unless Argo would delete it too":         {all(starting, terminated, probed(0, true)), Delete, NodeEnded},
		"Argo's label does not wait":              {all(noVolume, terminated, func(s *scene) { s.Pod.Labels = nil }), Label, NodeEnded},
		"podGC waits as a stop does":              {all(starting, timedOut, func(s *scene) { s.Stop, s.Workflow.GC.Strategy = settings.Off, wfv1.PodGCOnPodCompletion }), WatchEvents, StatusInDoubt},
		"no exec is made where stops are off":     {all(noVolume, terminated, func(s *scene) { s.Stop, s.Workflow.GC.Strategy = settings.Off, wfv1.PodGCOnPodCompletion }), WatchEvents, StatusInDoubt},
		"the uploader is not stopped before main": {all(noSecret, timedOut), Probe, StatusInDoubt},
		"but is if main does not run":             {all(noSecret, timedOut, probed(0, true)), Term, NodeEnded},
		"a pod whose end is all but shown stays":  {all(terminated, workDone, exit("proxy", 0), func(s *scene) { s.Pod.Phase = corev1.PodPending }), None, Kept},
		"keep stops the delete":                   {all(noVolume, terminated, probed(0, true), func(s *scene) { s.Pod.Keep = true }), None, KeepRequested},
		"so does a pause of GC":                   {all(noVolume, terminated, probed(0, true), func(s *scene) { s.Pause.GC = true }), None, NodeEnded},

		"a step is not failed on its status":     {all(noSecret, toFail), WatchEvents, StartFailing},
		"nor because nothing runs":               {all(noSecret, toFail, probed(0, true)), WatchEvents, StartFailing},
		"nor for the failure of another":         {all(noSecret, toFail, failed("proxy", 0)), WatchEvents, StartFailing},
		"nor while a member may have started":    {all(noSecret, toFail, add("b", argo.Main), on("b", func(c *argo.Container) { c.State = argo.NotStarted }), failed("main", 0)), WatchEvents, StartFailing},
		"but when the kubelet fails main afresh": {all(noSecret, toFail, failed("main", 0)), Deadline, Unstartable},
		"and not before its time had come":       {all(noSecret, failed("main", time.Second), func(s *scene) { s.FailUnstartableAfter = ptr.To(time.Minute) }), WatchEvents, StartFailing},
	} {
		s := newScene(func(s *scene) { s.WorkflowRead, s.NamespaceRead, s.Complaint.Read = now.Add(1), now, now }, c.given)
		d := Decide(s.Facts, s.Setup, now)
		assert.Equal(t, c.action, d.Action, name)
		assert.Equal(t, c.reason, d.Reason, name)
	}
}

func TestNoWriteRestsOnAStatusThatIsStale(t *testing.T) {
	// Work that began in the last moment cannot be known of.
	begunUnseen := func(w world) bool {
		return !w.Begun.IsZero() && w.Now.Sub(w.Begun) >= kubeletWordLasts && w.own() != nil && w.Pod.WorkflowUID != ""
	}
	enforced := func(w world) bool { return w.Stop != settings.Observe && w.GC != settings.Observe }
	never(t, func(w world) bool {
		return enforced(w) && begunUnseen(w) && (w.Finished.IsZero() || (w.own().Shutdown == "" && w.own().Deadline.IsZero()))
	}, Delete, Deadline)
	for seed, c := range worlds() {
		if begunUnseen(c.world) && c.Finished.IsZero() && isSignal(c.Plan) && !c.Observed() && !c.demanded {
			assert.False(t, slices.ContainsFunc(c.targets(c.Decision), func(c argo.Container) bool { return c.Role == argo.Wait || c.Role == argo.Sidecar }), "seed %d", seed)
		}
	}
	holdsWhere(t, func(w world) bool { return len(w.Pod.Unreported()) > 0 && enforced(w) }, func(t *testing.T, w world, _ Decision) {
		assert.True(t, w.Kubelet.Idle || len(w.Kubelet.Failures) > 0)
	}, Delete)
}

func TestNoDeleteThatArgoWouldNotMakeRestsOnAnUnreadNamespace(t *testing.T) {
	argoWould := func(w world, d Decision) bool {
		if d.Stopping {
			return w.own().Shutdown != "" || !w.own().Deadline.IsZero()
		}
		return d.Reason == AgentIdle || ((d.Reason == PodGC || d.Reason == StepRestarting) && !w.Pod.LabelledCompleted())
	}
	holds(t, func(t *testing.T, w world, d Decision) {
		read := !w.NamespaceDenied && (d.Observed() || (!w.NamespaceRead.Before(d.Due) && w.Now.Sub(w.NamespaceRead) < namespaceReadLasts))
		assert.True(t, read || argoWould(w, d))
	}, Delete, ForceDelete)
	holdsWhere(t, func(w world) bool { return w.NamespaceDenied }, func(t *testing.T, w world, d Decision) { assert.True(t, argoWould(w, d)) }, Delete)
}

func TestAnUnreadNamespaceHoldsUpOnlyWhatArgoWouldNotDo(t *testing.T) {
	denied := func(s *situation) { s.NamespaceDenied = true }
	readAt := func(at time.Time) gcChange { return func(s *situation) { s.NamespaceRead = at } }
	due := func(changes ...gcChange) []gcChange {
		return append(gcGiven(gcWorkflowFailed, gcLabelled, retainFailedNoTime), changes...)
	}
	deleted := retained(gcFinished, "0s, set by the operator")
	reading, waiting := deleted, delayed(deleted)
	waiting.Next = gcNow.Add(namespaceRetry)
	reading.Action, reading.Then = ReadNamespace, Delete
	gcRun(t, []gcCase{
		{"a read serves for a while", due(readAt(gcNow.Add(1 - namespaceReadLasts))), deleted},
		{"and no longer", due(readAt(gcNow.Add(-namespaceReadLasts))), reading},
		{"one from before the pod fell due does not", due(gcAt(gcFinished), readAt(gcFinished.Add(-1))), reading},
		{"a forbidden one means wait", due(denied), waiting},
		{"and ask again", due(denied, readAt(gcNow.Add(-namespaceRetry))), reading},
		{"the pod is labelled meanwhile", gcGiven(gcWorkflowFailed, retainFailedNoTime, denied), gcWantLabel},
		{"podGC goes on", gcGiven(gcOnPodCompletion, denied), gcWantAfterPod},
		{"even where the pod's own period is shorter", gcGiven(withTeams, onPod(team.Settings{RetainSucceeded: after(0)}), gcOnPodCompletion, denied), gcWantAfterPod},
	})
}

func TestNoStopCostsThePodOrSetsOffARule(t *testing.T) {
	never(t, func(w world) bool { return w.Pod.Labels["kueue.x-k8s.io/managed"] == "true" }, KubeletStop)
	never(t, func(w world) bool { return w.Unpatchable.Has(w.Pod.WorkflowUID) }, KubeletStop)
	holds(t, func(t *testing.T, w world, d Decision) {
		for _, c := range w.targets(d) {
			assert.False(t, c.OwnPolicy && (!w.RulesRead || slices.Contains(w.Ruled, c.Name)), c.Name)
		}
	}, Term, KubeletStop)
}

func TestOnlyAPodThatWentUnrecordedIsLostToItsPatch(t *testing.T) {
	patched := all(exit("main", 0), exit("wait", 0), record("proxy", argo.StopRecord{KubeletStop: stopEpoch}))
	ended := func(ago time.Duration) change {
		return func(s *scene) { s.Pod.Phase, s.Pod.LastExit = "Succeeded", stopEpoch.Add(-ago) }
	}
	stopped := change(func(s *scene) { s.Workflow.Shutdown = wfv1.ShutdownStrategyStop })
	offloaded := change(func(s *scene) { s.Workflow.Offloaded = true })
	for name, c := range map[string]struct {
		given change
		want  bool
	}{
		"deleted as it stops":              {patched, true},
		"or just after":                    {all(patched, ended(time.Second)), true},
		"Argo has already missed it":       {all(patched, node(argo.Node{Saved: true, PodDeleted: true})), true},
		"an exit handler, after argo stop": {all(patched, stopped, func(s *scene) { s.Pod.Labels["workflows.argoproj.io/on-exit"] = "true" }), true},
		"another step then":                {all(patched, stopped), false},
		"it was not patched":               {exit("main", 0), false},
		"podGC deleted it":                 {all(patched, ended(0), node(argo.Node{Saved: true})), false},
		"argo retry did":                   {all(patched, ended(time.Hour)), false},
		"its workflow went":                {all(patched, func(s *scene) { s.Workflow = nil }), false},
		"offloaded, and still running":     {all(patched, offloaded), true},
		"offloaded, and perhaps by podGC":  {all(patched, offloaded, ended(0)), false},
	} {
		assert.Equal(t, c.want, LostToPatch(newScene(c.given).Facts, stopEpoch), name)
	}
}
