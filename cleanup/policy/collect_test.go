package policy

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/settings"
)

var (
	gcExit     = time.Date(2025, time.March, 1, 12, 0, 0, 0, time.UTC)
	gcFinished = gcExit.Add(10 * time.Minute)
	gcNow      = gcExit.Add(time.Hour)
)

const (
	gcDelay = 5 * time.Second
	gcGrace = 30 * time.Second
)

type gcChange func(*situation)

// gcCase starts from a Succeeded pod that its Running workflow has recorded, and a live read of that just now.
type gcCase struct {
	name    string
	changes []gcChange
	want    Plan
}

func gcGiven(changes ...gcChange) []gcChange { return changes }

func gcDecide(changes ...gcChange) Decision {
	s := situation{
		Facts: Facts{
			Pod: &argo.Pod{
				Kind: argo.StepPod, WorkflowUID: "uid", NodeID: "step", Host: "host", Labels: labels.Set{argo.CompletedLabel: "false"},
				Phase: corev1.PodSucceeded, Grace: gcGrace, LastExit: gcExit,
			},
			Workflow:     &argo.Workflow{UID: "uid", Phase: wfv1.WorkflowRunning, Nodes: map[string]argo.Node{"step": {Ended: true, Saved: true}}},
			Seen:         gcExit,
			WorkflowRead: gcNow, NamespaceRead: gcNow,
		},
		setup: Setup{Policy: settings.Policy{GC: settings.Enforce}, Argo: argo.Settings{DeleteDelay: gcDelay}},
		now:   gcNow,
	}
	for _, change := range changes {
		change(&s)
	}
	return Decide(s.Facts, s.setup, s.now)
}

// told leaves out what only code reads, which TestStagesAndMarksAgreeWithWhatPeopleAreTold covers.
func told(d Decision) Plan {
	d.Stage, d.capped, d.ByTeam, d.argoDeletes = 0, false, false, false
	return d.Plan
}

func gcRun(t *testing.T, cases []gcCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			d := gcDecide(c.changes...)
			assert.Equal(t, c.want, told(d))
			assert.False(t, d.Observed())
		})
	}
}

func gcStrategy(strategy wfv1.PodGCStrategy) gcChange {
	return func(s *situation) { s.Workflow.GC.Strategy, s.Pod.GC.Strategy = strategy, strategy }
}

func gcEnded(phase wfv1.WorkflowPhase) gcChange {
	return func(s *situation) { s.Workflow.Phase, s.Workflow.Finished = phase, gcFinished }
}

func gcAt(now time.Time) gcChange        { return func(s *situation) { s.now = now } }
func gcRead(at time.Time) gcChange       { return func(s *situation) { s.WorkflowRead = at } }
func gcMode(mode settings.Mode) gcChange { return func(s *situation) { s.setup.GC = mode } }
func gcNode(n argo.Node) gcChange        { return func(s *situation) { s.Workflow.Nodes["step"] = n } }
func gcFailed(s *situation)              { s.Pod.Phase = corev1.PodFailed }
func gcRunning(s *situation)             { s.Pod.Phase = corev1.PodRunning }
func gcLabelled(s *situation)            { s.Pod.Labels[argo.CompletedLabel] = "true" }
func gcUnrecorded(s *situation)          { s.Workflow.Nodes = nil }
func gcOffloaded(s *situation)           { s.Workflow.Nodes, s.Workflow.Offloaded = nil, true }
func gcHeld(s *situation)                { s.Pod.Finalizers = append(s.Pod.Finalizers, argo.StatusFinalizer) }
func gcHeldByAnother(s *situation)       { s.Pod.Finalizers = append(s.Pod.Finalizers, "example.com/other") }
func gcKeep(s *situation)                { s.Pod.Keep = true }
func gcInDoubt(s *situation)             { s.setup.Doubt = "why" }
func gcWorkflowGone(s *situation)        { s.Workflow = nil }

var (
	gcOnPodCompletion      = gcStrategy(wfv1.PodGCOnPodCompletion)
	gcOnPodSuccess         = gcStrategy(wfv1.PodGCOnPodSuccess)
	gcOnWorkflowCompletion = gcStrategy(wfv1.PodGCOnWorkflowCompletion)
	gcOnWorkflowSuccess    = gcStrategy(wfv1.PodGCOnWorkflowSuccess)
	gcWorkflowSucceeded    = gcEnded(wfv1.WorkflowSucceeded)
	gcWorkflowFailed       = gcEnded(wfv1.WorkflowFailed)

	gcWantLabel         = Plan{Action: Label, Reason: Kept, Due: gcExit}
	gcWantAfterPod      = gcDelete(PodGC, gcExit.Add(gcDelay))
	gcWantAfterWorkflow = gcDelete(PodGC, gcFinished.Add(gcDelay))
)

// delayed is a plan as a hold leaves it.
func delayed(d Plan) Plan {
	d.Action, d.Then = None, d.Action
	return d
}

func gcDelete(reason Reason, due time.Time) Plan {
	return Plan{Action: Delete, Reason: reason, Grace: gcGrace, Due: due}
}

// gcLater is d before it is due.
func gcLater(d Plan) Plan {
	d.Action, d.Then, d.Due, d.Next = None, d.Action, time.Time{}, d.Due
	return d
}

// gcReadFirst is d before a live read backs it.
func gcReadFirst(d Plan) Plan {
	d.Action, d.Then = ReadWorkflow, d.Action
	return d
}

func TestPodGCStrategies(t *testing.T) {
	selector := func(s *situation) { s.Workflow.GC.Selector = labels.SelectorFromSet(labels.Set{"collect": "true"}) }
	selected := func(s *situation) { s.Pod.Labels["collect"] = "true" }
	gcRun(t, []gcCase{
		{"with no strategy a pod is labelled", nil, gcWantLabel},
		{"a pod is labelled once", gcGiven(gcLabelled), Plan{Reason: Kept}},
		{"OnPodCompletion deletes a pod that succeeded", gcGiven(gcOnPodCompletion), gcWantAfterPod},
		{"OnPodCompletion deletes a pod that failed", gcGiven(gcOnPodCompletion, gcFailed), gcWantAfterPod},
		{"the completed label does not save a pod", gcGiven(gcOnPodCompletion, gcLabelled), gcWantAfterPod},
		{"OnPodSuccess deletes a pod that succeeded", gcGiven(gcOnPodSuccess), gcWantAfterPod},
		{"OnPodSuccess labels a pod that failed", gcGiven(gcOnPodSuccess, gcFailed, gcWorkflowSucceeded), gcWantLabel},
		{"OnPodSuccess waits to see how a pod ends", gcGiven(gcOnPodSuccess, gcRunning, gcWorkflowSucceeded), Plan{Reason: AwaitingPodEnd}},
		{"OnWorkflowCompletion waits for the workflow", gcGiven(gcOnWorkflowCompletion), Plan{Reason: AwaitingWorkflowEnd}},
		{"OnWorkflowCompletion deletes after a failure", gcGiven(gcOnWorkflowCompletion, gcWorkflowFailed), gcWantAfterWorkflow},
		{"OnWorkflowCompletion deletes after an error", gcGiven(gcOnWorkflowCompletion, gcEnded(wfv1.WorkflowError)), gcWantAfterWorkflow},
		{"OnWorkflowSuccess waits for the workflow", gcGiven(gcOnWorkflowSuccess), Plan{Reason: AwaitingWorkflowEnd}},
		{"OnWorkflowSuccess deletes even a failed pod", gcGiven(gcOnWorkflowSuccess, gcFailed, gcWorkflowSucceeded), gcWantAfterWorkflow},
		{"OnWorkflowSuccess labels after a failure", gcGiven(gcOnWorkflowSuccess, gcWorkflowFailed), gcWantLabel},
		{"a selected pod is deleted", gcGiven(gcOnPodCompletion, selector, selected), gcWantAfterPod},
		{"a pod that is not selected is labelled without waiting for the workflow", gcGiven(gcOnWorkflowCompletion, selector), gcWantLabel},
		{"keep on the pod turns a delete into a label", gcGiven(gcOnPodCompletion, gcKeep), gcWantLabel},
		{"keep on the workflow spares its pods", gcGiven(gcOnWorkflowCompletion, gcWorkflowSucceeded, gcLabelled, func(s *situation) { s.Workflow.Keep = true }), Plan{Reason: KeepRequested}},
		{"but not from Argo, which is first", gcGiven(gcOnPodCompletion, gcLabelled, gcKeep, gcAt(gcExit)), Plan{Reason: ArgoMayDelete}},
		{"nor a workflow's last step", gcGiven(gcOnWorkflowCompletion, gcWorkflowSucceeded, gcLabelled, gcKeep, gcAt(gcFinished), func(s *situation) { s.Pod.LastExit = gcFinished }), Plan{Reason: ArgoMayDelete}},
		{"unless Argo does not come", gcGiven(gcOnPodCompletion, gcLabelled, gcKeep), Plan{Reason: KeepRequested, Detail: "Argo has not deleted it for its podGC, but may yet if its cleanup is frozen"}},
	})
}

func TestPodGCDelaysAndGrace(t *testing.T) {
	own := func(delay time.Duration) gcChange { return func(s *situation) { s.Workflow.GC.Delay = &delay } }
	annotated := func(s *situation) { s.Pod.GC.Delay = ptr.To(2 * time.Hour) }
	variable := func(s *situation) { s.Workflow.GC.DelayOnPods = true }
	byPod, byWorkflow := gcWantAfterPod.Due, gcWantAfterWorkflow.Due
	gcRun(t, []gcCase{
		{"just before the pod's delay ends it waits, unlabelled", gcGiven(gcOnPodCompletion, gcAt(byPod.Add(-1))), gcLater(gcWantAfterPod)},
		{"as the pod's delay ends it goes", gcGiven(gcOnPodCompletion, gcAt(byPod)), gcWantAfterPod},
		{"just before the workflow's delay ends it waits", gcGiven(gcOnWorkflowSuccess, gcWorkflowSucceeded, gcAt(byWorkflow.Add(-1))), gcLater(gcWantAfterWorkflow)},
		{"as the workflow's delay ends it goes", gcGiven(gcOnWorkflowSuccess, gcWorkflowSucceeded, gcAt(byWorkflow)), gcWantAfterWorkflow},
		{"the workflow's delay wins over the controller's", gcGiven(gcOnPodCompletion, annotated, own(time.Minute)), gcDelete(PodGC, gcExit.Add(time.Minute))},
		{"a delay of zero is a delay", gcGiven(gcOnPodCompletion, own(0)), gcDelete(PodGC, gcExit)},
		{"the controller's present delay wins over the one annotated", gcGiven(gcOnPodCompletion, annotated), gcWantAfterPod},
		{"a delay that is a variable has its value on the pod", gcGiven(gcOnPodCompletion, variable, annotated), gcLater(gcDelete(PodGC, gcExit.Add(2*time.Hour)))},
		{"failing that the pod is kept, unlabelled", gcGiven(gcOnPodCompletion, variable), Plan{Reason: DelayUnknown, Stuck: true}},
		{"a delay begins no earlier than the API server heard of the end", gcGiven(gcOnPodCompletion, func(s *situation) { s.Pod.StatusWritten = gcFinished }), gcWantAfterWorkflow},
		{
			"an end in the future counts from when it was first seen",
			gcGiven(gcOnPodCompletion, func(s *situation) { s.Pod.LastExit, s.AheadSeen = gcNow.AddDate(1, 0, 0), gcFinished }), gcWantAfterWorkflow,
		},
		{
			"a workflow with no end time is reported, not taken for ancient",
			gcGiven(gcOnWorkflowCompletion, func(s *situation) { s.Workflow.Phase = wfv1.WorkflowFailed }),
			Plan{Reason: WorkflowUnreadable, Detail: "it has completed with no status.finishedAt", Stuck: true},
		},
		{
			"Argo's grace wins over the pod's",
			gcGiven(gcOnPodCompletion, func(s *situation) { s.setup.Argo.DeleteGrace = ptr.To(time.Second) }),
			Plan{Action: Delete, Reason: PodGC, Grace: time.Second, Due: byPod},
		},
	})
}

func TestGCLosesNoResult(t *testing.T) {
	reported := gcExit.Add(resultPatience)
	wait := func(state argo.State) gcChange {
		return func(s *situation) { s.Pod.Containers = []argo.Container{{Role: argo.Wait, State: state}} }
	}
	byWorkflow := gcWantAfterWorkflow.Due
	gcRun(t, []gcCase{
		{"a pod whose node has not ended keeps its finalizer", gcGiven(gcOnPodCompletion, gcHeld, gcUnrecorded, gcAt(reported.Add(-1))), Plan{Reason: NotRecorded, Next: reported}},
		{"so does one whose outputs are not saved", gcGiven(gcHeld, gcNode(argo.Node{Ended: true}), gcAt(gcExit)), Plan{Reason: NotRecorded, Next: reported}},
		{"it is reported in the end", gcGiven(gcOnPodCompletion, gcHeld, gcUnrecorded, gcAt(reported), func(s *situation) { s.Pod.NodeID = "" }), Plan{Reason: ResultOverdue, Stuck: true}},
		{"a working step is left alone even if labelled", gcGiven(gcOnPodCompletion, gcRunning, gcUnrecorded, gcLabelled), Plan{Reason: StepWorking}},
		{"a completed workflow needs no node", gcGiven(gcOnPodCompletion, gcUnrecorded, gcWorkflowFailed), gcWantAfterPod},
		{"a running wait holds a delete", gcGiven(gcOnPodCompletion, gcRunning, gcWorkflowFailed, wait(argo.Running)), Plan{Reason: NotRecorded}},
		{"a wait that has exited does not", gcGiven(gcOnPodCompletion, gcRunning, wait(argo.Exited)), gcWantAfterPod},
		{"with offloaded nodes a finished pod waits", gcGiven(gcOnPodCompletion, gcOffloaded), Plan{Reason: NodesOffloaded}},
		{"with offloaded nodes the label stands in", gcGiven(gcOnPodCompletion, gcOffloaded, gcLabelled), gcWantAfterPod},
		{
			"an unreadable workflow holds its pods",
			gcGiven(gcLabelled, gcHeld, func(s *situation) { s.Workflow.Fault = "bad" }),
			Plan{Reason: WorkflowUnreadable, Detail: "bad", Stuck: true},
		},
		{"a read no later than the pod's first sight is repeated", gcGiven(gcRead(gcExit)), gcReadFirst(gcWantLabel)},
		{"a read just after it serves", gcGiven(gcRead(gcExit.Add(1))), gcWantLabel},
		{"a workflow may be retried during its delay", gcGiven(gcOnWorkflowCompletion, gcWorkflowFailed, gcRead(byWorkflow)), gcReadFirst(gcWantAfterWorkflow)},
		{"a read just after the delay rules that out", gcGiven(gcOnWorkflowCompletion, gcWorkflowFailed, gcRead(byWorkflow.Add(1))), gcWantAfterWorkflow},
	})
}

func TestGCMakesWayForARestart(t *testing.T) {
	restarting := func(s *situation) { gcUnrecorded(s); s.Pod.UID, s.Workflow.Restarting = "pod", []types.UID{"pod"} }
	gcRun(t, []gcCase{
		{"the pod goes at once, with no podGC", gcGiven(restarting, gcFailed), gcDelete(StepRestarting, gcExit)},
		{"its finalizer goes first, with no label", gcGiven(restarting, gcFailed, gcHeld), Plan{Action: RemoveFinalizer, Reason: StepRestarting, Due: gcExit}},
		{"a pod that runs stays", gcGiven(restarting, gcRunning), Plan{Reason: StepWorking}},
		{"keep spares it", gcGiven(restarting, gcFailed, gcKeep), Plan{Reason: KeepRequested}},
	})
}

func TestGCOfTheFinalizerOfALivePod(t *testing.T) {
	remove := Plan{Action: RemoveFinalizer, Reason: ResultRecorded, Due: gcExit}
	gcRun(t, []gcCase{
		{"it goes with the label", gcGiven(gcHeld), gcWantLabel},
		{"it goes from a pod that is labelled already", gcGiven(gcHeld, gcLabelled), remove},
		{"it goes before a delete", gcGiven(gcHeld, gcOnPodCompletion), remove},
		{"it goes while the workflow runs on", gcGiven(gcHeld, gcOnWorkflowSuccess), remove},
		{"another finalizer changes nothing", gcGiven(gcHeldByAnother, gcOnPodCompletion), gcWantAfterPod},
	})
}

func TestGCRetention(t *testing.T) {
	succeeded := func(s *situation) { s.setup.RetainSucceeded = ptr.To(time.Minute) }
	failed := func(s *situation) { s.setup.RetainFailed = ptr.To(2 * time.Minute) }
	afterSuccess, afterFailure := retained(gcFinished.Add(time.Minute), "1m, set by the operator"), retained(gcFinished.Add(2*time.Minute), "2m, set by the operator")
	gcRun(t, []gcCase{
		{"it goes by the workflow's success, not the pod's failure", gcGiven(succeeded, failed, gcFailed, gcWorkflowSucceeded), afterSuccess},
		{"it goes by the workflow's failure, not the pod's success", gcGiven(succeeded, failed, gcWorkflowFailed), afterFailure},
		{"an error counts as a failure", gcGiven(failed, gcEnded(wfv1.WorkflowError)), afterFailure},
		{"each period is off by itself", gcGiven(succeeded, gcWorkflowFailed), gcWantLabel},
		{"it spares a running workflow", gcGiven(succeeded, failed, gcLabelled), Plan{Reason: Kept}},
		{"a pod is labelled for its period", gcGiven(succeeded, gcWorkflowSucceeded, gcAt(afterSuccess.Due.Add(-1))), gcWantLabel},
		{"and then waits for its end", gcGiven(succeeded, gcWorkflowSucceeded, gcLabelled, gcAt(afterSuccess.Due.Add(-1))), gcLater(afterSuccess)},
		{"a pod goes as its period ends", gcGiven(succeeded, gcWorkflowSucceeded, gcAt(afterSuccess.Due)), afterSuccess},
		{
			"it does not shorten podGC's delay",
			gcGiven(succeeded, gcWorkflowSucceeded, gcOnPodCompletion, func(s *situation) { s.setup.Argo.DeleteDelay = 2 * time.Hour }),
			gcLater(gcDelete(PodGC, gcExit.Add(2*time.Hour))),
		},
		{"keep wins over it", gcGiven(succeeded, gcWorkflowSucceeded, gcLabelled, gcKeep), Plan{Reason: KeepRequested}},
		{"doubt holds it", gcGiven(succeeded, gcWorkflowSucceeded, gcLabelled, gcInDoubt), delayed(retained(gcFinished.Add(time.Minute), "1m, set by the operator"))},
	})
}

func TestGCOfLeftovers(t *testing.T) {
	agent := func(s *situation) { s.Pod.Kind, s.Pod.Phase = argo.AgentPod, corev1.PodRunning }
	orphaned := func(s *situation) { s.Pod.WorkflowUID = "" }
	goes, stays := gcDelete(WorkflowGone, gcExit.Add(gcDelay)), Plan{Reason: NoWorkflow}
	gcRun(t, []gcCase{
		{"an agent stays while its workflow runs", gcGiven(agent, gcOnPodCompletion), Plan{Reason: AwaitingWorkflowEnd}},
		{"an agent goes with no strategy and no delay", gcGiven(agent, gcWorkflowFailed), gcDelete(AgentIdle, gcFinished)},
		{"keep spares an agent", gcGiven(agent, gcWorkflowFailed, gcKeep), Plan{Reason: KeepRequested}},
		{"an artifact-GC pod is Argo's", gcGiven(gcOnPodCompletion, gcWorkflowFailed, func(s *situation) { s.Pod.Kind = argo.ArtifactGCPod }), Plan{Reason: LeftToArgo}},
		{"OnPodCompletion outlives the workflow", gcGiven(gcOnPodCompletion, gcFailed, gcWorkflowGone), goes},
		{"OnWorkflowCompletion outlives it", gcGiven(gcOnWorkflowCompletion, gcWorkflowGone), goes},
		{"OnPodSuccess outlives it for a pod that succeeded", gcGiven(gcOnPodSuccess, gcWorkflowGone), goes},
		{"and keeps one that failed", gcGiven(gcOnPodSuccess, gcFailed, gcWorkflowGone), stays},
		{"OnWorkflowSuccess can no longer be judged", gcGiven(gcOnWorkflowSuccess, gcWorkflowGone), stays},
		{"a namesake of the workflow is not the workflow", gcGiven(gcOnPodCompletion, func(s *situation) { s.Workflow.UID = "other" }), goes},
		{"a leftover waits out its delay", gcGiven(gcOnPodCompletion, gcWorkflowGone, gcAt(goes.Due.Add(-1))), gcLater(goes)},
		{"a running leftover stays", gcGiven(gcOnPodCompletion, gcRunning, gcWorkflowGone), stays},
		{"a labelled leftover was meant to stay", gcGiven(gcOnPodCompletion, gcLabelled, gcWorkflowGone), stays},
		{"keep spares a leftover", gcGiven(gcOnPodCompletion, gcKeep, gcWorkflowGone), Plan{Reason: KeepRequested}},
		{"absence from the cache is not absence", gcGiven(gcOnPodCompletion, gcWorkflowGone, gcRead(time.Time{})), gcReadFirst(goes)},
		{"an orphan is kept", gcGiven(gcOnPodCompletion, orphaned, gcWorkflowGone), Plan{Reason: Orphaned}},
		{"also while its workflow is on the way out", gcGiven(gcOnPodCompletion, orphaned, gcWorkflowFailed), Plan{Reason: Orphaned}},
		{"an orphan loses Argo's finalizer", gcGiven(orphaned, gcHeld, gcWorkflowGone), Plan{Action: RemoveFinalizer, Reason: WorkflowGone}},
	})
}

func TestGCModesAndDoubt(t *testing.T) {
	observed := gcDecide(gcOnPodCompletion, gcMode(settings.Observe))
	assert.Equal(t, gcWantAfterPod, told(observed))
	assert.True(t, observed.Observed())
	gcRun(t, []gcCase{
		{"observe still reads", gcGiven(gcOnPodCompletion, gcMode(settings.Observe), gcRead(time.Time{})), gcReadFirst(gcWantAfterPod)},
		{"off leaves even the finalizer", gcGiven(gcOnPodCompletion, gcHeld, gcMode(settings.Off)), Plan{Reason: GCOff}},
		{"doubt holds a delete", gcGiven(gcOnPodCompletion, gcInDoubt), delayed(gcWantAfterPod)},
		{"doubt holds a leftover", gcGiven(gcOnPodCompletion, gcWorkflowGone, gcInDoubt), delayed(gcDelete(WorkflowGone, gcExit.Add(gcDelay)))},
		{"doubt does not hold a label", gcGiven(gcInDoubt), gcWantLabel},
		{"another instance's pod is not ours", gcGiven(gcOnPodCompletion, func(s *situation) { s.Workflow.Instance = "blue" }), Plan{Reason: OtherInstance}},
	})
}
