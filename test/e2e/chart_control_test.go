//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/test/testenv"
)

const purge = 2000

// purgeLeft takes its time, as a stream of such lists would slow the other tests.
func purgeLeft(t *testing.T, e *testenv.Env) int {
	t.Helper()
	time.Sleep(time.Second)
	return len(e.WorkflowPods("purge"))
}

// killLeader returns once another process leads.
func killLeader(t *testing.T, e *testenv.Env) {
	t.Helper()
	holder := awaitLeaseHolder(t, e, chartRelease)
	leader, _, _ := strings.Cut(holder, "_")
	require.NoError(t, syscall.Kill(e.ContainerProcess(leader, "podsweep").PID, syscall.SIGKILL))
	e.Await("another leader", func() bool { return !slices.Contains([]string{"", holder}, leaseHolder(t, e, chartRelease)) })
}

// awaitLeaderLog waits for a line from the pod that leads, which may change meanwhile.
func awaitLeaderLog(t *testing.T, e *testenv.Env, text string) {
	t.Helper()
	e.Await("the leader to log "+text, func() bool {
		leader, _, _ := strings.Cut(leaseHolder(t, e, chartRelease), "_")
		// A pod can take the Lease before its status says that it runs, and the kubelet serves no log until then.
		current := slices.ContainsFunc(chartPods(t, e, "controller"), func(pod corev1.Pod) bool {
			return pod.Name == leader && testenv.Running("podsweep")(&pod)
		})
		return current && strings.Contains(e.Logs(leader, "podsweep"), text)
	})
}

func TestChartPauseHaltsAPurgeThroughAKillAndAnUpgrade(t *testing.T) {
	e := parallel(t)
	values := []string{"singleNamespace=true", "replicas=2", "admissionPolicy.enabled=true", "config.retainFailed=0s"}
	steps := e.CreateSteps(testenv.StepOptions{Name: "purge", Count: purge, Small: true})
	assert.Contains(t, installChart(t, e, values...), "WARNING: config.retainFailed is zero")
	first, rest, _ := strings.Cut(e.Logs(chartPods(t, e, "controller")[0].Name, "podsweep"), "\n")
	assert.Regexp(t, "forceDeleteLostAfter=off .*gc=enforce .*maxDeletes=off .*retainFailed=0s retainSucceeded=off", first)
	assert.Contains(t, rest, "A retention period of 0s deletes")

	steps.Record(wfv1.WorkflowFailed)
	e.Await("the purge to be under way", func() bool { return purgeLeft(t, e) < purge*9/10 })
	asked := time.Now()
	assert.Contains(t, asOperator(t, e, "pause", "--reason", "bad retention"), "stopping is paused, and GC is paused")
	took := time.Since(asked)
	// Any write to a pod would change its version.
	written := func() (versions []string) {
		for _, pod := range e.WorkflowPods("purge") {
			versions = append(versions, pod.ResourceVersion)
		}
		for _, event := range e.EventsWhere("source=podsweep") {
			versions = append(versions, event.ResourceVersion)
		}
		return versions
	}
	paused, left := written(), purgeLeft(t, e)
	require.Positive(t, left, "the purge was over before the pause")
	// On a busy machine the pause may cut off a delete whose answer is late, or the last Event. It then follows the resume.
	onRecord := deletesOnRecord(workflowEvents(e, "purge"))
	assert.Positive(t, onRecord)
	t.Logf("paused in %s, with %d pods deleted and %d on record", took, purge-left, onRecord)

	killLeader(t, e)
	awaitLeaderLog(t, e, "bad retention")
	installChart(t, e, append(values, "config.qps=0")...)
	awaitLeaderLog(t, e, "Read Argo's settings")
	e.Consistently("nothing is written", 3*time.Second, func() bool { return slices.Equal(paused, written()) })

	assert.Contains(t, asOperator(t, e, "resume"), "stopping is not paused, and GC is not paused")
	e.Await("the purge to end", func() bool { return purgeLeft(t, e) == 0 })
	e.Await("the record to add up", func() bool {
		return deletesOnRecord(workflowEvents(e, "purge")) >= purge-2*settings.Default().Workers
	})
	assert.LessOrEqual(t, deletesOnRecord(workflowEvents(e, "purge")), purge)
	assert.LessOrEqual(t, len(workflowEvents(e, "purge")), 9)
	assert.Contains(t, workflowEvents(e, "purge")[0].Message, "a retention period of 0s, set by the operator")
}

func TestChartCapStopsAPurgeAcrossARestart(t *testing.T) {
	// A restart counts the rest of a block as deleted.
	const limit, block = 400, 400 / 20
	e := parallel(t)
	steps := e.CreateSteps(testenv.StepOptions{Name: "purge", Count: purge, Small: true})
	installChart(t, e, "singleNamespace=true", "replicas=2", "config.retainFailed=0s", "config.maxDeletes=400/1d", "config.qps=30", "config.burst=5")
	reached := func() bool { return stateOf(t, e, chartState)["capReached"] == "true" }
	// The deletes that were granted last may still be on their way.
	settled := func() (deleted int) {
		e.Await("the cap", reached)
		e.Await("the deletes to end", func() bool {
			before := purgeLeft(t, e)
			time.Sleep(time.Second)
			deleted = purge - purgeLeft(t, e)
			return deleted == purge-before
		})
		return deleted
	}

	steps.Record(wfv1.WorkflowFailed)
	e.Await("the purge to be under way", func() bool { return purgeLeft(t, e) < purge-block })
	require.False(t, reached(), "the cap was reached before the kill")
	killLeader(t, e)
	deleted := settled()
	t.Logf("a cap of %d stopped at %d", limit, deleted)
	assert.LessOrEqual(t, deleted, limit)
	assert.GreaterOrEqual(t, deleted, limit-block-settings.Default().Workers)

	leader, _, _ := strings.Cut(awaitLeaseHolder(t, e, chartRelease), "_")
	require.NoError(t, e.Pods.Delete(t.Context(), leader, metav1.DeleteOptions{}))
	e.CreateSteps(testenv.StepOptions{Name: "routine", Small: true, PodGC: gcAtOnce()}).Record(wfv1.WorkflowFailed)
	e.AwaitPodGone(leader)
	awaitLeaderLog(t, e, "Read Argo's settings")
	e.AwaitPodGone("routine-0")
	leader, _, _ = strings.Cut(awaitLeaseHolder(t, e, chartRelease), "_")
	scraped := e.Kubectl("get", "--raw", "/api/v1/namespaces/"+e.Namespace+"/pods/"+leader+":9477/proxy/metrics")
	assert.Contains(t, scraped, `podsweep_paused{work="cap"} 1`, "the series of the alert's rule test")
	assert.Equal(t, deleted, settled())

	assert.Contains(t, asOperator(t, e, "resume", "--gc"), "with a new count")
	assert.Equal(t, deleted+limit, settled())
}

func TestChartKeepsAPauseWhenItsManifestsAreAppliedAgain(t *testing.T) {
	e := parallel(t)
	// The user ID is one that OpenShift might assign.
	sync := func(command []string, values ...string) {
		values = append(values, "singleNamespace=true", "config.retainFailed=0s", "config.retainSucceeded=7d", "podSecurityContext.runAsUser=1000680000")
		manifests := e.Helm(slices.Concat([]string{"template", chartRelease, chartDir, "--kube-version=1.34.0"}, chartImage(t), chartValues(values...))...)
		e.Kubectl(append(command, "--filename", tempFile(t, manifests))...)
		e.Kubectl("rollout", "status", "deployment/"+chartRelease)
	}
	anyone := e.NewAccount(nil).Kubeconfig(nil)
	readAsAnyone := func(key string) string {
		return e.Kubectl("--kubeconfig", anyone, "get", "configmap", chartState, "--output=jsonpath={.data."+key+"}")
	}
	// The published settings are a config file.
	assertPublishes := func(key string) {
		assert.Regexp(t, "retainSucceeded: (7d|1w)", readAsAnyone(key))
		asOperator(t, e, "status", "--config", tempFile(t, readAsAnyone(key)))
	}

	sync([]string{"apply"}, "config.dryRun=true")
	assertPublishes("dryRunSettings")
	assert.Contains(t, asOperator(t, e, "pause"), "is a dry run")
	failedSteps(e, "doomed", 1)

	sync([]string{"apply"}, "resources.limits.memory=512Mi")
	e.Await("the controller to confirm the pause", func() bool {
		return strings.Contains(readAsAnyone("state"), `"gcPaused":true`) && readAsAnyone("settings") != ""
	})
	assertPublishes("settings")
	assert.Empty(t, readAsAnyone("dryRunSettings"))
	for _, command := range [][]string{{"apply", "--server-side", "--force-conflicts"}, {"replace"}} {
		sync(command, "resources.limits.memory=512Mi")
		e.Await("the pause to be there", func() bool { return readAsAnyone("pauseGC") == "true" && readAsAnyone("settings") != "" })
	}
	e.Consistently("the pod stays", time.Second, func() bool { return len(e.WorkflowPods("doomed")) == 1 })

	// As docs/reference/formats.md has it.
	e.Kubectl("patch", "configmap", chartState, "--field-manager=podsweep", "--patch", `{"data": {"pauseStop": "false", "pauseGC": "false", "capReached": "false"}}`)
	e.AwaitPodGone("doomed-0")
}

func TestChartServesTheRestWhenANamespaceIsDeleted(t *testing.T) {
	e := parallel(t)
	lost := testenv.New(t, shared)
	installChart(t, e, "config.namespaces={"+lost.Namespace+","+e.Namespace+"}")
	e.Kubectl("delete", "namespace", lost.Namespace)
	e.Kubectl("rollout", "restart", "deployment/"+chartRelease)
	awaitLeaderLog(t, e, "Going on without a namespace that is deleted or forbidden")
	failedSteps(e, "served", 1)
	e.AwaitPod("served-0", testenv.LabelledCompleted)

	// The way out that docs/operations.md gives. The test's pod must not get the controller's sidecar.
	e.Helm("upgrade", chartRelease, chartDir, "--wait", "--reset-then-reuse-values", "--set", "config.namespaces={"+e.Namespace+"}",
		"--set-json", `podAnnotations={"podsweep.test/inject": "{name: proxy, image: podsweep.test/busybox:1, command: [/sidecar], securityContext: {runAsUser: 1}}"}`)
	assert.Len(t, e.Pod(chartPod(t, e, "controller")).Spec.Containers, 2)
	e.Helm("test", chartRelease)
	assert.Equal(t, "false", e.Pod(chartRelease + "-test").Labels["sidecar.istio.io/inject"])
}
