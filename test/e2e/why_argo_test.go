//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestWorkflowsThatWaitTheirTurnAreNeverStuck(t *testing.T) {
	e := parallel(t)
	e.StartArgoWith(testenv.ArgoOptions{Config: map[string]string{"parallelism": "3"}})
	e.Submit(quickJob, testenv.Named("suspended"), func(w *wfv1.Workflow) { w.Spec.Suspend = ptr.To(true) })
	e.Submit(quickJob, testenv.Named("approval"), func(w *wfv1.Workflow) {
		w.Spec.Templates[0] = wfv1.Template{Name: "main", Suspend: &wfv1.SuspendTemplate{}}
	})
	e.Submit(quickJob, testenv.Named("retrying"), func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Container.Command = []string{"false"}
		w.Spec.Templates[0].RetryStrategy = &wfv1.RetryStrategy{Limit: ptr.To(intstr.FromInt32(1)), Backoff: &wfv1.Backoff{Duration: "2h"}}
	})
	e.AwaitPhase("suspended", wfv1.WorkflowRunning)
	e.AwaitPhase("approval", wfv1.WorkflowRunning)
	e.AwaitPhase("retrying", wfv1.WorkflowRunning)
	submitWaiter(e, quickJob, "fourth")

	a := askLater(t, e)
	a.told("suspended", why.Waiting, policy.Suspended, "waiting for 30m: it is suspended")
	a.told("approval", why.Waiting, policy.Suspended, "waiting for 30m: step approval has suspended it")
	a.told("retrying", why.Waiting, policy.RetryBackoff, "Backoff for 2 hours")
	a.told("fourth", why.Waiting, policy.ParallelismLimit, "waiting for 30m")
	assert.Empty(t, a.verdicts("--state", "stuck"))
	assert.NotContains(t, a.run(0, "status").Stderr, "No workflow pods found")
}

func TestAWorkflowThatNoControllerTakesIsStuck(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	e.Submit(quickJob, testenv.Named("unowned"), withInstance("nobody"))
	askNow(t, e).told("unowned", why.Waiting, policy.ArgosTurn)
	v := askLater(t, e).told("unowned", why.Stuck, policy.NoController, `its instance ID is "nobody", and that in Argo's ConfigMap is ""`)
	e.StartPodsweepWith(testenv.Options{Proxy: agedLong(e.NewProxy())})
	assert.Equal(t, string(policy.NoController), awaitWorkflowEvent(e, "unowned", "Stuck").Reason)
	paste(t, e, v.Root.Command)
	e.AwaitPhase("unowned", wfv1.WorkflowSucceeded)
}

func TestAWorkflowThatWasLabelledCompletedByHandIsStuck(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	e.Submit(gatedJob, testenv.Named("labelled"))
	e.AwaitWorkflow("labelled", func(w *wfv1.Workflow) bool { return w.Status.Nodes["labelled"].Phase == wfv1.NodeRunning })
	e.Kubectl("label", "workflow", "labelled", "workflows.argoproj.io/completed=true", "--overwrite")
	v := askNow(t, e).told("labelled", why.Stuck, policy.LabelledCompleted)
	paste(t, e, v.Root.Command)
	stopOpenGate(e, "labelled")
	e.AwaitPhase("labelled", wfv1.WorkflowSucceeded)
}

func TestAnOffloadedWorkflowIsStuckWhileArgoIsDown(t *testing.T) {
	e := parallel(t)
	argo := e.StartArgoWith(testenv.ArgoOptions{Offload: true})
	e.Submit(gatedJob, testenv.Named("offloaded"))
	e.AwaitPod("offloaded", testenv.Running("main"))
	e.AwaitWorkflow("offloaded", func(w *wfv1.Workflow) bool { return w.Status.IsOffloadNodeStatus() })
	a := askLater(t, e)
	a.told("offloaded", why.Working, policy.StepWorking)
	argo.Kill()
	stopOpenGate(e, "offloaded")
	a.told("offloaded", why.Stuck, policy.ArgoNotActing, "Argo has not touched it since pod offloaded ended")
	argo.Restart()
	e.AwaitPhase("offloaded", wfv1.WorkflowSucceeded)
}

func TestAWorkflowWithNoKnownCauseShowsHowLongNothingHasChanged(t *testing.T) {
	e := parallel(t)
	e.CreateSteps(testenv.StepOptions{Name: "odd", Small: true}).Record(wfv1.WorkflowRunning, func(w *wfv1.Workflow) { w.Status.Message = "new \x1b[2Jwords" })
	e.Submit(quickJob, testenv.Named("malformed"))
	e.Kubectl("patch", "workflow", "malformed", "--type=merge", "-p", `{"status": {"phase": "Running", "synchronization": 7}}`)

	askNow(t, e).told("odd", why.Working, policy.ArgosTurn)
	recent := askNow(t, e)
	backdate(recent.proxy)
	recent.told("odd", why.Waiting, policy.Unexplained, "waiting for 5m", "nothing in it has changed", `new \x1b[2Jwords`)
	a := askLater(t, e)
	a.told("odd", why.Stuck, policy.NoProgress)
	a.told("malformed", why.Stuck, policy.WorkflowUnreadable, "synchronization")
}

func TestAWorkflowWhoseLastUpdateArgoLostIsFreedByTheCommand(t *testing.T) {
	e := parallel(t)
	argo := e.StartArgo()
	e.Submit("testdata/why/three-steps.yaml", testenv.Named("lost"), func(w *wfv1.Workflow) {
		w.Spec.Suspend = ptr.To(true)
		for _, group := range w.Spec.Templates[0].Steps {
			group.Steps[0].When = "false"
		}
	})
	e.AwaitPhase("lost", wfv1.WorkflowRunning)
	refusal := argo.Proxy.On(apiproxy.Is("update", "workflows"), apiproxy.Refuse(http.StatusInternalServerError))
	e.Kubectl("patch", "workflow", "lost", "--type=merge", "-p", `{"spec": {"suspend": null}}`)
	argo.AwaitOutput("Error updating workflow")
	v := askLater(t, e).told("lost", why.Stuck, policy.NoProgress)
	refusal.Remove()
	paste(t, e, v.Root.Command)
	e.AwaitPhase("lost", wfv1.WorkflowSucceeded)
}

func TestAQuotaIsQuotedAndStuckOnlyIfItWillNeverHaveRoom(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	createQuota(e, "pods=1")
	e.Submit(gatedJob, testenv.Named("first"))
	e.AwaitPod("first")
	e.Submit(quickJob, testenv.Named("second"))
	a := askLater(t, e)
	a.told("second", why.Waiting, policy.CreationRefused, "exceeded quota: small, requested: pods=1, used: pods=1, limited: pods=1")
	e.Kubectl("patch", "quota", "small", "-p", `{"spec": {"hard": {"pods": "0"}}}`)
	a.told("second", why.Stuck, policy.QuotaFull, "and never will have")
}

func TestAQuotaThatFinishedPodsFillIsFreedByTheAnnotation(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	createQuota(e, "count/pods=2")
	e.StartPodsweep()
	e.Submit("testdata/why/three-steps.yaml", testenv.Named("three"))
	askNow(t, e).told("three", why.Waiting, policy.CreationRefused, "the pod of step c")
	v := askLater(t, e).told("three", why.Stuck, policy.QuotaFull, "2 finished pods fill it", "podsweep/retain-succeeded=0s")
	paste(t, e, v.Root.Command)
	e.AwaitPhase("three", wfv1.WorkflowSucceeded)
}

func createQuota(e *testenv.Env, hard string) {
	e.Kubectl("create", "quota", "small", "--hard", hard)
	e.Await("the quota to be counted", func() bool { return e.Kubectl("get", "quota", "small", "-o", "jsonpath={.status.used}") != "" })
}

func TestAnAdmissionWebhookThatIsDownIsQuoted(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	webhooks := e.Cluster.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err := webhooks.Create(t.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: e.Namespace},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "down.podsweep.test", ClientConfig: admissionv1.WebhookClientConfig{URL: ptr.To("https://127.0.0.1:1/")},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": e.Namespace}},
			AdmissionReviewVersions: []string{"v1"}, SideEffects: ptr.To(admissionv1.SideEffectClassNone),
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	e.Await("the webhook to be in force", func() bool {
		return e.Run("kubectl", "-n", e.Namespace, "create", "--dry-run=server", "-f", "testdata/deaf-pod.yaml").Code != 0
	})
	e.Submit(quickJob, testenv.Named("refused"))
	words := fmt.Sprintf("failed calling webhook %q", "down.podsweep.test")
	askNow(t, e).told("refused", why.Waiting, policy.CreationRefused, words)
	askLater(t, e).told("refused", why.Stuck, policy.StillRefused, words)
	require.NoError(t, webhooks.Delete(t.Context(), e.Namespace, metav1.DeleteOptions{}))
	e.AwaitPhase("refused", wfv1.WorkflowSucceeded)
}
