//go:build e2e

package e2e

import (
	"net/http"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestTeamSettingsAreFollowedWithNoRestart(t *testing.T) {
	e := parallel(t)
	annotate := func(kind, name, annotation string) { e.Kubectl("annotate", "--overwrite", kind, name, annotation) }
	annotate("namespace", e.Namespace, "podsweep/retain-failed=7d")
	for _, name := range []string{"a", "b", "c"} {
		failedSteps(e, name, 1)
	}
	// Until the Namespace is read, the operator's period must not count.
	proxy := e.NewProxy()
	unreadable := proxy.On(func(r apiproxy.Request) bool { return r.Resource == "namespaces" }, apiproxy.Refuse(http.StatusInternalServerError))
	podsweep := spawnListening(e, testenv.Options{Proxy: proxy, Args: []string{"run", "-n", e.Namespace, "--argo-namespace", e.Namespace, "--retain-failed=0s"}})
	e.Await("a few tries", func() bool { return unreadable.Hits() > 2 })
	unreadable.Remove()
	gcAwaitPods(t, e, podsweep, []string{"a-0", "b-0", "c-0"}, nil)

	annotate("workflow", "a", "podsweep/retain-failed=0s")
	e.AwaitPodGone("a-0")
	assert.Contains(t, awaitWorkflowEvent(e, "a", "Delete").Message, "set by the Workflow")

	annotate("workflow", "b", "podsweep/gc=observe")
	annotate("pod", "c-0", "podsweep/retain-failed=off")
	annotate("workflow", "b", "podsweep/retain-failed=0s")
	podsweep.AwaitOutput("Would act", "pod=b-0")
	assert.Zero(t, podsweep.Metric("podsweep_observed_oldest_seconds"), "a team's choice alerts no operator")
	failedSteps(e, "d", 1)
	annotate("namespace", e.Namespace, "podsweep/retain-failed-")
	gcAwaitPods(t, e, podsweep, []string{"b-0", "c-0"}, nil)
	podsweep.Kill()

	annotate("namespace", e.Namespace, "podsweep/keep=true")
	podsweep = e.StartPodsweep("--retain-failed=0s", "--team-settings=false")
	gcAwaitPods(t, e, podsweep, []string{"b-0", "c-0"}, nil)
	annotate("namespace", e.Namespace, "podsweep/keep-")
	gcAwaitPods(t, e, podsweep, nil, nil)
}

func TestTeamKeepHoldsWhenItsRoleArrivesLate(t *testing.T) {
	e := parallel(t)
	late := testenv.New(t, shared)
	e.Kubectl("annotate", "namespace", late.Namespace, "podsweep/keep=true")
	failedSteps(late, "kept", 1)
	account := e.NewAccount(testenv.PodsweepRules())
	podsweep := e.StartPodsweepWith(testenv.Options{Account: account, Args: []string{"-n", late.Namespace, "--retain-failed=0s"}})
	account.Grant(late.Namespace, testenv.PodsweepRules())
	late.AwaitPod("kept-0", testenv.LabelledCompleted)
	assert.Empty(t, podsweep.Proxy.Requests(podDeletes))
}

func TestTeamAnnotationThatDoesNotParseDeletesNothingAndGetsOneEvent(t *testing.T) {
	e := parallel(t)
	e.CreateSteps(testenv.StepOptions{Name: "workflow", Count: 3, Small: true, Workflow: func(w *wfv1.Workflow) {
		w.Annotations = map[string]string{"podsweep/retain-failed": "a week\x1b[2J"}
	}}).Record(wfv1.WorkflowFailed)
	e.CreateSteps(testenv.StepOptions{Name: "pods", Count: 3, Small: true, Pod: func(_ int, pod *corev1.Pod) {
		pod.Annotations["podsweep/gc"] = "enforce"
	}}).Record(wfv1.WorkflowFailed)
	failedSteps(e, "sound", 1)
	podsweep := e.StartPodsweep("--retain-failed=0s")
	labelled, untouched := []string{"workflow-0", "workflow-1", "workflow-2"}, []string{"pods-0", "pods-1", "pods-2"}
	gcAwaitPods(t, e, podsweep, labelled, untouched)

	e.Kubectl("annotate", "namespace", e.Namespace, "podsweep/keep=maybe")
	bad := func() []corev1.Event { return e.EventsWhere("reason=BadAnnotation") }
	e.Await("an Event for each", func() bool { return len(bad()) >= 3 })
	failedSteps(e, "later", 1)
	podsweep.Restart()
	gcAwaitPods(t, e, podsweep, append(labelled, "later-0"), untouched)

	messages := map[string]string{}
	for _, event := range bad() {
		messages[event.InvolvedObject.Name] = event.Message
	}
	require.Len(t, bad(), 3)
	assert.Contains(t, messages["workflow"], `podsweep/retain-failed is "a week\x1b[2J": want a duration with its unit, such as`)
	assert.Contains(t, messages["pods"], `podsweep/gc is "enforce": want observe or off`)
	assert.Contains(t, messages[e.Namespace], `podsweep/keep is "maybe": want true or false`)
}

func TestTeamCanHaveOneStepsPodDeletedEarly(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	e.StartPodsweep()
	name := e.Submit("testdata/gc/early.yaml")
	waiting := e.StepPod(name, "wait-for-the-test")
	e.AwaitPod(waiting, testenv.Running("main"))
	assert.Contains(t, awaitWorkflowEvent(e, name, "Delete").Message, "set by the pod")
	e.Await("only the waiting step's pod to be left", func() bool { return len(e.WorkflowPods(name)) == 1 })

	stopOpenGate(e, waiting)
	stopAllNodesSucceeded(t, e.AwaitPhase(name, wfv1.WorkflowSucceeded))
	e.AwaitPod(waiting, testenv.LabelledCompleted)
	assert.Len(t, e.WorkflowPods(name), 1, "the step did not run again")
}

// Only this test's namespaces can match, so serving the whole cluster disturbs no other test.
func TestNamespaceSelectorIsFollowedWithNoRestart(t *testing.T) {
	e := parallel(t)
	account := e.NewAccount(nil)
	account.Grant("", append(testenv.PodsweepRules(), testenv.Allow("namespaces", "list")))
	chosen := "podsweep.test/served=" + e.Namespace
	podsweep := spawnListening(e, testenv.Options{Account: account, Args: []string{"run", "--argo-namespace", e.Namespace, "--namespace-selector", chosen, "--log-level=debug"}})
	awaitReady(e, podsweep)

	team := testenv.New(t, shared)
	failedSteps(team, "first", 1)
	podsweep.AwaitOutput("namespace="+team.Namespace, "NamespaceNotSelected")
	e.Kubectl("label", "namespace", team.Namespace, chosen)
	team.AwaitPod("first-0", testenv.LabelledCompleted)

	e.Kubectl("label", "namespace", team.Namespace, "podsweep.test/served-")
	failedSteps(team, "second", 1)
	podsweep.AwaitOutput("namespace="+team.Namespace, "pod=second-0", "NamespaceNotSelected")
	e.Consistently("it leaves every other pod alone", 2*time.Second, func() bool { return len(podsweep.Proxy.Requests(podWrites)) == 1 })
}
