//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestCLIStatusExplainsStuckStops(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	refuseImagePatches(e, "images are \x1b[31mfixed")
	e.StartArgo(noArgoCleanup)
	startWithoutEphemeral(e, "--unknown-sidecar-wait=0s")
	e.Submit("testdata/cli/step.yaml", testenv.Named("no-image"), withSidecars(missingProxy))
	e.Submit("testdata/cli/step.yaml", testenv.Named("refused"), withSidecars(noShellProxy), withAnnotation(killCmd+"proxy", "not JSON"))
	e.AwaitEvent("no-image", string(policy.SidecarCannotStart))
	e.AwaitEvent("refused", string(policy.KubeletStopRefused))
	e.AwaitEvent("refused", string(policy.BadKillCommand))

	out := u.run(0, "status").Stdout
	assert.Regexp(t, `no-image +Stuck +- +- +proxy +SidecarCannotStart`, out)
	assert.Contains(t, out, policy.SidecarCannotStart.Message()+"\n  pod/no-image: ErrImageNeverPull")
	assert.Regexp(t, `refused +Stuck +KubeletStop .* proxy +KubeletStopRefused`, out)
	assert.Contains(t, out, policy.KubeletStopRefused.Message())
	assert.Contains(t, out, `images are \x1b[31mfixed`)
	assert.Contains(t, out, "is not a JSON array")
	for _, format := range []string{"wide", "json", "yaml"} {
		out := u.run(0, "status", "pod/refused", "-o", format).Stdout
		assert.Contains(t, out, "fixed")
		assert.NotContains(t, out, "\x1b")
	}
	assert.Empty(t, u.proxy.Requests(apiproxy.Writes))

	assert.Contains(t, u.run(1, "stop", "refused").Stderr, "pod/refused not stopped: KubeletStopRefused (proxy): "+policy.KubeletStopRefused.Message())
	assert.Contains(t, u.run(1, "stop", "no-image").Stderr, policy.SidecarCannotStart.Message())
}

func TestCLIStatusExplainsStuckDeletes(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	for name, finalizer := range map[string]string{"held": "example.com/backup", "unrecorded": argo.StatusFinalizer} {
		e.CreateSteps(testenv.StepOptions{Name: name, Pod: func(_ int, pod *corev1.Pod) { pod.Finalizers = []string{finalizer} }})
		require.NoError(t, e.Pods.Delete(t.Context(), name+"-0", metav1.DeleteOptions{}))
	}
	// A kubelet that ignores the deadline leaves a pod as a lost node does.
	late := e.CreatePod("testdata/deaf-pod.yaml", podNamed("late"), asStep)
	cliBlockKubelet(t, e, late)
	require.NoError(t, e.Pods.Delete(t.Context(), late, *metav1.NewDeleteOptions(1)))
	watch := u.spawn("status", "--watch")

	e.CreateSteps(testenv.StepOptions{Name: "denied", Age: time.Hour, PodGC: &wfv1.PodGC{Strategy: wfv1.PodGCOnPodCompletion}}).Record(wfv1.WorkflowSucceeded)
	watch.AwaitOutput("denied-0", "Overdue", "Delete")
	proxy := e.NewProxy()
	denial := proxy.On(podDeletes, apiproxy.Refuse(http.StatusForbidden))
	e.StartPodsweepWith(testenv.Options{Proxy: proxy})
	watch.AwaitOutput("denied-0", "Stuck", "ActionFailing", "delete pod")

	blind := newCLIUser(t, e, testenv.PodsweepRules().Without("events"))
	result := blind.run(0, "status", "denied-0")
	assert.Regexp(t, `denied-0 +Overdue +Delete`, result.Stdout)
	assert.Contains(t, result.Stderr, "Events cannot be read")
	denial.Remove()
	watch.AwaitOutput("denied-0", "Gone")

	watch.AwaitOutput("held-0", "Stuck", policy.HeldByFinalizer.Message(), "example.com/backup")
	watch.AwaitOutput("unrecorded-0", "Stuck", policy.HeldForResult.Message())
	watch.AwaitOutput("late", "Stuck", policy.TerminatingOverdue.Message(), "on node node")
	e.CreateSteps(testenv.StepOptions{Name: "a-first-by-name"})
	assert.Regexp(t, `\n\nNAME.*\n(\S+ +Stuck.*\n){3}a-first-by-name-0 +Waiting`, u.run(0, "status").Stdout)
	assert.Empty(t, u.proxy.Requests(apiproxy.Writes))

	u.proxy.Down()
	watch.AwaitOutput("The API server does not answer")
	watch.Signal(os.Interrupt)
	assert.Zero(t, watch.AwaitExit())
}

func TestCLIStatusSaysWhatComesNextAndWhatItCannotKnow(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, testenv.Rules{
		testenv.Allow("pods", "list", "watch"), testenv.Allow("workflows.argoproj.io", "get", "list", "watch"),
		testenv.Allow("configmaps", "list", "watch"), testenv.Allow("events", "list", "watch"),
	})
	delayed := e.CreateSteps(testenv.StepOptions{Name: "delayed", PodGC: &wfv1.PodGC{Strategy: wfv1.PodGCOnPodCompletion, DeleteDelayDuration: "1h"}}).Record(wfv1.WorkflowRunning)
	e.CreateSteps(testenv.StepOptions{Name: "kept", Pod: func(_ int, pod *corev1.Pod) { pod.Labels[argo.CompletedLabel] = "true" }}).Record(wfv1.WorkflowSucceeded)
	e.CreateSteps(testenv.StepOptions{Name: "offloaded", Workflow: func(w *wfv1.Workflow) { w.Status.OffloadNodeStatusVersion = "fnv:1" }})
	e.CreateSteps(testenv.StepOptions{Name: "theirs", Workflow: func(w *wfv1.Workflow) { w.Labels["workflows.argoproj.io/controller-instanceid"] = "other" }})
	finishedPod(e, "plain")

	result := u.run(0, "status")
	assert.Regexp(t, `^NAME.*\ndelayed-0 +Planned +Delete +in \S+ +- +PodGC\nkept-0 +Idle .* Kept\noffloaded-0 +Idle .* NodesOffloaded\n\n`, result.Stdout)
	assert.Contains(t, result.Stderr, "Workflow offloaded: The workflow's nodes are offloaded")
	assert.Contains(t, result.Stderr, "see --instance-id")
	only := u.status("--workflow", "delayed")
	require.Len(t, only, 1)
	// The delay counts from the write of the status, which may fall in the second after the exit.
	assert.WithinRange(t, only["delayed-0"].At.Add(-time.Hour), delayed.Pods[0].Status.StartTime.Time, time.Now())
	assert.Len(t, u.status("-l", argo.CompletedLabel+"=true"), 1)

	result = u.run(1, "status", "plain", "pod/theirs-0", "absent")
	assert.Contains(t, result.Stdout, policy.NotArgoPod.Message())
	assert.Contains(t, result.Stdout, `pod/theirs-0: its instance ID is "other"`)
	assert.Contains(t, result.Stderr, "has no pod absent")

	result = u.run(0, "status", "delayed-0", "--argo-configmap", "absent")
	assert.Regexp(t, `delayed-0 +Planned +Delete`, result.Stdout)
	assert.Contains(t, result.Stderr, "as Argo's settings cannot be read: there is no ConfigMap")

	file := tempFile(t, "retainSucceeded: 24h\nleaderElect: true\nnamespaces: [elsewhere]\n")
	assert.Equal(t, policy.Retention, u.status("--config", file)["kept-0"].Reason)
	assert.Empty(t, u.proxy.Requests(apiproxy.Writes))

	everywhere := e.Run("podsweep", "status", "-A", "--workflow", "delayed", "--argo-namespace", e.Namespace)
	require.NoError(t, everywhere.Err())
	assert.Regexp(t, `NAMESPACE[^$]*\n`+e.Namespace+` +delayed-0`, everywhere.Stdout)
}

func TestCLIWorksAsAKubectlPlugin(t *testing.T) {
	e := parallel(t)
	e.CreateSteps(testenv.StepOptions{Name: "report", Count: 2})
	finishedPod(e, "plain")
	directory := t.TempDir()
	program, err := exec.LookPath("podsweep")
	require.NoError(t, err)
	for _, name := range []string{"kubectl-podsweep", "kubectl_complete-podsweep"} {
		require.NoError(t, os.Symlink(program, filepath.Join(directory, name)))
	}
	kubectl := func(args ...string) string {
		result := e.Run("env", append([]string{"PATH=" + directory + ":" + os.Getenv("PATH"), "kubectl"}, args...)...)
		require.NoError(t, result.Err())
		return result.Stdout
	}
	complete := func(command string, args ...string) []string {
		return strings.Fields(kubectl(append([]string{"__complete", "podsweep", command, "-n", e.Namespace}, args...)...))
	}

	assert.Contains(t, kubectl("podsweep", "status", "-n", e.Namespace, "--argo-namespace", e.Namespace), "report-1")
	assert.Contains(t, kubectl("podsweep", "delete", "--help"), "  kubectl podsweep delete -l app=web")
	assert.Equal(t, []string{"report-1", ":4"}, complete("status", "report-0", ""))
	assert.Equal(t, []string{"pod/plain", ":4"}, complete("delete", "pod/p"))
	assert.Equal(t, []string{"report", ":4"}, complete("stop", "--workflow", ""))
	assert.Equal(t, []string{"wait", "main", ":4"}, complete("stop", "report-0", "-c", ""))
}
