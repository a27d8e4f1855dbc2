//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestOneSidecarIsFoundAtTheRootOfWaitersAndACron(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	e.Kubectl("create", "configmap", "limits", "--from-literal=db=1")
	withSemaphore := func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Synchronization = &wfv1.Synchronization{Semaphores: []*wfv1.SemaphoreRef{{
			ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "limits"}, Key: "db"},
		}}}
	}
	e.Submit(meshed, testenv.Named("hung"), withSemaphore, withPodSpec("containers: [{name: main, resources: {requests: {cpu: 10m}}}]"))
	e.AwaitPod("hung", testenv.Terminated(testenv.Uploader()), testenv.Running("proxy"))
	e.Submit(quickJob, testenv.Named("middle"), withMutexes("gpu"), withSemaphore)
	e.AwaitPhase("middle", wfv1.WorkflowRunning)
	submitWaiter(e, quickJob, "last", withMutexes("gpu"))
	e.Kubectl("create", "-f", "testdata/why/cron.yaml")
	var run string
	e.Await("the cron's run", func() bool {
		run = e.Kubectl("get", "cronworkflow", "often", "-o", "jsonpath={.status.active[0].name}")
		return run != ""
	})

	a := askLater(t, e)
	a.told("hung", why.Stuck, policy.NobodyCleansUp, "a sidecar of pod hung outlives its step")
	v := a.told(run, why.Waiting, policy.LockHeld, "mutex gpu", "workflow middle is waiting", "semaphore limits/db", "workflow hung is stuck", "cron often skips its runs")
	assert.Equal(t, why.Subject{Kind: why.KindSidecar, Namespace: e.Namespace, Name: "hung"}, v.Root.Subject)
	table, report := a.run(0, "status"), a.run(0, "report").Stdout
	assert.Regexp(t, `^WORKFLOW.*\nwf/hung +Stuck .*\nwf/last +Waiting .*\nwf/middle +Waiting .*\nwf/often-\d+ +Waiting .*\ncronwf/often +Waiting .*\n\nNAME `, table.Stdout)
	assert.Contains(t, report, "1 sidecar holds up 4 workflows and 1 cron")
	const counts = "1 stuck, 3 waiting, 0 working"
	assert.Contains(t, report, counts)
	assert.Contains(t, table.Stderr, counts)
	assert.Contains(t, newCLIUser(t, e, viewRules()).run(0, "status").Stderr, "CronWorkflows cannot be read")

	e.Kubectl("patch", "cronworkflow", "often", "--type=merge", "-p", `{"spec": {"suspend": true}}`)
	podsweep := e.StartPodsweep("--retain-succeeded=0s")
	for _, name := range []string{"hung", "middle", "last"} {
		e.AwaitPhase(name, wfv1.WorkflowSucceeded)
		e.AwaitPodGone(name)
	}
	assert.Regexp(t, `^Workflow hung has finished as Succeeded, \w+ ago.\n$`, askNow(t, e).run(0, "status", "wf/hung").Stdout)
	team := "workflow_namespace=" + e.Namespace
	assert.Zero(t, podsweep.Metric("podsweep_team_containers_stopped_total", team), "a series begins at zero")
	assert.InDelta(t, 1, podsweep.Metric("podsweep_team_containers_stopped_total", team), 0)
	assert.InDelta(t, 1, podsweep.Metric("podsweep_team_workflows_freed_total", team), 0)
	assert.Positive(t, podsweep.Metric("podsweep_team_leftover_resource_seconds_total", team, "resource=cpu"))
	e.Await("the deletes to be counted", func() bool { return podsweep.Metric("podsweep_team_pods_deleted_total", team) >= 3 })
}

func TestAWaiterGoesByWhoHoldsTheLockNowAndNotByItsOwnOldList(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	e.Submit(gatedJob, testenv.Named("a"), withMutexes("m"))
	e.AwaitPod("a")
	submitWaiter(e, gatedJob, "b", withMutexes("m"), func(w *wfv1.Workflow) { w.Spec.Priority = ptr.To[int32](1) })
	submitWaiter(e, gatedJob, "c", withMutexes("m"))
	e.Kubectl("delete", "workflow", "a")
	e.AwaitPod("b", testenv.Running("main"))
	askLater(t, e).told("c", why.Waiting, policy.LockHeld, "workflow b is working", "pod b is at work")
}

func TestADeadlockGetsOneEventOnEachOfItsWorkflowsAndARemedy(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	podsweep := e.StartPodsweep()
	e.Submit("testdata/why/deadlock.yaml", testenv.Named("ab"))
	e.Submit("testdata/why/deadlock.yaml", testenv.Named("ba"), func(w *wfv1.Workflow) {
		parameters := w.Spec.Arguments.Parameters
		parameters[0].Value, parameters[1].Value = parameters[1].Value, parameters[0].Value
	})
	gates := []string{e.StepPod("ab", "gate"), e.StepPod("ba", "gate")}
	a := askNow(t, e)
	stopOpenGate(e, gates[0])
	e.AwaitPod(gates[1], testenv.Running("main"))
	a.told("ab", why.Waiting, policy.LockHeld, "workflow ba is working")
	stopOpenGate(e, gates[1])
	submitWaiter(e, quickJob, "behind", withMutexes("a"))

	v := a.told("ab", why.Stuck, policy.Deadlock, "step inner waits for mutex b", "step inner waits for mutex a", "workflows ab, ba wait for each other")
	assert.Equal(t, policy.Deadlock, a.told("behind", why.Waiting, policy.LockHeld).Root.Reason)
	assert.Contains(t, a.run(0, "report").Stdout, "1 deadlock holds up 3 workflows")

	check := func() {
		e.Await("the metric", func() bool {
			return podsweep.Metric("podsweep_stuck_workflows", "workflow_namespace="+e.Namespace, "reason=Deadlock") == 2
		})
		for _, name := range []string{"ab", "ba"} {
			assert.Contains(t, awaitWorkflowEvent(e, name, "Stuck").Message, "wait for each other")
			assert.Len(t, workflowEvents(e, name), 1, name)
		}
		assert.InDelta(t, 2, podsweep.Metric("podsweep_stuck_workflows"), 0)
		assert.Empty(t, workflowEvents(e, "behind"), "it only waits its turn")
	}
	check()
	podsweep.Restart()
	check()

	paste(t, e, v.Root.Command)
	e.AwaitPhase("ab", wfv1.WorkflowSucceeded)
	e.AwaitPhase("behind", wfv1.WorkflowSucceeded)
	e.Await("the metric to fall", func() bool { return podsweep.Metric("podsweep_stuck_workflows") == 0 })
}

func TestAParentAndItsChildThatNeedOneMutexAreADeadlock(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	account := e.NewAccount(testenv.Rules{testenv.Allow("workflows.argoproj.io", "create", "get"), testenv.Allow("workflowtaskresults.argoproj.io", "create", "patch")})
	e.Submit("testdata/why/parent.yaml", func(w *wfv1.Workflow) { w.Spec.ServiceAccountName = account.Name })
	v := askNow(t, e).told("parent", why.Stuck, policy.Deadlock, "pod parent waits for a child workflow", "mutex shared")
	paste(t, e, v.Root.Command)
	e.AwaitWorkflow("parent", func(w *wfv1.Workflow) bool { return w.Status.Phase.Completed() })
}

// Argo takes a workflow that is terminated out of the line of only those locks that had a holder.
func TestALockWhoseHolderHasCompletedIsStuck(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	e.Submit(gatedJob, testenv.Named("holder"), withMutexes("m1"))
	e.AwaitPod("holder")
	submitWaiter(e, quickJob, "dead", withMutexes("m1", "m2"))
	submitWaiter(e, quickJob, "second", withMutexes("m2"))
	a := askLater(t, e)
	a.told("second", why.Waiting, policy.LockQueue, "is before it in line", "workflow dead is waiting", "workflow holder is working")

	e.Shutdown("dead", wfv1.ShutdownStrategyTerminate)
	e.AwaitWorkflow("dead", func(w *wfv1.Workflow) bool { return w.Status.Phase.Completed() })
	stopOpenGate(e, "holder")
	e.AwaitPhase("holder", wfv1.WorkflowSucceeded)
	v := a.told("second", why.Stuck, policy.HolderGone, "mutex m2, whose holder has ended or is gone")
	paste(t, e, v.Root.Command)
	e.AwaitPhase("second", wfv1.WorkflowSucceeded)
}

func TestALockWhoseHolderIsGoneIsStuck(t *testing.T) {
	e := parallel(t)
	argo := e.StartArgo()
	e.Submit(gatedJob, testenv.Named("holder"), withMutexes("m"))
	e.AwaitPod("holder")
	submitWaiter(e, quickJob, "waiter", withMutexes("m"))
	argo.Kill()
	e.Kubectl("delete", "workflow", "holder")
	askNow(t, e).told("waiter", why.Waiting, policy.LockQueue, "which Argo has yet to hand on")
	askLater(t, e).told("waiter", why.Stuck, policy.HolderGone, "held by workflow "+e.Namespace+"/holder", "restart of Argo's controller")
	argo.Restart()
	e.AwaitPhase("waiter", wfv1.WorkflowSucceeded)
}

func TestAChainIsFollowedIntoAnotherNamespaceAsFarAsTheUserMaySee(t *testing.T) {
	e, other := parallel(t), testenv.New(t, shared)
	forAll := startArgoForAll(e)
	theirGPU := func(w *wfv1.Workflow) {
		w.Spec.Synchronization = &wfv1.Synchronization{Mutexes: []*wfv1.Mutex{{Name: "gpu", Namespace: other.Namespace}}}
	}
	other.Submit(gatedJob, testenv.Named("theirs"), forAll, theirGPU, func(w *wfv1.Workflow) { w.Spec.Templates[0].Container.Image = "Not An Image" })
	other.AwaitPod("theirs")
	submitWaiter(e, quickJob, "mine", forAll, theirGPU)

	a := askLater(t, e)
	a.told("mine", why.Waiting, policy.OutOfSight, fmt.Sprintf("whose holder is in namespace %s, which is out of sight", other.Namespace))
	a.account.Grant(metav1.NamespaceAll, viewRules())
	a.told("mine", why.Waiting, policy.LockHeld, "workflow "+other.Namespace+"/theirs is stuck", "InvalidImageName")
}

func TestALargeWorkflowThatWaitsForItsOwnMutexIsADeadlock(t *testing.T) {
	e := parallel(t)
	e.StartArgoWith(testenv.ArgoOptions{Options: testenv.Options{Env: []string{"MAX_WORKFLOW_SIZE=6000"}}})
	name := e.Submit("testdata/why/deadlock.yaml", func(w *wfv1.Workflow) {
		w.Spec.Arguments.Parameters[1].Value = w.Spec.Arguments.Parameters[0].Value
		outer := &w.Spec.Templates[1]
		outer.Steps = outer.Steps[1:]
		outer.Steps[0].Steps[0].WithParam = `[` + strings.Repeat(`"x",`, 19) + `"x"]`
	})
	askNow(t, e).told(name, why.Stuck, policy.Deadlock, "(and 19 more) waits for mutex a", "a lock that it holds itself")
	require.NotEmpty(t, e.Workflow(name).Status.CompressedNodes)
}
