//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/command/stop"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

// severalLooks is long enough for podsweep run to go over the workflows a few times.
const severalLooks = 3 * time.Second

func TestWhatATerminatedWorkflowLeavesIsShownAndStoppedOnRequest(t *testing.T) {
	e := newOwning(t)
	plain := e.startPodsweep()
	e.Submit("testdata/owned/parent.yaml")
	pods := map[string]string{}
	for _, job := range []string{"cruncher", "grandchild", "server", "stray"} {
		pods[job] = e.awaitJob(job)
	}
	e.AwaitWorkflow("parent", func(w *wfv1.Workflow) bool { return w.Status.Nodes.FindByDisplayName("server").Succeeded() })
	e.terminate("parent")

	e.Consistently("podsweep makes none of the requests of --stop-owned by default", severalLooks, func() bool {
		return len(plain.Proxy.Requests(func(r apiproxy.Request) bool {
			readsSteps := r.Resource == "workflows" && r.Query.Has("fieldSelector")
			return readsSteps || ownedWrites(r) || r.Resource == "jobs" || r.Resource == "persistentvolumeclaims"
		})) == 0
	})
	plain.Kill()
	e.Kubectl("delete", "configmaps", "--field-selector=metadata.name!="+testenv.ArgoConfigMap)

	viewer := newCLIUser(t, e.Env, viewRules())
	for _, args := range [][]string{{"report"}, {"status", "wf/parent"}} {
		all, work := viewer.leftRunning(args...)
		assert.Equal(t, map[string]string{
			"cruncher": "CutOff StopOwnedOff 1", "child": "CutOff StopOwnedOff 2", "server": "OnPurpose LeftOnPurpose 1",
		}, gistsOf(work))
		assert.Equal(t, argo.Resources{CPU: 0.02, MemoryBytes: 128 << 20}, work["cruncher"].Reserved)
		assert.ElementsMatch(t, []string{"child", pods["grandchild"]}, work["child"].Pods)
		assert.InDelta(t, time.Since(e.Workflow("parent").Status.FinishedAt.Time).Hours(), work["cruncher"].Hours, time.Minute.Hours())
		require.Len(t, all.Claims, 1)
		assert.EqualValues(t, 3<<30, all.Claims[0].Bytes)

		told := viewer.run(0, args...)
		assert.Regexp(t, `(?s)CUT OFF .*job/cruncher .*wf/child .*LEFT ON PURPOSE .*job/server .*VOLUME CLAIM .*pvc/parent-scratch .* 3Gi.*argo retry needs`, told.Stdout)
		for _, command := range []string{work["cruncher"].Command, work["child"].Command, work["server"].Command, all.Claims[0].Command} {
			assert.Contains(t, told.Stdout, "\n  "+command+"\n")
		}
		assert.Equal(t, args[0] == "status", strings.Contains(told.Stderr, "the workflow does not own its Job"), told.Stderr)
	}
	assert.Empty(t, viewer.proxy.Requests(apiproxy.Writes))

	dry := e.StartPodsweepWith(testenv.Options{Account: e.NewAccount(viewRules()), Args: []string{"--stop-owned", "--dry-run"}})
	dry.AwaitOutput("Would act", "SuspendJob", "job/cruncher")
	dry.AwaitOutput("Would act", "ShutDownChild", "wf/child")
	assert.Empty(t, dry.Proxy.Requests(apiproxy.Writes))
	dry.Kill()

	e.Kubectl("create", "configmap", "state", "--from-literal=pauseStop=true")
	podsweep := e.startPodsweep("--stop-owned", "--state-configmap=state")
	e.Consistently("the pause holds", severalLooks, func() bool { return len(podsweep.Proxy.Requests(ownedWrites)) == 0 })
	_, work := viewer.leftRunning("status", "wf/parent")
	assert.EqualValues(t, "SuspendJob Paused", string(work["cruncher"].Action)+" "+string(work["cruncher"].Hold))
	assert.Regexp(t, `(?s)On resume: Suspend Jobs with 1 pod. Shut down child workflows with 2 pods.*SuspendJob +StepCutShort +1 +job/cruncher`,
		asOperator(t, e.Env, "resume", "--dry-run", "--install", "state"))
	asOperator(t, e.Env, "resume", "--install", "state")

	e.awaitSuspended("cruncher", "grandchild")
	assert.Equal(t, wfv1.ShutdownStrategyTerminate, e.awaitEnd("child").Spec.Shutdown)
	assert.Contains(t, awaitWorkflowEvent(e.Env, "parent", "SuspendJob").Message, "Suspended job/cruncher")
	assert.Contains(t, awaitWorkflowEvent(e.Env, "parent", "ShutDownChild").Message, "Shut down wf/child")
	assert.Contains(t, awaitWorkflowEvent(e.Env, "child", "ShutDownChild").Message, "which workflow parent owns")
	for _, job := range []string{"server", "stray"} {
		assert.False(t, e.suspended(job), job)
		assert.Equal(t, pods[job], e.awaitJob(job))
	}
	for _, write := range podsweep.Proxy.Requests(ownedWrites) {
		assert.Equal(t, "patch", write.Verb)
		assert.Contains(t, []string{"cruncher", "child", "grandchild"}, write.Name)
	}
	assert.EqualValues(t, 2, podsweep.Metric("podsweep_actions_total", "action=SuspendJob", "outcome=done"))

	all, work := viewer.leftRunning("report")
	require.Equal(t, map[string]string{"server": "OnPurpose LeftOnPurpose 1"}, gistsOf(work))
	paste(t, e.Env, work["server"].Command)
	paste(t, e.Env, all.Claims[0].Command)
	e.awaitSuspended("server")
	assert.Contains(t, viewer.run(0, "report").Stdout, "No ended workflow owns a running pod or a volume claim")
}

// Each case runs twice in one namespace. podsweep makes no write for the twin named alone.
func TestARetryEndsAsItDoesUnderArgoAlone(t *testing.T) {
	t.Parallel()
	for action, want := range map[string]wfv1.WorkflowPhase{"create": wfv1.WorkflowFailed, "apply": wfv1.WorkflowSucceeded} {
		t.Run(action, func(t *testing.T) {
			e := newOwning(t)
			podsweep := e.startPodsweep("--gc=off")
			by := func(w *wfv1.Workflow) { w.Spec.Arguments.Parameters[0].Value = wfv1.AnyStringPtr(action) }
			e.submitPair("alone", by, withWorkflowAnnotation("podsweep/stop", "off"))
			e.submitPair("swept", by, withWorkflowAnnotation(team.StopOwnedKey, "true"))
			e.terminate("alone", "swept")
			e.awaitSuspended("swept-job")
			if action == "create" {
				assert.Equal(t, "true", e.awaitEnd("swept-child").Annotations[team.StopOwnedKey])
			} else {
				podsweep.AwaitOutput("RetryNeedsChild", "wf/swept-child")
			}

			// The mark on the Job is all that the next podsweep has to go by.
			podsweep.Kill()
			// A retry reuses the pods' names. Argo stalls if an old pod is still there, and after 30 s sends a new one the KILL that it has queued for the old.
			for _, pod := range append(e.WorkflowPods("alone"), e.WorkflowPods("swept")...) {
				e.AwaitPod(pod.Name, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed })
			}
			e.controller.Kill()
			e.argo("retry", "alone", "swept")
			e.controller.Restart()
			if action == "apply" {
				assert.Contains(t, newCLIUser(t, e.Env, viewRules()).run(0, "status", "wf/swept").Stderr, "Job swept-job is still suspended from before the retry")
			}
			podsweep.Restart()
			steps := map[string]map[string]wfv1.NodePhase{}
			for _, name := range []string{"alone", "swept"} {
				stopOpenGate(e.Env, e.awaitJob(name+"-job"))
				if action == "apply" {
					stopOpenGate(e.Env, name+"-child")
				}
			}
			for _, name := range []string{"alone", "swept"} {
				nodes := e.AwaitPhase(name, want).Status.Nodes
				steps[name] = map[string]wfv1.NodePhase{"job": nodes.FindByDisplayName("job").Phase, "child": nodes.FindByDisplayName("child").Phase}
				e.Await("the Job of "+name+" to succeed", func() bool { return e.job(name+"-job").Status.Succeeded == 1 })
			}
			assert.Equal(t, steps["alone"], steps["swept"])
			assert.NotContains(t, e.job("swept-job").Annotations, owned.Mark)
			assert.Contains(t, awaitWorkflowEvent(e.Env, "swept", "ResumeJob").Message, "Resumed job/swept-job")
			assert.Empty(t, podsweep.Proxy.Requests(apiproxy.Writes.Named("alone")))
		})
	}
}

func TestExitHandlersRunBeforeWhatTheWorkflowOwnsIsStopped(t *testing.T) {
	e := newOwning(t)
	podsweep := e.startPodsweep("--stop-owned")
	e.submitPair("late", func(w *wfv1.Workflow) { w.Spec.OnExit = "gated" })
	// A deadline from the start might pass before the pods run.
	e.Kubectl("patch", "workflow", "late", "--type=merge", "-p", `{"spec": {"activeDeadlineSeconds": 1}}`)
	handler := e.StepPod("late", "gated")
	e.AwaitPod(handler, testenv.Running("main"))
	e.Consistently("the Job and the child run on", severalLooks, func() bool { return len(podsweep.Proxy.Requests(ownedWrites)) == 0 })

	stopOpenGate(e.Env, handler)
	e.awaitSuspended("late-job")
	assert.Equal(t, wfv1.ShutdownStrategyStop, e.awaitEnd("late-child").Spec.Shutdown)

	e.Kubectl("patch", "job", "late-job", "-p", `{"spec": {"suspend": false}}`)
	podsweep.AwaitOutput("InOtherHands", "started again")
	assert.False(t, e.suspended("late-job"))
}

func TestStopOwnedStopsAFanOutOnceItsExitHandlerHasRun(t *testing.T) {
	e := newOwning(t)
	gate := wfv1.Template{Name: "gated", Steps: []wfv1.ParallelSteps{{Steps: []wfv1.WorkflowStep{{Name: "gated", TemplateRef: &wfv1.TemplateRef{Name: "maker", Template: "gated"}}}}}}
	e.Submit("testdata/owned/fan-out.yaml", func(w *wfv1.Workflow) { w.Spec.Templates, w.Spec.OnExit = append(w.Spec.Templates, gate), gate.Name })
	var jobs []string
	e.Await("four Jobs", func() bool {
		jobs = strings.Fields(e.Kubectl("get", "jobs", "-o", "jsonpath={.items[*].metadata.name}"))
		return len(jobs) == 4
	})
	finished, cut := jobs[3], jobs[:3]
	stopOpenGate(e.Env, e.awaitJob(finished))
	e.AwaitWorkflow("fan-out", func(w *wfv1.Workflow) bool {
		return w.Status.Nodes.Any(func(n wfv1.NodeStatus) bool { return n.Type == wfv1.NodeTypePod && n.Succeeded() })
	})

	rules := testenv.Rules{testenv.Allow("jobs.batch", "list", "patch"), testenv.Allow("workflows.argoproj.io", "get", "list"), testenv.Allow("events", "create")}
	user := newCLIUser(t, e.Env, rules)
	assert.Contains(t, user.run(3, "stop", "wf/fan-out", "--owned").Stderr, "run argo stop or argo terminate first")
	assert.Contains(t, user.run(2, "stop", "pod/fan-out", "--owned").Stderr, "--owned takes one workflow")
	assert.Contains(t, user.run(1, "stop", "wf/typo", "--owned").Stderr, "workflow typo not found")
	e.argo("stop", "fan-out")
	handler := e.StepPod("fan-out", "gated")
	assert.Contains(t, user.run(1, "stop", "wf/fan-out", "--owned", "--timeout=2s").Stderr, "exit handlers may need")
	stopOpenGate(e.Env, handler)
	assert.Equal(t, 3, strings.Count(user.run(0, "stop", "wf/fan-out", "--owned", "--dry-run").Stdout, "would be suspended (dry run)"))
	assert.Empty(t, user.proxy.Requests(apiproxy.Writes))
	assert.Contains(t, newCLIUser(t, e.Env, rules.Without("jobs", "patch")).run(1, "stop", "wf/fan-out", "--owned").Stderr, `cannot patch resource "jobs"`)

	var stopped []string
	for _, result := range cliItems[stop.OwnedResult](t, user.run(0, "stop", "wf/fan-out", "--owned", "-o", "json")) {
		assert.Equal(t, stop.Stopped, result.Outcome)
		assert.False(t, slices.ContainsFunc(e.jobPods(result.Name), func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }))
		stopped = append(stopped, result.Name)
	}
	assert.ElementsMatch(t, cut, stopped)
	assert.False(t, e.suspended(finished))
	assert.Len(t, workflowEvents(e.Env, "fan-out"), 1)
	assert.Equal(t, 3, strings.Count(user.run(0, "stop", "wf/fan-out", "--owned").Stdout, "already stopped"))
}

func TestStopOwnedGoesOnToTheGrandchildren(t *testing.T) {
	e := newOwning(t)
	e.Submit("testdata/owned/parent.yaml", onlyStep("child"))
	e.awaitJob("grandchild")
	e.argo("terminate", "parent")
	user := newCLIUser(t, e.Env, append(stopOwnedRules(), viewRules()...))
	result := user.run(0, "stop", "wf/parent", "--owned")
	assert.Equal(t, "wf/child shut down\njob/grandchild suspended\n", result.Stdout)
	assert.True(t, e.suspended("grandchild"))

	_, resume, _ := strings.Cut(result.Stderr, "To resume one: ")
	paste(t, e.Env, resume)
	e.awaitJob("grandchild")
	_, work := user.leftRunning("status", "wf/parent")
	assert.Equal(t, map[string]string{"grandchild": "CutOff StopOwnedOff 1"}, gistsOf(work))
	assert.Equal(t, "child", work["grandchild"].Workflow)
}

func TestALaterRunThatAppliesASuspendedJobGetsItBack(t *testing.T) {
	e := newOwning(t)
	submit := func(name string) {
		e.Submit("testdata/owned/pair.yaml", testenv.Named(name), withWorkflowAnnotation(team.StopOwnedKey, "true"), func(w *wfv1.Workflow) {
			tasks := &w.Spec.Templates[0].DAG.Tasks
			*tasks, (*tasks)[0].Arguments.Parameters[0].Value = (*tasks)[:1], wfv1.AnyStringPtr("nightly")
			w.Spec.Arguments.Parameters[0].Value = wfv1.AnyStringPtr("apply")
		})
	}
	unentitled := e.StartPodsweep()
	submit("first")
	e.awaitJob("nightly")
	e.terminate("first")
	assert.Equal(t, "JobsDenied", awaitWorkflowEvent(e.Env, "first", "SuspendJob").Reason)
	unentitled.Kill()

	e.startPodsweep()
	e.awaitSuspended("nightly")
	submit("second")
	stopOpenGate(e.Env, e.awaitJob("nightly"))
	e.AwaitPhase("second", wfv1.WorkflowSucceeded)
}

func TestACustomResourceWithPodsIsReportedAndNotTouched(t *testing.T) {
	e := newOwning(t)
	e.Kubectl("apply", "-f", "testdata/owned/trainer.yaml")
	e.Kubectl("wait", "--for=condition=Established", "-f", "testdata/owned/trainer.yaml")
	podsweep := e.startPodsweep("--stop-owned")
	e.Submit("testdata/owned/training.yaml")
	owner := metav1.OwnerReference{APIVersion: "podsweep.test/v1", Kind: "Trainer", Name: "model"}
	e.Await("the Trainer", func() bool {
		owner.UID = types.UID(e.Kubectl("get", "trainer/model", "--ignore-not-found", "-o", "jsonpath={.metadata.uid}"))
		return owner.UID != ""
	})
	// As its operator would: a Job, and a driver pod that owns an executor.
	e.createJob("model-worker", owner)
	create := func(name string, spec corev1.PodSpec, owner metav1.OwnerReference) *corev1.Pod {
		pod, err := e.Pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{owner}}, Spec: spec}, metav1.CreateOptions{})
		require.NoError(t, err)
		return pod
	}
	driver := create("driver", idlePod(), owner)
	create("executor", idlePod(), metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: driver.Name, UID: driver.UID})
	e.awaitJob("model-worker")
	e.terminate("training")

	blind := newCLIUser(t, e.Env, viewRules()).run(0, "report")
	assert.Contains(t, blind.Stdout, "There may be more")
	assert.Contains(t, blind.Stderr, "Owners of kind Trainer.podsweep.test cannot be read")
	viewer := newCLIUser(t, e.Env, append(viewRules(), testenv.Allow("trainers.podsweep.test", "list")))
	_, work := viewer.leftRunning("report")
	require.Equal(t, map[string]string{"model": "CutOff OtherKind 3"}, gistsOf(work))

	asOperator(t, e.Env, "stop", "wf/training", "--owned")
	e.Consistently("podsweep leaves it", severalLooks, func() bool { return len(podsweep.Proxy.Requests(ownedWrites)) == 0 && !e.suspended("model-worker") })
	paste(t, e.Env, work["model"].Command)
	e.Await("its pods to go", func() bool {
		all, _ := viewer.leftRunning("status", "wf/training")
		return all.Pods == 0
	})
}

func TestAJobThatIsReplacedWhileItsPatchIsOnItsWayRunsOn(t *testing.T) {
	e := newOwning(t)
	podsweep, open := e.holdSuspension()

	e.Kubectl("delete", "job", "pair-job")
	namesake := e.createJob("pair-job")
	open()
	podsweep.AwaitOutput("job/pair-job", `"outcome":"conflict"`)
	e.awaitEnd("pair-child")
	assert.Equal(t, namesake.Spec, e.job("pair-job").Spec)
	assert.Empty(t, e.job("pair-job").Annotations)
}

func TestARetryThatComesDuringTheStopKeepsItsChildAndGetsItsJobBack(t *testing.T) {
	e := newOwning(t)
	podsweep, open := e.holdSuspension()

	e.argo("retry", "pair")
	open()
	podsweep.AwaitOutput("Resumed job/pair-job")
	assert.False(t, e.suspended("pair-job"))
	assert.Empty(t, podsweep.Proxy.Requests(ownedWrites.Named("pair-child")))
}
