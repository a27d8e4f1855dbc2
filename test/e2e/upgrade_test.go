//go:build e2e && upgrade

package e2e

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

var released = flag.String("released", "", "folder with the source of the last release, and its podsweep")

func releasedChart() string { return filepath.Join(*released, "charts/podsweep") }

func TestUpgradeInTheMiddleOfAStopLosesNothing(t *testing.T) {
	const grace = 45
	e := parallel(t)
	loadReleased(t)
	e.StartArgo(noArgoCleanup)
	installChartFrom(t, e, releasedChart(), "singleNamespace=true")
	e.Helm("upgrade", chartRelease, releasedChart(), "--wait", "--reuse-values", "--set=image.repository=released")
	awaitLeaderLog(t, e, "Leading")
	old := chartPod(t, e, "controller")

	name := e.Submit("testdata/chart/deaf-sidecar.yaml", withGrace(grace), withArchivedLogs, func(w *wfv1.Workflow) { w.Spec.PodGC = nil })
	termed := e.AwaitTERM(name, "proxy")
	e.AwaitPod(name, func(pod *corev1.Pod) bool { return pod.Annotations["stop.podsweep/proxy"] != "" })
	// This leaves any values that the new chart adds unset.
	e.Helm("upgrade", chartRelease, chartDir, "--wait", "--reuse-values", "--set=image.repository=podsweep")
	e.AwaitPodGone(old)
	require.NotContains(t, e.Pod(name).Annotations["stop.podsweep/proxy"], "kubeletStop", "the stop had gone on before the upgrade")
	assert.Equal(t, 1, strings.Count(e.Logs(name, "proxy"), "got TERM"))

	event := awaitWorkflowEvent(e, name, "KubeletStop")
	assert.GreaterOrEqual(t, event.LastTimestamp.Unix()-termed.Unix(), int64(grace), "the grace went on, and was not cut short")
	stopAllNodesSucceeded(t, e.AwaitPhase(name, wfv1.WorkflowSucceeded))
	assertLogSaved(t, e, name, name, "working")
	assert.NotContains(t, e.Logs(chartPod(t, e, "controller"), "podsweep"), "Sent TERM", "the new leader took up the record")
	asOperator(t, e, "pause")
	e.Helm("test", chartRelease)
}

func TestUpgradeOfTheImageAloneWorksUnderTheReleasedChart(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	installChartFrom(t, e, releasedChart(), "singleNamespace=true", "admissionPolicy.enabled=true", "config.retainSucceeded=1s")
	name := e.Submit("testdata/chart/deaf-sidecar.yaml", func(w *wfv1.Workflow) { w.Spec.PodGC = nil })
	e.AwaitPhase(name, wfv1.WorkflowSucceeded)
	e.AwaitPodGone(name)
	awaitWorkflowEvent(e, name, "Delete")
	e.Helm("test", chartRelease)
	for line := range strings.Lines(e.Logs(chartPod(t, e, "controller"), "podsweep")) {
		if strings.Contains(line, "level=warning") {
			assert.Contains(t, line, "action=Claim", "that chart's policy refuses claims, and nothing else")
		}
	}
}

func TestRollbackWhileClaimsAreHeldLeavesNoStepHanging(t *testing.T) {
	for name, policy := range map[string]string{"plain": "false", "confined": "true"} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			loadReleased(t)
			controller := startRealArgo(e, true)
			installChartFrom(t, e, releasedChart(), "singleNamespace=true", "admissionPolicy.enabled="+policy)
			e.Helm("upgrade", chartRelease, releasedChart(), "--wait", "--reuse-values", "--set=image.repository=released")
			old := awaitOneController(t, e)
			e.Helm("upgrade", chartRelease, chartDir, "--wait", "--reuse-values", "--set=image.repository=podsweep")
			e.AwaitPodGone(old)
			awaitLeaderLog(t, e, "Leading")
			holder := chartPod(t, e, "controller")
			step := holdClaim(e, controller, withGrace(5))

			e.Helm("rollback", chartRelease, "--wait")
			e.AwaitPodGone(holder)
			step.ends()
		})
	}
}

func loadReleased(t *testing.T) {
	t.Helper()
	require.NoError(t, shared.LoadImage(t.Context(), cluster.Image{
		Name: "podsweep.test/released:1", Files: map[string]string{"/podsweep": filepath.Join(*released, "podsweep")}, Entrypoint: []string{"/podsweep"}, User: "65532:65532",
	}))
}

func awaitOneController(t *testing.T, e *testenv.Env) string {
	t.Helper()
	e.Await("one pod of the controller to be left", func() bool {
		return len(strings.Fields(e.Kubectl("get", "pods", "--selector=app.kubernetes.io/component=controller", "--output=name"))) == 1
	})
	return chartPod(t, e, "controller")
}

func TestUpgradeOfTheImageAloneWorksInTheReleasedSidecar(t *testing.T) {
	for _, install := range []string{"namespace-install", "cluster-install"} {
		t.Run(install, func(t *testing.T) {
			e := alone(t)
			applyArgoWithSidecar(t, e, *released, install)
			e.AwaitPhase(e.Submit(meshed), wfv1.WorkflowSucceeded)
		})
	}
}

func TestUpgradeKeepsAPauseAndACapThatWasReached(t *testing.T) {
	e := parallel(t)
	loadReleased(t)
	installChartFrom(t, e, releasedChart(), "singleNamespace=true", "config.maxDeletes=2/1d")
	first := chartPod(t, e, "controller")
	e.Helm("upgrade", chartRelease, releasedChart(), "--wait", "--reuse-values", "--set=image.repository=released")
	e.AwaitPodGone(first)
	old := chartPod(t, e, "controller")
	e.Kubectl("annotate", "namespace", e.Namespace, "podsweep/retain-failed=0s")
	failedSteps(e, "doomed", 4)
	e.Await("the cap", func() bool { return stateOf(t, e, chartState)["capReached"] == "true" && len(podNames(t, e)) == 2 })
	asOperator(t, e, "pause", "--stop", "--reason=an audit")

	e.Helm("upgrade", chartRelease, chartDir, "--wait", "--reuse-values", "--set=image.repository=podsweep")
	e.AwaitPodGone(old)
	assert.Regexp(t, `(?s)stopping is paused.*an audit.*have reached the cap.*On resume: Delete 2 pods`, asOperator(t, e, "resume", "--dry-run"))
	asOperator(t, e, "resume")
	e.Await("the rest to go", func() bool { return len(podNames(t, e)) == 0 })
}
