//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

// refuseDeletes returns once admission refuses to delete the pod, and any other in its namespace.
func refuseDeletes(t *testing.T, e *testenv.Env, pod string) {
	t.Helper()
	e.Kubectl("apply", "--filename", tempFile(t, strings.ReplaceAll(string(readFile(t, "testdata/control/no-deletes.yaml")), "${namespace}", e.Namespace)))
	t.Cleanup(func() {
		admission := e.Cluster.Kube.AdmissionregistrationV1()
		assert.NoError(t, admission.ValidatingAdmissionPolicyBindings().Delete(context.Background(), e.Namespace, metav1.DeleteOptions{}))
		assert.NoError(t, admission.ValidatingAdmissionPolicies().Delete(context.Background(), e.Namespace, metav1.DeleteOptions{}))
	})
	e.Await("the policy", func() bool {
		return e.Pods.Delete(t.Context(), pod, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	})
}

func TestChartCapIsUsedUpNeitherByOneTeamNorByRefusals(t *testing.T) {
	e := parallel(t)
	hasty, guarded := testenv.New(t, shared), testenv.New(t, shared)
	hasty.Kubectl("annotate", "namespace", hasty.Namespace, "podsweep/retain-failed=0s")
	failedAgo(hasty, "hasty", 8, time.Minute)
	failedAgo(guarded, "guarded", 10, day)
	refuseDeletes(t, guarded, "guarded-0")
	installChart(t, e, fmt.Sprintf("config.namespaces={%s,%s,%s}", e.Namespace, hasty.Namespace, guarded.Namespace), "config.retainFailed=1h", "config.maxDeletes=3/1d")
	awaitLeft := func(in *testenv.Env, pods int) {
		in.Await(fmt.Sprint(pods, " pods to be left, with their labels"), func() bool {
			labelled, _ := gcPods(t, in)
			return len(labelled) == pods && len(podNames(t, in)) == pods
		})
	}
	scrape := func() string {
		return e.Kubectl("get", "--raw", "/api/v1/namespaces/"+e.Namespace+"/pods/"+chartPod(t, e, "controller")+":9477/proxy/metrics")
	}

	awaitLeft(hasty, 5)
	awaitLeaderLog(t, e, "usedBy="+hasty.Namespace)
	hasty.Await("the Event", func() bool { return len(hasty.EventsWhere("reason=CapReached")) > 0 })
	assert.Contains(t, hasty.EventsWhere("reason=CapReached,involvedObject.kind=Workflow")[0].Message, "podsweep resume --cap -n "+hasty.Namespace)
	assert.Contains(t, scrape(), fmt.Sprintf(`podsweep_cap_reached{cap="team",workflow_namespace=%q} 1`, hasty.Namespace))
	assert.Contains(t, guarded.AwaitEvent("guarded-9", "ActionFailing").Message, "pods stay for the auditors")
	assert.NotRegexp(t, `cap="shared".* 1\n`, scrape())
	team := newCLIUser(t, hasty, viewRules())
	team.argoNamespace = e.Namespace
	assert.Equal(t, "Paused Delete Retention CapReached", gistOf(team.status()[podNames(t, hasty)[0]]))

	failedAgo(e, "routine", 5, day)
	awaitLeft(e, 2)
	awaitLeaderLog(t, e, "usedBy="+e.Namespace+"\n")
	assert.Contains(t, scrape(), fmt.Sprintf(`podsweep_cap_reached{cap="shared",workflow_namespace=%q} 1`, e.Namespace))
	assert.Regexp(t, "WARN +Install .*at its cap on deletes for all, used up by "+e.Namespace+", and for what was asked for in "+hasty.Namespace,
		e.Run("podsweep", "doctor", "-n", e.Namespace, "--argo-namespace", e.Namespace).Stdout)

	assert.Contains(t, asOperator(t, e, "resume"), "At their own cap, until podsweep resume --cap -n NAMESPACE: "+hasty.Namespace)
	awaitLeft(e, 0)
	assert.Len(t, podNames(t, hasty), 5)
	assert.Contains(t, e.Run("podsweep", "resume", "-n", guarded.Namespace).Stderr, "no install that has namespace "+guarded.Namespace+" at its cap")

	asOperator(t, e, "pause", "--stop")
	assert.Contains(t, hasty.Run("podsweep", "resume", "--dry-run", "-n", hasty.Namespace).Stderr, "more than is left of the cap of 3/1d")
	assert.Regexp(t, `(?s)stopping is paused.*with a new count.*At once: Delete 5 pods`, asOperator(t, hasty, "resume"))
	awaitLeft(hasty, 2)
	assert.Len(t, podNames(t, guarded), 10)
}

func TestADeleteThatTheServerFailsDoesNotCountUnlessItWasMade(t *testing.T) {
	e := parallel(t)
	proxy := e.NewProxy()
	// That is the answer while an admission webhook is down.
	failing := proxy.On(podDeletes.Named("failing"), apiproxy.Refuse(http.StatusInternalServerError))
	podsweep := e.StartPodsweepWith(testenv.Options{Proxy: proxy, Args: []string{"--retain-failed=0s", "--max-deletes=2/1h"}})
	hanging := proxy.On(podDeletes.Named("hanging"), apiproxy.Swallow)
	for name, fault := range map[string]*apiproxy.Rule{"failing": failing, "hanging": hanging} {
		failedSteps(e, name, 3)
		e.Await("more attempts than the cap allows deletes", func() bool { return fault.Hits() > 2 })
		assert.Zero(t, podsweep.Metric("podsweep_paused"))
		e.Kubectl("annotate", "workflow", name, "podsweep/keep=true")
	}

	proxy.On(podDeletes.Named("unanswered"), func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		forward.ServeHTTP(httptest.NewRecorder(), r)
		apiproxy.Refuse(http.StatusInternalServerError)(w, r, forward)
	})
	failedSteps(e, "unanswered", 4)
	podsweep.AwaitOutput("Reached --max-deletes")
	assert.Len(t, e.WorkflowPods("unanswered"), 2)
}

func TestVersion1OfAStateAtItsCapStaysSo(t *testing.T) {
	e := parallel(t)
	e.Kubectl("create", "configmap", "state", "--from-literal=capReached=true", "--from-literal=pauseStop=true", "--from-literal=settings=retainFailed: 1h",
		`--from-literal=state={"version":1,"stopPaused":true,"gcPaused":false}`)
	e.Kubectl("annotate", "namespace", e.Namespace, "podsweep/retain-failed=0s")
	failedSteps(e, "teams", 1)
	podsweep := e.StartPodsweep("--state-configmap=state", "--max-deletes=5/1h")
	gcAwaitPods(t, e, podsweep, []string{"teams-0"}, nil)
	assert.EqualValues(t, 2, podsweep.Metric("podsweep_paused"))
	assert.EqualValues(t, 1, podsweep.Metric("podsweep_cap_reached", "cap=shared"), "the alert goes on")
	asOperator(t, e, "resume")
	e.AwaitPodGone("teams-0")
}

func TestAForceDeleteGoesAheadOfABacklog(t *testing.T) {
	const backlog = 600
	e := parallel(t)
	node := gcCreateNode(t, e, "lost", corev1.ConditionFalse)
	e.CreateSteps(testenv.StepOptions{Name: "lost", Small: true, Pod: func(_ int, pod *corev1.Pod) {
		gcSeemRunning(pod)
		pod.Spec.NodeName, pod.Spec.TerminationGracePeriodSeconds = node, ptr.To[int64](1)
	}}).Record(wfv1.WorkflowRunning)
	require.NoError(t, e.Pods.Delete(t.Context(), "lost-0", metav1.DeleteOptions{}))
	steps := e.CreateSteps(testenv.StepOptions{Name: "backlog", Count: backlog, Small: true})
	account, proxy := e.NewAccount(testenv.PodsweepRules()), e.NewProxy()
	account.Grant(metav1.NamespaceAll, testenv.Rules{testenv.Allow("nodes", "get")})
	gate, open := apiproxy.Gate()
	reads := proxy.On(apiproxy.Is("get", "nodes"), gate)
	// At this pace the backlog lasts for minutes, and a read of the cluster node for seconds.
	podsweep := e.StartPodsweepWith(testenv.Options{Account: account, Proxy: proxy, Args: []string{"--force-delete-lost-after=0s", "--qps=2", "--burst=50"}})
	e.Await("the read", func() bool { return reads.Held() > 0 })
	steps.Record(wfv1.WorkflowSucceeded)
	e.Await("the backlog", func() bool { return podsweep.Metric("podsweep_queue_depth") > 500 })
	open()
	e.AwaitPodGone("lost-0")
	assert.Positive(t, podsweep.Metric("podsweep_queue_depth"))
}
