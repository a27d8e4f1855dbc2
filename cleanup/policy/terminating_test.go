package policy

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// gcOverdueBy makes the pod a running one whose deletion deadline passed that long ago.
func gcOverdueBy(late time.Duration) gcChange {
	return func(s *situation) {
		gcRunning(s)
		s.Pod.DeleteBy = gcNow.Add(-late)
	}
}

var gcWantOverdue = Plan{Reason: TerminatingOverdue, Detail: "on node host", Stuck: true}

func TestGCOfATerminatingPod(t *testing.T) {
	early, late := gcOverdueBy(terminatingSlack-1), gcOverdueBy(terminatingSlack)
	released := func(s *situation) { s.Pod.Released = true }
	pending := func(s *situation) { s.Pod.Phase, s.Workflow.Phase = corev1.PodPending, wfv1.WorkflowRunning }
	gone := Plan{Action: RemoveFinalizer, Reason: WorkflowGone}
	gcRun(t, []gcCase{
		{"it is not deleted again", gcGiven(early, gcOnPodCompletion), Plan{Reason: Terminating, Detail: "on node host", Next: gcNow.Add(1)}},
		{"it is reported once the slack has passed", gcGiven(late), gcWantOverdue},
		{"one that is Pending is hidden from Argo once its node has ended", gcGiven(early, pending), Plan{Action: Label, Reason: NodeEnded, Next: gcNow.Add(1)}},
		{"but a label that never lands does not keep it from being reported", gcGiven(late, pending), gcWantOverdue},
		{"Argo's finalizer goes once it is recorded", gcGiven(early, gcHeld, gcHeldByAnother), Plan{Action: RemoveFinalizer, Reason: ResultRecorded}},
		{"keep and a pause do not hold the finalizer", gcGiven(early, gcHeld, gcKeep, gcInDoubt), Plan{Action: RemoveFinalizer, Reason: ResultRecorded}},
		{"the finalizer goes with the workflow", gcGiven(early, gcHeld, gcWorkflowGone), gone},
		{"or when the workflow only waits for the pod to go", gcGiven(early, released, gcHeld, gcUnrecorded, func(s *situation) { s.Workflow.AwaitsPods = true }), gone},
		{"but not before a live read", gcGiven(early, gcHeld, gcWorkflowGone, gcRead(time.Time{})), gcReadFirst(gone)},
		{"the finalizer holds an unrecorded pod", gcGiven(early, released, gcHeld, gcUnrecorded), Plan{Reason: NotRecorded, Next: gcNow.Add(1)}},
		{"and goes on holding it when that is reported", gcGiven(late, released, gcHeld, gcUnrecorded), Plan{Reason: HeldForResult, Stuck: true}},
		{"another's finalizer is named and left", gcGiven(late, released, gcHeldByAnother), Plan{Reason: HeldByFinalizer, Detail: "example.com/other", Stuck: true}},
	})
}

func TestGCForcesAPodOnALostNode(t *testing.T) {
	const after = 10 * time.Minute
	optIn := func(s *situation) { s.setup.ForceDeleteLostAfter = ptr.To(after) }
	host := func(lost bool, age time.Duration) gcChange {
		return func(s *situation) { s.HostLost, s.HostRead, s.WorkflowRead = lost, gcNow.Add(-age), gcNow.Add(1) }
	}
	due, lost := gcOverdueBy(after), host(true, 0)
	force := Plan{Action: ForceDelete, Reason: HostLost, Detail: "on node host", Due: gcNow}
	read, wait := gcWantOverdue, gcWantOverdue
	read.Action, wait.Next = ReadHost, gcNow.Add(1)
	gcRun(t, []gcCase{
		{"never by default", gcGiven(due, lost), gcWantOverdue},
		{"not just before its time", gcGiven(optIn, gcOverdueBy(after-1), lost), wait},
		{"at its time the node is read", gcGiven(optIn, due), read},
		{"on a fresh read that found the node lost", gcGiven(optIn, due, host(true, lostFor-1)), force},
		{"not on an old one", gcGiven(optIn, due, host(true, lostFor)), read},
		{"never on a Ready node", gcGiven(optIn, due, host(false, hostRecheck-1)), wait},
		{"a Ready node is read again later", gcGiven(optIn, due, host(false, hostRecheck)), read},
		{"not while the result is unrecorded", gcGiven(optIn, due, lost, gcUnrecorded), gcWantOverdue},
		{"once the workflow is gone", gcGiven(optIn, due, lost, gcWorkflowGone), force},
		{"not before a live read of the workflow, which may say keep by then", gcGiven(optIn, due, lost, gcRead(gcNow)), gcReadFirst(force)},
		{"not if it is marked keep", gcGiven(optIn, due, lost, gcKeep), gcWantOverdue},
		{"not while deletion is paused", gcGiven(optIn, due, lost, gcInDoubt), gcWantOverdue},
	})
}
