//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// In each of these tests, stopping a container at the usual time would cost something that Argo alone keeps.

func TestStopLetsAnExitHookRunAfterArgoStop(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	u := newCLIUser(t, e, cliRules())
	name := e.Submit("testdata/stop/exit-hook.yaml")
	hook := e.StepPod(name, "teardown")
	gate := e.ContainerProcess(hook, "gate")

	e.Shutdown(name, wfv1.ShutdownStrategyStop)
	e.Consistently("the hook's pod stays", 8*time.Second, func() bool { return gate.Alive() && !terminating(e.Pod(hook)) })
	assert.Contains(t, u.run(3, "stop", hook).Stderr, "is still working")
	u.run(3, "delete", hook)
	assert.Empty(t, podsweep.Proxy.Requests(apiproxy.Writes.Named(hook)))

	stopOpenGateOf(e, hook, "gate")
	assert.Zero(t, testenv.Status(e.AwaitPod(hook, stopPodEnded), "main").State.Terminated.ExitCode)
	assert.Contains(t, e.Logs(hook, "main"), "torn down")
}

func TestStopOfAPendingStepDoesNotFailItsExitHook(t *testing.T) {
	t.Parallel()
	for cleaner, stock := range map[string]bool{"stock": true, "podsweep": false} {
		t.Run(cleaner, func(t *testing.T) {
			e := parallel(t)
			// Either cleanup has until Argo's next look at the workflow, which by default is 10 s away.
			options := testenv.Options{Env: []string{testenv.RealPace}}
			// Below its limit, Argo's throttler may have it look again at once, before any label can land.
			atItsLimit := map[string]string{"parallelism": "1"}
			if !stock {
				options.Args = []string{noArgoCleanup}
				e.StartPodsweep("--instance-id=", "--gc-delete-delay=5s")
			}
			e.StartArgoWith(testenv.ArgoOptions{Options: options, Config: atItsLimit})
			name := e.Submit("testdata/stop/pending-with-hook.yaml")
			gate := e.ContainerProcess(e.StepPod(name, "work"), "gate")

			e.Shutdown(name, wfv1.ShutdownStrategyStop)
			nodes := e.AwaitPhase(name, wfv1.WorkflowFailed).Status.Nodes
			require.True(t, gate.Alive(), "the pod stayed Pending throughout")
			assert.Equal(t, wfv1.NodeSucceeded, nodes.FindByName(name+".work.onExit").Phase)
		})
	}
}

func TestStopLetsAStepFinishThatOutlivesItsWorkflow(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep("--log-level=debug")
	name := e.Submit("testdata/stop/endless.yaml")
	stopAwaitWork(e, name)
	// This is how Argo leaves a workflow after an error of its own: ended, with its nodes still Running.
	e.Kubectl("patch", "workflow", name, "--type=merge", "--patch", fmt.Sprintf(
		`{"metadata": {"labels": {"workflows.argoproj.io/completed": "true"}}, "status": {"phase": "Error", "finishedAt": %q}}`, time.Now().UTC().Format(time.RFC3339)))

	podsweep.AwaitOutput(name, "RunsToItsEnd")
	assert.Empty(t, podsweep.Proxy.Requests(apiproxy.Writes.Named(name)))
	e.Shutdown(name, wfv1.ShutdownStrategyTerminate)
	e.AwaitPod(name, stopPodEnded)
}

func TestStopLetsCollectorsReport(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	withShell := withSidecars(collector("collector", cluster.BusyboxImage))
	letFinish := withAnnotation("podsweep/let-finish", "other, collector")
	names := []string{
		e.Submit(meshed, testenv.Named("no-op"), withShell, withAnnotation(killCmd+"collector", `["true"]`), withGrace(1)),
		e.Submit(meshed, testenv.Named("annotated"), withShell, letFinish, withGrace(1)),
	}
	terminated := e.Submit(meshed, testenv.Named("terminated"), withShell, letFinish, withGrace(1))

	for _, name := range append(names, terminated) {
		e.AwaitPod(name, testenv.Terminated(testenv.Uploader()))
	}
	e.Consistently("the collectors are left alone", 6*time.Second, func() bool {
		return !strings.Contains(podsweep.Output(), `"action":"KubeletStop"`)
	})
	assert.Contains(t, newCLIUser(t, e, cliRules()).run(3, "stop", "annotated").Stderr, "left to finish by itself (collector)")
	for _, name := range names {
		stopOpenGateOf(e, name, "collector")
		meshedSucceeds(t, e, name)
		assert.Contains(t, e.Logs(name, "collector"), "reported", name)
	}

	e.Shutdown(terminated, wfv1.ShutdownStrategyTerminate)
	e.AwaitPod(terminated, stopPodEnded)
	assert.NotContains(t, e.Logs(terminated, "collector"), "reported")
}

func TestStopFollowsRecipesAndEndsTheNetworkLast(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep("--config", "testdata/stop/recipes.yaml")
	// Nothing here may wait for the grace, which is longer than the test.
	name := e.Submit(meshed, withGrace(3600), withSidecars(`
- {name: mesh, image: "podsweep.test/busybox:1", command: [/sidecar]}
- {name: daprd, image: "podsweep.test/sidecar:1"}
- {name: known, image: "podsweep.test/sidecar:1"}
- name: vault-agent
  image: "podsweep.test/busybox:1"
  command: [/sidecar]
  lifecycle: {preStop: {exec: {command: [sh, -c, "echo revoked > /proc/1/fd/1; sleep 2"]}}}`))

	pod := meshedSucceeds(t, e, name)
	for _, container := range []string{"daprd", "known", "vault-agent"} {
		assert.Empty(t, stopExecs(podsweep, name, container), container)
		assert.NotZero(t, argo.StopRecordOf(pod, container).KubeletStop, container)
		assert.Equal(t, 1, strings.Count(e.Logs(name, container), "got TERM"), container)
	}
	assert.Contains(t, e.Logs(name, "vault-agent"), "revoked")
	for _, network := range []string{"mesh", "daprd"} {
		for _, other := range []string{"known", "vault-agent"} {
			assert.True(t, e.AwaitTERM(name, network).After(e.AwaitTERM(name, other)), "%s outlives %s", network, other)
		}
	}
}

func TestStopDoesNotMakeAResourceStepRunAgain(t *testing.T) {
	e := parallel(t)
	e.Kubectl("create", "role", "apply", "--verb=create,get", "--resource=configmaps")
	e.Kubectl("create", "rolebinding", "apply", "--role=apply", "--serviceaccount="+e.Namespace+":default")
	e.StartArgo(noArgoCleanup)
	e.StartPodsweep("--unknown-sidecar-wait=0s")
	applied := func(name string) int {
		return len(strings.Fields(e.Kubectl("get", "configmaps", "--selector=applied-by="+name, "--output=name")))
	}
	deaf := e.Submit("testdata/stop/resource.yaml", testenv.Named("deaf"))
	// Nobody knows how this one takes the kubelet's TERM. As it happens, it would fail the step.
	noShell := e.Submit("testdata/stop/resource.yaml", testenv.Named("no-shell"), withSidecars(`{name: proxy, image: "podsweep.test/sidecar:1", args: [-exit-code=143]}`))
	// The remedy that the Event names.
	archived := e.Submit("testdata/stop/resource.yaml", testenv.Named("archived"), withArchivedLogs)

	for _, name := range []string{deaf, noShell} {
		pod := e.StepPod(name, "main")
		assert.Contains(t, e.AwaitEvent(pod, "StopWouldFailStep").Message, "archiveLogs")
		assert.True(t, testenv.Running("proxy")(e.Pod(pod)))
	}
	stopOpenGateOf(e, e.StepPod(deaf, "main"), "proxy")
	e.AwaitPhase(deaf, wfv1.WorkflowSucceeded)
	e.AwaitPhase(archived, wfv1.WorkflowSucceeded)
	for _, name := range []string{deaf, noShell, archived} {
		assert.Equal(t, 1, applied(name), name)
	}
}

func TestStopLetsTheUploadFinishBeforeTheDeadline(t *testing.T) {
	t.Parallel()
	collected := func(w *wfv1.Workflow) { w.Spec.PodGC = gcAtOnce() }
	terminate := func(e *testenv.Env) (workflow, pod string) {
		name := e.Submit("testdata/stop/endless.yaml", withArchivedLogs, withGrace(1), collected, func(w *wfv1.Workflow) {
			w.Spec.Templates[0].Container.Command = []string{"/sidecar", "-ignore-term"}
		})
		stopAwaitWork(e, name)
		e.Shutdown(name, wfv1.ShutdownStrategyTerminate)
		return name, name
	}
	for name, start := range map[string]func(*testenv.Env) (workflow, pod string){
		"refused": func(e *testenv.Env) (string, string) {
			refuseImagePatches(e, "only signed images")
			e.StartPodsweep()
			return terminate(e)
		},
		"disabled": func(e *testenv.Env) (string, string) {
			e.StartPodsweep("--kubelet-stop=false")
			return terminate(e)
		},
		"restarts": func(e *testenv.Env) (string, string) {
			e.StartPodsweep()
			name := e.Submit("testdata/stop/daemon.yaml", ungated, collected, func(w *wfv1.Workflow) {
				server := &w.Spec.Templates[slices.IndexFunc(w.Spec.Templates, func(t wfv1.Template) bool { return t.Daemon != nil })]
				server.PodSpecPatch, server.ArchiveLocation = "restartPolicy: OnFailure", &wfv1.ArtifactLocation{ArchiveLogs: ptr.To(true)}
			})
			return name, e.StepPod(name, "server")
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.StartArgo(noArgoCleanup)
			release := e.Bucket.Hold()
			workflow, pod := start(e)
			e.Await("the upload to begin", func() bool { return e.Bucket.Waiting() > 0 })
			e.Consistently("the uploader outlives the grace", 6*time.Second, e.ContainerProcess(pod, testenv.Uploader()).Alive)
			main := e.ContainerProcess(pod, "main")

			release()
			e.AwaitPodGone(pod)
			assertLogSaved(t, e, workflow, pod, "up")
			assert.False(t, main.Alive())
		})
	}
}

func TestStopDoesNotHideADaemonFromArgosGC(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"observe", "off"} {
		t.Run(mode, func(t *testing.T) {
			e := parallel(t)
			e.StartArgo()
			podsweep := e.StartPodsweep("--gc", mode)
			name := e.Submit("testdata/stop/daemon.yaml", func(w *wfv1.Workflow) {
				w.Spec.PodGC = gcRule(wfv1.PodGCOnWorkflowCompletion, "0s")
				w.GetTemplateByName("client").Container.Command = []string{"true"}
			})
			daemon := e.StepPod(name, "server")
			podsweep.AwaitOutput(daemon, `"outcome":"done"`)
			e.Consistently("Argo still sees the daemon", 4*time.Second, func() bool { return !testenv.LabelledCompleted(e.Pod(daemon)) })

			stopOpenGate(e, e.StepPod(name, "later"))
			stopAllNodesSucceeded(t, e.AwaitPhase(name, wfv1.WorkflowSucceeded))
			e.Await("Argo to delete every pod", func() bool { return len(e.WorkflowPods(name)) == 0 })
		})
	}
}

func TestStopEndsStepsWhoseTemplateIsNotInThePod(t *testing.T) {
	e := parallel(t)
	// Argo puts such a template in a ConfigMap.
	account := e.NewAccount(append(e.ArgoRules(), testenv.Allow("configmaps", "create")))
	e.StartArgoWith(testenv.ArgoOptions{Options: testenv.Options{Account: account, Args: []string{noArgoCleanup}}})
	e.StartPodsweep()
	large := withAnnotation("podsweep.test/ballast", strings.Repeat("x", 132<<10))
	patched := e.Submit(meshed, large, withSidecars(""), withPodSpec(`containers: [{name: added, image: "podsweep.test/busybox:1", command: [/sidecar]}]`))
	set := e.Submit("testdata/stop/container-set.yaml", large)

	meshedSucceeds(t, e, patched)
	e.AwaitPhase(set, wfv1.WorkflowFailed)
	assert.Contains(t, e.Logs(set, "endless"), "got TERM")
	assert.Contains(t, e.Kubectl("get", "pod", set, "--output=json"), `"value": "offloaded"`)
}

func TestStopEndsADeclaredSidecarThatOutlivesMain(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	e.StartPodsweep()
	meshedSucceeds(t, e, e.Submit(meshed, withSidecars(""), withGrace(2), func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Sidecars = []wfv1.UserContainer{{Container: corev1.Container{
			Name: "declared", Image: cluster.BusyboxImage, Command: []string{"/sidecar", "-ignore-term"},
		}}}
	}))
}
