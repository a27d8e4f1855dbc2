//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/command/pause"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func aboutState(r apiproxy.Request) bool {
	return r.Resource == "configmaps" && (r.Name == "state" || r.Query.Get("fieldSelector") == "metadata.name=state")
}

func TestPauseHaltsEachHalfApartAndCutsOffAStalledExec(t *testing.T) {
	e := parallel(t)
	steps := e.CreateSteps(testenv.StepOptions{Name: "leftover", Small: true, Pod: func(_ int, pod *corev1.Pod) { gcReallyRun(pod) }})
	e.AwaitLog("leftover-0", "main", "up")
	podsweep := e.StartPodsweep("--retain-failed=0s", "--exec-timeout=1h")
	stalled := podsweep.Proxy.On(apiproxy.Execs, apiproxy.Swallow)
	steps.Record(wfv1.WorkflowSucceeded)
	e.Await("an exec to stall", func() bool { return stalled.Held() > 0 })

	assert.Contains(t, asOperator(t, e, "pause", "--stop", "--reason=\x1b[2Jlook\nhere"), "stopping is paused, and GC is not paused.\nReason: \\x1b[2Jlook\\nhere\n")
	e.Await("the exec's socket to close", func() bool { return stalled.Held() == 0 })
	stalled.Remove()
	assert.NotContains(t, podsweep.Output(), "\x1b")
	failedSteps(e, "first", 1)
	e.AwaitPodGone("first-0")
	assert.Empty(t, podsweep.Proxy.Requests(podWrites.Named("leftover")), "an exec that was cut off is not recorded as undeliverable")
	assert.EqualValues(t, 1, podsweep.Metric("podsweep_paused"))

	asOperator(t, e, "pause", "--gc")
	assert.Contains(t, asOperator(t, e, "resume", "--stop"), "stopping is not paused, and GC is paused.\nReason")
	failedSteps(e, "second", 1)
	e.AwaitPod("leftover-0", testenv.Terminated("main"))
	e.Consistently("GC waits", 2*time.Second, func() bool { return len(podsweep.Proxy.Requests(podWrites.Named("second"))) == 0 })
	assert.NotContains(t, asOperator(t, e, "resume"), "Reason")
	e.AwaitPodGone("second-0")
}

func TestPauseLastsWhileItsSwitchCannotBeRead(t *testing.T) {
	e := parallel(t)
	e.Kubectl("create", "configmap", "state")
	podsweep := e.StartPodsweep("--retain-failed=0s", "--state-configmap=state")
	asOperator(t, e, "pause")
	failedSteps(e, "doomed", 1)
	// A stuck pod's Event is a write too.
	e.CreateSteps(testenv.StepOptions{Name: "unreadable", PodGC: gcRule("Sometimes", "")})
	staysPaused := func(p *testenv.Process) {
		t.Helper()
		e.Consistently("nothing is written", 2*time.Second, func() bool {
			return len(p.Proxy.Requests(podWrites))+len(p.Proxy.Requests(apiproxy.Is("create", "events"))) == 0
		})
	}

	for _, code := range []int{http.StatusForbidden, http.StatusInternalServerError, http.StatusNotFound} {
		refusal := podsweep.Proxy.On(aboutState, apiproxy.Refuse(code))
		podsweep.Proxy.ExpireWatches("configmaps")
		e.Await("a read to fail", func() bool { return refusal.Hits() > 0 })
		staysPaused(podsweep)
		refusal.Remove()
	}
	e.Kubectl("delete", "configmap", "state")
	podsweep.AwaitOutput("Found no ConfigMap for the pause")
	staysPaused(podsweep)

	successor := spawnListening(e, testenv.Options{Args: []string{"run", "-n", e.Namespace, "--argo-namespace", e.Namespace, "--retain-failed=0s", "--state-configmap=state"}})
	successor.AwaitOutput("Found no ConfigMap for the pause")
	staysPaused(successor)
	status, _ := successor.Get("/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.EqualValues(t, 2, successor.Metric("podsweep_paused"))
	successor.Kill()

	e.Kubectl("create", "configmap", "state")
	e.Await("the pause to be restored", func() bool { return stateOf(t, e, "state")["pauseGC"] == "true" })
	staysPaused(podsweep)
	asOperator(t, e, "resume")
	e.AwaitPodGone("doomed-0")
	e.AwaitEvent("unreadable-0", "WorkflowUnreadable")
}

func TestRunBeginsOnceItsStateConfigMapIsThere(t *testing.T) {
	e := parallel(t)
	failedSteps(e, "waiting", 1)
	podsweep := spawnListening(e, testenv.Options{Args: []string{"run", "-n", e.Namespace, "--argo-namespace", e.Namespace, "--state-configmap=state"}})
	podsweep.AwaitOutput("Found no ConfigMap for the pause", "kubectl create configmap --namespace "+e.Namespace+" state")
	e.Kubectl("create", "configmap", "state")
	e.AwaitPod("waiting-0", testenv.LabelledCompleted)
}

func TestPauseFindsTheInstallOrSaysHowToPickOne(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, testenv.Rules{testenv.Allow("configmaps", "list", "patch")})
	assert.Contains(t, u.run(1, "pause").Stderr, "found no install in namespace "+e.Namespace)
	assert.Contains(t, u.run(1, "pause", "--install", testenv.ArgoConfigMap).Stderr, "found no install")

	installs := func() []string {
		return strings.Fields(e.Kubectl("get", "configmaps", "--selector=podsweep/state", "--output=jsonpath={.items[*].metadata.name}"))
	}
	first := e.StartPodsweep("--selector=team=a")
	name := e.Namespace + "/" + installs()[0]
	assert.True(t, cliItems[pause.Answer](t, u.run(0, "pause", "--output=json"))[0].GCPaused)
	assert.Contains(t, u.run(0, "pause", "--reason", strings.Repeat("é", 1025)).Stdout, "Reason: "+strings.Repeat("é", 510)+"...\n")

	second := e.StartPodsweep("--selector=team=b")
	refusal := u.run(1, "resume").Stderr
	require.Equal(t, 2, strings.Count(refusal, "--install "+e.Namespace+"/"), refusal)
	assert.Contains(t, refusal, "for "+e.Namespace+" team=a)")
	// The admin's current namespace is another, and other tests have installs too.
	assert.Contains(t, e.Run("podsweep", "resume").Stderr, "--install "+name+" (")
	assert.Zero(t, second.Metric("podsweep_paused"))

	first.Kill()
	assert.Contains(t, u.run(1, "resume", "--install", name, "--timeout=2s").Stderr, "is stored in ConfigMap "+name+", but no controller has confirmed it")
}

func TestCapDeletesNothingThatItCannotCount(t *testing.T) {
	e := parallel(t)
	e.Kubectl("create", "configmap", "state")
	proxy := e.NewProxy()
	refusal := proxy.On(apiproxy.Is("patch", "configmaps"), apiproxy.Refuse(http.StatusInternalServerError))
	podsweep := e.StartPodsweepWith(testenv.Options{Proxy: proxy, Args: []string{"--retain-failed=0s", "--max-deletes=2/1h", "--state-configmap=state"}})
	failedSteps(e, "doomed", 3)
	podsweep.AwaitOutput("doomed", "count a delete against the cap")
	assert.Empty(t, proxy.Requests(podDeletes))

	refusal.Remove()
	podsweep.AwaitOutput("doomed", "Labelled pod")
	gcAwaitIdle(e, podsweep)
	assert.Len(t, proxy.Requests(apiproxy.Is("patch", "pods")), 1)
	assert.Len(t, e.WorkflowPods("doomed"), 1)
	e.Await("the pause to be stored", func() bool { return stateOf(t, e, "state")["capReached"] == "true" })
}

func TestRunWithoutItsOptionalRightsSaysOnceWhatItCannotDo(t *testing.T) {
	e := parallel(t)
	least := testenv.PodsweepRules().Without("namespaces").Without("configmaps", "create", "patch")
	for name, rules := range map[string]testenv.Rules{"all": least, "no-configmaps": least.Without("configmaps")} {
		podsweep := e.StartPodsweepWith(testenv.Options{Account: e.NewAccount(rules), Args: []string{"--retain-failed=0s", "--instance-id=", "--gc-delete-delay=0s", "--gc-grace-period=1s"}})
		e.CreateSteps(testenv.StepOptions{Name: name, Count: 2, Small: true, PodGC: gcAtOnce()}).Record(wfv1.WorkflowFailed)
		gcAwaitPods(t, e, podsweep, nil, nil)
		for _, line := range []string{"Going on without podsweep pause", "Making none of the deletes that Argo would not make"} {
			assert.Equal(t, 1, strings.Count(podsweep.Output(), line), line)
		}
		_, metrics := podsweep.Get("/metrics")
		assert.NotRegexp(t, `podsweep_watch_up{.*} 0`, metrics, "no alert fires")
		podsweep.Kill()
	}
	result := e.PodsweepWith(testenv.Options{Account: e.NewAccount(least), Args: []string{"run", "--listen=", "-n", e.Namespace, "--max-deletes=1/1h", "--namespace-selector=a"}})
	assert.Regexp(t, "missing permission to patch configmaps .* get namespaces", result.Stderr)
}

// It runs alone, since that last write has only a moment.
func TestPauseAndShutdownFirstTellTheWorkflowOfEveryDelete(t *testing.T) {
	const count = 10
	e := alone(t)
	podsweep := e.StartPodsweep("--retain-failed=0s")
	for name, halt := range map[string]func(){
		"paused": func() {
			asOperator(t, e, "pause")
			asOperator(t, e, "resume")
		},
		"ended": func() {
			podsweep.Signal(syscall.SIGTERM)
			podsweep.AwaitExit()
			podsweep.Restart()
		},
	} {
		failedSteps(e, name, count)
		e.Await("the pods to go", func() bool { return len(e.WorkflowPods(name)) == 0 })
		gcAwaitIdle(e, podsweep)
		halt()
		assert.Equal(t, count, deletesOnRecord(workflowEvents(e, name)), name)
	}
}
