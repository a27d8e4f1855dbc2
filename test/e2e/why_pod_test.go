//go:build e2e

package e2e

import (
	"context"
	"strings"
	"syscall"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// Kubernetes evicts nothing while all of its cluster nodes are down.
func TestAPodOnANodeThatIsNotReadyIsStuckAndItsRemedyKeepsTheRetries(t *testing.T) {
	e := alone(t)
	e.StartArgo()
	e.Submit(gatedJob, testenv.Named("lost"), func(w *wfv1.Workflow) {
		w.Spec.Templates[0].RetryStrategy = &wfv1.RetryStrategy{Limit: ptr.To(intstr.FromInt32(1))}
		w.Spec.Templates[0].Container.Command[2] = "[ {{retries}} = 1 ] || exec /sidecar"
	})
	pod := e.StepPod("lost", "main")
	e.AwaitPod(pod, testenv.Running("main"), testenv.Running(testenv.Uploader()))
	awaitTaskResults(e, 1)
	e.Cluster.PauseKubelet()
	defer func() { assert.NoError(t, e.Cluster.ResumeKubelet(context.WithoutCancel(t.Context()))) }()
	e.AwaitEvent(pod, "NodeNotReady")

	const words = "cluster node " + cluster.Node + " has not been Ready since"
	askNow(t, e).told("lost", why.Waiting, policy.HostSilent, words)
	a := askLater(t, e)
	a.told("lost", why.Stuck, policy.HostNotReady, words)
	assert.Contains(t, a.run(0, "status").Stderr, "Cluster nodes cannot be read")
	a.account.Grant(metav1.NamespaceAll, testenv.Rules{testenv.Allow("nodes", "list", "watch")})
	v := a.told("lost", why.Stuck, policy.HostNotReady, words, "Kubelet stopped posting node status")
	assert.Contains(t, a.run(0, "report").Stdout, "1 cluster node holds up 1 workflow")

	paste(t, e, v.Root.Command)
	e.Await("the retry, while the cluster node is still down", func() bool { return len(e.WorkflowPods("lost")) == 2 })
	require.NoError(t, e.Cluster.ResumeKubelet(t.Context()))
	e.AwaitPhase("lost", wfv1.WorkflowSucceeded)
}

// awaitTaskResults waits for uploaders to announce outputs, for which Argo then waits.
func awaitTaskResults(e *testenv.Env, count int) {
	e.Await("the task results", func() bool {
		return len(strings.Fields(e.Kubectl("get", "workflowtaskresults", "-o", "name"))) == count
	})
}

func TestADaemonThatNeverBecomesReadyIsNamedWithItsProbe(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	e.Submit("testdata/stop/daemon.yaml", testenv.Named("unready"), ungated, func(w *wfv1.Workflow) {
		w.GetTemplateByName("server").Container.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{
			Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "[ -e /tmp/go ] || { echo no database; exit 1; }"}},
		}}
	})
	const words = "Readiness probe failed: no database"
	askNow(t, e).told("unready", why.Waiting, policy.DaemonStarting, words)
	askLater(t, e).told("unready", why.Stuck, policy.DaemonNotReady, words)
	podsweep := e.StartPodsweepWith(testenv.Options{Proxy: agedLong(e.NewProxy())})
	assert.Contains(t, awaitWorkflowEvent(e, "unready", "Stuck").Message, words)
	e.Await("the metric", func() bool { return podsweep.Metric("podsweep_stuck_workflows", "reason=DaemonNotReady") == 1 })
	assert.Len(t, workflowEvents(e, "unready"), 1)
	podsweep.Kill()

	stopOpenGate(e, e.StepPod("unready", "server"))
	e.AwaitPhase("unready", wfv1.WorkflowSucceeded)
}

func TestAnAgentThatKeepsExitingIsNamedWithItsLog(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	account := e.NewAccount(nil)
	_, err := e.Cluster.Kube.CoreV1().Secrets(e.Namespace).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: account.Name + ".service-account-token", Annotations: map[string]string{corev1.ServiceAccountNameKey: account.Name}},
		Type:       corev1.SecretTypeServiceAccountToken,
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	e.Submit("testdata/gc/agent.yaml", testenv.Named("http"), func(w *wfv1.Workflow) {
		steps := &w.Spec.Templates[0].Steps[0]
		w.Spec.ServiceAccountName, steps.Steps = account.Name, steps.Steps[1:]
	})
	v := askLater(t, e).told("http", why.Stuck, policy.AgentFailing, "keeps exiting", "read its log")
	assert.Contains(t, paste(t, e, v.Root.Command), `cannot watch resource "workflowtasksets"`)

	account.Grant(e.Namespace, testenv.Rules{testenv.Allow("workflowtasksets.argoproj.io", "list", "watch"), testenv.Allow("workflowtasksets/status.argoproj.io", "patch")})
	e.AwaitWorkflow("http", func(w *wfv1.Workflow) bool {
		return w.Status.Nodes.FindByDisplayName("ask").Phase == wfv1.NodeSucceeded
	})
}

func TestAPodThatAsksForWhatNoNodeHasIsStuckAfterTheTimeForANewNode(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	e.Submit(quickJob, testenv.Named("gpu"), func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Container.Resources.Limits = corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}
	})
	askNow(t, e).told("gpu", why.Waiting, policy.NotScheduled, "Insufficient example.com/gpu")
	askLater(t, e).told("gpu", why.Stuck, policy.Unschedulable, "Insufficient example.com/gpu")
}

func TestADaemonWhoseUploaderWasKilledKeepsItsRemedy(t *testing.T) {
	e := parallel(t)
	argo := e.StartArgo(noArgoCleanup)
	e.Submit("testdata/stop/daemon.yaml", testenv.Named("daemon"), func(w *wfv1.Workflow) {
		// Argo waits for a daemon's outputs only in a workflow with this field, as one has that began under 3.6 or earlier.
		w.Status.TaskResultsCompletionStatus = map[string]bool{"earlier": true}
	})
	server, client := e.StepPod("daemon", "server"), e.StepPod("daemon", "client")
	e.AwaitPod(server, testenv.Running(testenv.Uploader()))
	awaitTaskResults(e, 2)
	stopOpenGate(e, client)
	later := e.StepPod("daemon", "later")
	e.AwaitWorkflow("daemon", func(w *wfv1.Workflow) bool {
		node := w.Status.Nodes.FindByDisplayName("server")
		return node.Phase == wfv1.NodeSucceeded && w.Status.IsTaskResultIncomplete(node.ID)
	})
	// Argo gets over a killed uploader only if it happens to look twice more. This takes out the luck.
	argo.Kill()
	require.NoError(t, syscall.Kill(e.ContainerProcess(server, testenv.Uploader()).PID, syscall.SIGKILL))
	e.AwaitPod(server, testenv.Terminated(testenv.Uploader()))

	v := askLater(t, e).told("daemon", why.Stuck, policy.ResultOverdue, "kubectl label workflowtaskresult")
	paste(t, e, v.Root.Command)
	argo.Restart()
	stopOpenGate(e, later)
	e.AwaitPhase("daemon", wfv1.WorkflowSucceeded)
}
