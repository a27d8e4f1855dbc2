//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestStopEscalatesToTheKubelet(t *testing.T) {
	const grace = 4
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep("--unknown-sidecar-wait=4s")
	deaf := e.Submit(meshed, testenv.Named("deaf"), withSidecars(deafProxy), withGrace(grace), withArchivedLogs)
	noShell := e.Submit(meshed, testenv.Named("no-shell"), withSidecars(noShellProxy), withGrace(grace), withArchivedLogs)
	noGrace := e.Submit(meshed, testenv.Named("no-grace"), withSidecars(deafProxy), withGrace(0))
	useless := e.Submit(meshed, testenv.Named("useless-command"), withAnnotation(killCmd+"proxy", `["touch", "/tmp/stop"]`), withGrace(1))

	// A sidecar that ignores TERM gets its full grace, and then the kubelet's KILL.
	pod := meshedSucceeds(t, e, deaf)
	record := argo.StopRecordOf(pod, "proxy")
	assert.Empty(t, record.Undeliverable)
	assert.GreaterOrEqual(t, record.KubeletStop.Sub(record.Term), grace*time.Second)
	assert.Equal(t, cluster.BusyboxImage, record.Image)
	assert.EqualValues(t, 137, testenv.Status(pod, "proxy").State.Terminated.ExitCode)
	assert.Contains(t, e.Logs(deaf, "proxy"), "got TERM")
	assertLogSaved(t, e, deaf, deaf, "working")
	assert.Equal(t, "KubeletStop", e.AwaitEvent(deaf, "TermIgnored").Action)
	assert.Contains(t, awaitWorkflowEvent(e, deaf, "KubeletStop").Message, "InvalidImageName or image pull Event on the pod is expected")

	// One with no shell gets its wait and then the kubelet's TERM, with no retries first.
	pod = meshedSucceeds(t, e, noShell)
	record = argo.StopRecordOf(pod, "proxy")
	assert.NotEmpty(t, record.Undeliverable)
	assert.GreaterOrEqual(t, record.KubeletStop.Sub(testenv.Status(pod, "main").State.Terminated.FinishedAt.Time), 4*time.Second)
	assert.Zero(t, testenv.Status(pod, "proxy").State.Terminated.ExitCode)
	assert.Len(t, stopExecs(podsweep, noShell, "proxy"), 1)
	assertLogSaved(t, e, noShell, noShell, "working")
	e.AwaitEvent(noShell, "TermUndeliverable")

	assert.NotZero(t, argo.StopRecordOf(meshedSucceeds(t, e, noGrace), "proxy").KubeletStop)

	// A command that exits 0 proves nothing.
	record = argo.StopRecordOf(meshedSucceeds(t, e, useless), "proxy")
	assert.Empty(t, record.Undeliverable)
	assert.NotZero(t, record.KubeletStop)
}

func TestStopRunsTheRightKillCommand(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep("--config", "testdata/stop/recipes.yaml", "--unknown-sidecar-wait=0s")

	good := map[string][]string{
		"verb":    {"kill", "-15", "1"},
		"literal": {"sh", "-c", "kill 1"},
		"recipe":  {"/sidecar", "-signal", "15"},
		"dies":    {"sh", "-c", "kill -15 1; sleep 600"},
	}
	annotations := map[string]string{
		"verb": `["kill", "-%d", "1"]`, "literal": `["sh", "-c", "kill 1"]`, "dies": `["sh", "-c", "kill -%d 1; sleep 600"]`,
		"stray": `["sh", "-c", "kill -%d %s"]`, "empty": `[]`, "garbage": "kill \x1b[2J 1",
	}
	var sidecars []string
	var changes []func(*wfv1.Workflow)
	for _, name := range []string{"verb", "literal", "recipe", "dies", "stray", "empty", "garbage"} {
		sidecars = append(sidecars, fmt.Sprintf(`{name: %s, image: %q, command: [/sidecar]}`, name, cluster.BusyboxImage))
		if annotation, ok := annotations[name]; ok {
			changes = append(changes, withAnnotation(killCmd+name, annotation))
		}
	}
	// On a busy node, the status of so many containers can be ten seconds late.
	name := e.Submit(meshed, append(changes, withGrace(25), withSidecars("["+strings.Join(sidecars, ",")+"]"))...)
	pod := meshedSucceeds(t, e, name)

	for container, argv := range good {
		execs := stopExecs(podsweep, name, container)
		require.NotEmpty(t, execs, container)
		assert.Equal(t, argv, execs[0].Query["command"], container)
		assert.Zero(t, argo.StopRecordOf(pod, container).KubeletStop, container)
	}
	for _, container := range []string{"stray", "empty", "garbage"} {
		assert.Empty(t, stopExecs(podsweep, name, container), container)
		assert.NotZero(t, argo.StopRecordOf(pod, container).KubeletStop, container)
		e.Await("an Event that names the annotation of "+container, func() bool {
			for _, event := range e.Events(name) {
				if event.Reason == "BadKillCommand" && strings.Contains(event.Message, killCmd+container) {
					return assert.NotContains(t, event.Message, "\x1b")
				}
			}
			return false
		})
	}
	assert.NotContains(t, podsweep.Output(), "\x1b")
}

func TestStopCopesWithAdmission(t *testing.T) {
	e := parallel(t)
	var fixed atomic.Bool
	e.OnPodUpdate(func(old, pod *corev1.Pod) error {
		for i, c := range pod.Spec.Containers {
			switch {
			case c.Image == old.Spec.Containers[i].Image:
			case pod.Name == "parses" && strings.Contains(c.Image, "@sha256:"):
			case pod.Name == "rewrites":
				pod.Spec.Containers[i].Image = cluster.SidecarImage
			case !fixed.Load():
				return errors.New("only signed images")
			}
		}
		return nil
	})
	e.StartArgo(noArgoCleanup)
	podsweep := startWithoutEphemeral(e, "--unknown-sidecar-wait=0s")
	parses := e.Submit(meshed, testenv.Named("parses"), withSidecars(noShellProxy), withGrace(2))
	rewrites := e.Submit(meshed, testenv.Named("rewrites"), withSidecars(deafProxy), withGrace(1))
	refuses := e.Submit(meshed, testenv.Named("refuses"), withSidecars(noShellProxy), withGrace(2))
	recorded := e.Submit("testdata/stop/daemon.yaml", ungated)

	pod := meshedSucceeds(t, e, parses)
	assert.Equal(t, "podsweep.test/sidecar@sha256:"+strings.Repeat("0", 64), pod.Spec.Containers[2].Image)

	// The daemon's result is recorded, so a deadline may fail its pod.
	daemon := e.AwaitPod(e.StepPod(recorded, "server"), testenv.Terminated("main"))
	assert.True(t, testenv.LabelledCompleted(daemon))
	assert.Equal(t, ptr.To[int64](1), daemon.Spec.ActiveDeadlineSeconds)
	assert.Equal(t, "Deadline", e.AwaitEvent(daemon.Name, "KubeletStopRefused").Action)
	assert.Contains(t, awaitWorkflowEvent(e, daemon.OwnerReferences[0].Name, "Deadline").Message, "Set a deadline on pod "+daemon.Name)
	stopAllNodesSucceeded(t, e.AwaitPhase(recorded, wfv1.WorkflowSucceeded))

	// These two are not recorded, so all that is left is to say why.
	for name, cause := range map[string]string{rewrites: "admission rewrites the image of proxy", refuses: "only signed images"} {
		event := e.AwaitEvent(name, "KubeletStopRefused")
		assert.Equal(t, "Stuck", event.Action)
		assert.Contains(t, event.Message, cause)
		assert.Contains(t, event.Message, "allow it")
		pod := e.Pod(name)
		assert.Nil(t, pod.Spec.ActiveDeadlineSeconds)
		assert.True(t, testenv.Running("proxy")(pod))
		assert.Zero(t, testenv.Status(pod, "proxy").RestartCount)
	}
	assert.Equal(t, cluster.BusyboxImage, e.Pod(rewrites).Spec.Containers[2].Image)
	assert.EqualValues(t, 2, podsweep.Metric("podsweep_stuck_pods", "reason=KubeletStopRefused"))

	// A restart neither repeats the Events nor forgets to try again.
	fixed.Store(true)
	podsweep.Restart()
	meshedSucceeds(t, e, refuses)
	assert.NotContains(t, e.AwaitEvent(refuses, "RefusalLifted").Message, "only signed images")
	count := 0
	for _, event := range e.Events(rewrites) {
		if event.Source.Component == "podsweep" {
			count += int(event.Count)
		}
	}
	assert.Equal(t, 1, count)
}

func TestStopWithoutTheKubeletStopPatchesNoImage(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := startWithoutEphemeral(e, "--kubelet-stop=false", "--unknown-sidecar-wait=0s")
	name := e.Submit(meshed, withSidecars(noShellProxy), withGrace(2))

	assert.Contains(t, e.AwaitEvent(name, "KubeletStopDisabled").Message, "--kubelet-stop (Helm: config.kubeletStop)")
	assert.Contains(t, awaitWorkflowEvent(e, name, "Stuck").Message, "Found pod "+name+" stuck")
	assert.True(t, testenv.Running("proxy")(e.Pod(name)))
	patches := podsweep.Proxy.Requests(podPatches)
	require.NotEmpty(t, patches)
	for _, patch := range patches {
		assert.NotContains(t, string(patch.Body), `"containers"`)
	}
}
