//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// In each of these tests, a healthy Argo would signal a container too.

func TestAProxyOutlivesTheUploadBesideAHealthyArgo(t *testing.T) {
	e := parallel(t)
	controller, podsweep := startRealArgo(e, true), e.StartPodsweep()
	release := e.Bucket.Hold()
	name := e.Submit(meshed, gated, withArchivedLogs, withAnnotation(killCmd+"proxy", `["kill", "-%d", "1"]`))
	proxy := e.ContainerProcess(name, "proxy")
	awaitLook(e, name)
	stopOpenGate(e, name)

	// The uploader comes after the proxy in Argo's round.
	e.Await("Argo to signal the pod", func() bool { return len(stopExecs(controller, name, testenv.Uploader())) > 0 })
	require.Empty(t, stopExecs(controller, name, "proxy"))
	require.True(t, proxy.Alive())

	release()
	meshedSucceeds(t, e, name)
	assertLogSaved(t, e, name, name, "working")
	assert.Equal(t, 1, terms(e, name, "proxy"))
	require.Len(t, stopExecs(podsweep, name, "proxy"), 1)
	assert.Equal(t, []string{"kill", "-15", "1"}, stopExecs(podsweep, name, "proxy")[0].Query["command"], "the command that the claim carries")
}

func TestAnUploadFinishesInAPodThatSharesItsProcesses(t *testing.T) {
	e := parallel(t)
	controller := startRealArgo(e, false)
	e.StartPodsweep()
	release := e.Bucket.Hold()
	// Nothing here may wait for the grace, which is longer than the test.
	name := e.Submit(meshed, gated, withArchivedLogs, withPodSpec("shareProcessNamespace: true\nterminationGracePeriodSeconds: 3600"))
	uploader := e.ContainerProcess(name, testenv.Uploader())
	awaitLook(e, name)
	stopOpenGate(e, name)
	e.AwaitPod(name, testenv.Terminated("main"))
	e.Consistently("the uploader outlives Argo's next look", 13*time.Second, uploader.Alive)

	release()
	assert.NotZero(t, argo.StopRecordOf(meshedSucceeds(t, e, name), "proxy").KubeletStop)
	assertLogSaved(t, e, name, name, "working")
	assert.Empty(t, controller.Proxy.Requests(apiproxy.Execs))
}

func TestLetFinishIsEnoughByItself(t *testing.T) {
	e := parallel(t)
	controller := startRealArgo(e, false)
	e.StartPodsweep()
	name := e.Submit(meshed, withSidecars(collector("collector", cluster.BusyboxImage)), withAnnotation("podsweep/let-finish", "collector"), withGrace(1))
	process := e.ContainerProcess(name, "collector")
	e.AwaitPod(name, testenv.Terminated(testenv.Uploader()))
	e.Consistently("the collector outlives Argo's next look", 13*time.Second, process.Alive)

	stopOpenGateOf(e, name, "collector")
	meshedSucceeds(t, e, name)
	assert.Contains(t, e.Logs(name, "collector"), "reported")
	assert.Empty(t, stopExecs(controller, name, "collector"))
}

// It runs alone, since a wait that is starved of CPU for ten seconds rightly gets TERM.
func TestAStepWithASidecarCostsOneExecAndThreeWrites(t *testing.T) {
	e := alone(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	name := e.Submit(meshed)
	e.AwaitPod(name, testenv.LabelledCompleted)
	podsweep.AwaitOutput(`"action":"Label"`, `"outcome":"done"`)

	assert.Len(t, podsweep.Proxy.Requests(apiproxy.Execs), 1)
	// A write that meets a conflict is made again, so they are counted by what they wrote.
	pod := e.Pod(name)
	assert.Equal(t, "claimed by podsweep", pod.Annotations[killCmd+"proxy"])
	assert.NotZero(t, argo.StopRecordOf(pod, "proxy").Term)
	assert.EqualValues(t, 3, podsweep.Metric("podsweep_actions_total", "outcome=done"), "the claim, TERM with its record, and the label")
}

func TestNoClaimOutlivesPodsweepsWordToSignal(t *testing.T) {
	t.Parallel()
	unclaimed := func(pod *corev1.Pod) bool { return !claimed("proxy")(pod) }
	kill := func(e *testenv.Env, podsweep *testenv.Process, step heldStep) {
		podsweep.Kill()
		require.True(t, claimed("proxy")(e.Pod(step.name)))
	}
	for name, interrupt := range map[string]func(*testenv.Env, *testenv.Process, heldStep){
		"ended": func(_ *testenv.Env, podsweep *testenv.Process, _ heldStep) {
			podsweep.Signal(syscall.SIGTERM)
			podsweep.AwaitExit()
		},
		"paused": func(e *testenv.Env, _ *testenv.Process, _ heldStep) { asOperator(t, e, "pause") },
		"observed by its team": func(e *testenv.Env, _ *testenv.Process, step heldStep) {
			e.Kubectl("annotate", "workflow", step.name, "podsweep/stop=observe")
		},
		"killed and back to observe": func(e *testenv.Env, podsweep *testenv.Process, step heldStep) {
			kill(e, podsweep, step)
			e.StartPodsweep("--stop=observe")
		},
		"killed for good": func(e *testenv.Env, podsweep *testenv.Process, step heldStep) {
			kill(e, podsweep, step)
			assert.Equal(t, "Gave back the claims on 1 pod.\n", asOperator(t, e, "unclaim"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			controller, podsweep := e.StartArgo(), e.StartPodsweep()
			const command = `["kill", "1"]`
			step := holdClaim(e, controller, withAnnotation(killCmd+"proxy", command))
			interrupt(e, podsweep, step)
			assert.Equal(t, command, e.AwaitPod(step.name, unclaimed).Annotations[killCmd+"proxy"])
			step.ends()
			assert.Empty(t, stopExecs(podsweep, step.name, "proxy"))
		})
	}

	t.Run("killed and back", func(t *testing.T) {
		e := parallel(t)
		controller, podsweep := e.StartArgo(), e.StartPodsweep()
		step := holdClaim(e, controller)
		kill(e, podsweep, step)
		step.release()
		e.AwaitPod(step.name, testenv.Terminated(testenv.Uploader()))
		e.StartPodsweep()
		meshedSucceeds(t, e, step.name)
		assert.Equal(t, 1, terms(e, step.name, "proxy"))
	})
}

func TestInstallsThatSplitTheNamespacesGiveBackOnlyTheirOwnClaims(t *testing.T) {
	e := parallel(t)
	start := func(selector string) *testenv.Process {
		return e.StartPodsweep("--namespace-selector", selector, "--log-level=debug")
	}
	e.Kubectl("label", "namespace", e.Namespace, "podsweep.test/install=ours")
	start("podsweep.test/install=ours")
	step := holdClaim(e, e.StartArgo())

	other := start("podsweep.test/install=other")
	other.AwaitOutput(step.name, "NamespaceNotSelected")
	other.Signal(syscall.SIGTERM)
	other.AwaitExit()
	assert.Empty(t, other.Proxy.Requests(podWrites))
	config := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(config, []byte("namespaceSelector: podsweep.test/install=other\n"), 0o600))
	assert.Equal(t, "Gave back the claims on 0 pods.\n", asOperator(t, e, "unclaim", "--config", config))

	e.Kubectl("label", "namespace", e.Namespace, "podsweep.test/install-")
	e.AwaitPod(step.name, func(pod *corev1.Pod) bool { return !claimed("proxy")(pod) })
	step.ends()
}

func TestCLIStopClaimsTooAndGivesBackWhenItEnds(t *testing.T) {
	e := parallel(t)
	controller := startRealArgo(e, true)
	release := e.Bucket.Hold()
	name := e.Submit(meshed, withArchivedLogs, withGrace(3600), func(w *wfv1.Workflow) { w.Spec.Templates[0].Container.Command = []string{"/sidecar"} })
	stopAwaitWork(e, name)
	awaitLook(e, name)
	u := newCLIUser(t, e, cliRules())

	first := u.spawn("stop", name, "--even-if-working")
	e.AwaitPod(name, claimed("proxy"))
	e.Await("Argo to signal the pod", func() bool { return len(stopExecs(controller, name, testenv.Uploader())) > 0 })
	assert.Empty(t, stopExecs(controller, name, "proxy"))
	first.Signal(syscall.SIGINT)
	first.AwaitExit()
	assert.False(t, claimed("proxy")(e.Pod(name)))

	// Whoever is first now, the command does not wait out Argo's grace, which is longer than the test.
	release()
	u.run(0, "stop", name, "--even-if-working")
}

func TestArgoEndsTheSidecarThatPodsweepMayNotClaimOrReach(t *testing.T) {
	e := parallel(t)
	controller, podsweep := e.StartArgo(), e.StartPodsweep()
	podsweep.Proxy.On(apiproxy.Execs.Named("forbidden"), apiproxy.Refuse(http.StatusForbidden))
	podsweep.Proxy.On(podPatches.Named("unclaimable"), apiproxy.Refuse(http.StatusForbidden))
	for _, name := range []string{"forbidden", "unclaimable"} {
		e.Submit(meshed, testenv.Named(name), withGrace(3600))
	}
	for _, name := range []string{"forbidden", "unclaimable"} {
		meshedSucceeds(t, e, name)
		assert.NotEmpty(t, stopExecs(controller, name, "proxy"), name)
	}
	assert.Empty(t, stopExecs(podsweep, "unclaimable", "proxy"), "Argo has the first grace period")
}
