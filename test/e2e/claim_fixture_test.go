//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// startRealArgo starts a healthy Argo with its usual role and its usual pace.
func startRealArgo(e *testenv.Env, throughMesh bool) *testenv.Process {
	return e.StartArgoWith(testenv.ArgoOptions{ThroughMesh: throughMesh, Options: testenv.Options{Env: []string{testenv.RealPace}}})
}

// gated has the step of meshed.yaml work until /tmp/go appears.
func gated(w *wfv1.Workflow) {
	w.Spec.Templates[0].Container.Command = []string{"sh", "-c", "echo working; printf 42 > /tmp/answer; until [ -e /tmp/go ]; do sleep 0.1; done"}
}

// awaitLook returns just after Argo has looked at the running step. A step that ends in the very moment of a look is Argo's to signal, as docs/reference/claims.md says.
func awaitLook(e *testenv.Env, name string) {
	e.AwaitWorkflow(name, func(w *wfv1.Workflow) bool { return w.Status.Nodes[name].Phase == wfv1.NodeRunning })
}

func claimed(container string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return strings.HasPrefix(pod.Annotations[killCmd+container], "claimed") }
}

func terms(e *testenv.Env, pod, container string) int {
	return strings.Count(e.Logs(pod, container), "got TERM")
}

// heldStep has done its work and is uploading, while podsweep holds a claim on its proxy.
type heldStep struct {
	e       *testenv.Env
	name    string
	release func()
}

// holdClaim keeps Argo's execs back until then, since one that looks every second would often come before the claim.
func holdClaim(e *testenv.Env, controller *testenv.Process, changes ...func(*wfv1.Workflow)) heldStep {
	defer controller.Proxy.On(apiproxy.Execs, apiproxy.Reset).Remove()
	release := e.Bucket.Hold()
	name := e.Submit(meshed, append(changes, withArchivedLogs)...)
	e.AwaitPod(name, testenv.Terminated("main"), claimed("proxy"))
	return heldStep{e, name, release}
}

// ends lets the upload go on, and waits for the step's end. Argo's own signal may cost it the upload, as it would without podsweep.
func (s heldStep) ends() {
	s.release()
	s.e.AwaitWorkflow(s.name, func(w *wfv1.Workflow) bool { return w.Status.Fulfilled() })
}

// collectorImage has busybox and no /bin/sh, so the usual kill command cannot run in it.
const collectorImage = "podsweep.test/collector:1"

var collectorImageLoaded sync.Once

func loadCollectorImage(t *testing.T) {
	t.Helper()
	collectorImageLoaded.Do(func() {
		busybox, err := exec.LookPath("busybox")
		require.NoError(t, err)
		require.NoError(t, shared.LoadImage(t.Context(), cluster.Image{Name: collectorImage, Files: map[string]string{"/bin/busybox": busybox}}))
	})
}

// collector reports once /tmp/go appears, and exits without a report on TERM. It has a port for its metrics.
func collector(name, image string) string {
	const script = "trap exit TERM; until [ -e /tmp/go ]; do busybox sleep 0.3; done; echo reported"
	return fmt.Sprintf(`{name: %s, image: %q, ports: [{containerPort: 9090}], command: [busybox, sh, -c, %q]}`, name, image, script)
}
