//go:build e2e

package e2e

import (
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// cliBlockKubelet deletes a pod with 600 s of grace, and returns its process once the kubelet is waiting those out.
func cliBlockKubelet(t *testing.T, e *testenv.Env, pod string) cluster.ContainerProcess {
	t.Helper()
	e.AwaitLog(pod, "main", "up")
	process := e.ContainerProcess(pod, "main")
	require.NoError(t, e.Pods.Delete(t.Context(), pod, *metav1.NewDeleteOptions(600)))
	e.AwaitEvent(pod, "Killing")
	return process
}

func TestCLIDeleteEnforcesAShorterGrace(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	e.StartArgo(noArgoCleanup)
	step := e.Submit("testdata/cli/step.yaml", func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Container.Command = []string{"/sidecar", "-ignore-term"}
	})
	control := e.CreatePod("testdata/cli/wrapped-pod.yaml")
	pod := e.CreatePod("testdata/cli/wrapped-pod.yaml", podNamed("web-0"))
	survivor := cliBlockKubelet(t, e, control)
	require.NoError(t, e.Pods.Delete(t.Context(), control, *metav1.NewDeleteOptions(1)))

	e.AwaitLog(pod, "main", "up")
	began := time.Now()
	process := cliBlockKubelet(t, e, pod)
	// A longer grace than the one in force is no reason to KILL.
	u.run(1, "delete", control, "--grace-period=600", "--timeout=3s")
	assert.Empty(t, u.proxy.Requests(apiproxy.Execs))
	assert.Equal(t, "pod/web-0 deleted\n", u.run(0, "delete", "pod/web-0", "--grace-period=5").Stdout)
	assert.False(t, process.Alive())
	assert.True(t, survivor.Alive(), "the kubelet now honours a shorter grace by itself")

	execs := u.proxy.Requests(apiproxy.Execs)
	require.NotEmpty(t, execs)
	assert.GreaterOrEqual(t, execs[0].Time.Sub(began), 5*time.Second, "KILL came before the new deadline")
	assert.Equal(t, []string{"/bin/sh", "-c", "kill -9 -1"}, execs[0].Query["command"])

	// In a step, PID 1 is argoexec, and wait has no shell but exits on TERM.
	e.AwaitPod(step, testenv.Running("main"))
	process = cliBlockKubelet(t, e, step)
	u.run(0, "delete", step, "--grace-period=5", "--even-if-unrecorded")
	assert.False(t, process.Alive())
}

func TestCLIDeleteSaysWhereExecCannotEnforce(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	// Were the guard to fail, this would keep the signal from the node's processes.
	u.proxy.On(apiproxy.Execs.Named("host-pid"), apiproxy.Reset)
	e.CreatePod("testdata/deaf-pod.yaml", podNamed("host-pid"), func(pod *corev1.Pod) { pod.Spec.HostPID = true })
	e.CreatePod("testdata/deaf-pod.yaml", podNamed("shared-pid"), func(pod *corev1.Pod) { pod.Spec.ShareProcessNamespace = ptr.To(true) })
	e.CreatePod("testdata/deaf-pod.yaml", podNamed("no-shell"))
	e.CreatePod("testdata/cli/wrapped-pod.yaml", podNamed("only-init"), func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Command = []string{"/sidecar", "-ignore-term"}
	})
	causes := map[string]string{"host-pid": "hostPID", "shared-pid": "shareProcessNamespace", "no-shell": "no shell", "only-init": "only PID 1"}
	var processes []cluster.ContainerProcess
	for name := range causes {
		processes = append(processes, cliBlockKubelet(t, e, name))
	}

	command := u.spawn("delete", "host-pid", "shared-pid", "no-shell", "only-init", "--grace-period=1")
	for name, cause := range causes {
		command.AwaitOutput("pod/"+name+":", "not enforced", cause, "podsweep node")
	}
	assert.Empty(t, u.proxy.Requests(apiproxy.Execs.Named("-pid")))
	for _, process := range processes {
		assert.True(t, process.Alive())
	}
}

func TestCLIDeleteForceSaysWhetherProcessesAreGone(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	e.CreatePod("testdata/deaf-pod.yaml", podNamed("deaf"))
	e.CreatePod("testdata/deaf-pod.yaml", podNamed("deaf-terminating"))
	e.CreatePod("testdata/cli/wrapped-pod.yaml", podNamed("wrapped-terminating"))
	e.AwaitLog("deaf", "main", "up")
	deaf := e.ContainerProcess("deaf", "main")
	survivor, wrapped := cliBlockKubelet(t, e, "deaf-terminating"), cliBlockKubelet(t, e, "wrapped-terminating")
	t.Cleanup(func() { cliKill(survivor) })
	u.account.Grant(metav1.NamespaceAll, testenv.Rules{testenv.Allow("nodes", "get")})
	e.CreatePod("testdata/deaf-pod.yaml", podNamed("stranded"), func(pod *corev1.Pod) { pod.Spec.NodeName = "lost" })

	result := u.run(0, "delete", "deaf", "deaf-terminating", "wrapped-terminating", "stranded", "--force")
	assert.Contains(t, result.Stdout, "pod/stranded deleted; processes NOT confirmed gone: node lost is gone or not Ready")
	assert.Regexp(t, `pod/deaf-terminating deleted; processes NOT confirmed gone: .*no shell.*podsweep node`, result.Stdout)
	assert.True(t, survivor.Alive())
	assert.Nil(t, e.Pod("deaf-terminating"))
	for name, process := range map[string]cluster.ContainerProcess{"deaf": deaf, "wrapped-terminating": wrapped} {
		assert.Contains(t, result.Stdout, "pod/"+name+" deleted; processes confirmed gone\n")
		assert.False(t, process.Alive(), name)
		assert.Nil(t, e.Pod(name))
	}
}

func TestCLIDeleteSendsNoKillToASuccessor(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	pod := e.CreatePod("testdata/cli/wrapped-pod.yaml")
	old := cliBlockKubelet(t, e, pod)
	t.Cleanup(func() { cliKill(old) })

	// The command learns nothing from its watch, and its first read of the pod is slow.
	release := u.proxy.HoldWatches("pods")
	gate, open := apiproxy.Gate()
	reads := u.proxy.On(apiproxy.Is("get", "pods"), gate)
	command := u.spawn("delete", pod, "--force")
	e.Await("the read before the exec", func() bool { return reads.Hits() > 0 })
	require.NoError(t, e.Pods.Delete(t.Context(), pod, *metav1.NewDeleteOptions(0)))
	successor := finishedPod(e, pod)
	open()
	e.Await("that read to end", func() bool { return reads.Held() == 0 })
	e.Consistently("no exec follows", time.Second, func() bool { return len(u.proxy.Requests(apiproxy.Execs)) == 0 })
	release()

	require.Zero(t, command.AwaitExit())
	assert.Contains(t, command.Output(), "NOT confirmed gone")
	assert.Equal(t, successor.ResourceVersion, e.Pod(pod).ResourceVersion)
}

// cliKill ends a process whose pod is gone, and which the Env therefore cannot find.
func cliKill(process cluster.ContainerProcess) {
	if process.Alive() {
		_ = syscall.Kill(process.PID, syscall.SIGKILL) // It may have just exited.
	}
}
