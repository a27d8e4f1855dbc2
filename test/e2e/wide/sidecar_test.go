//go:build e2e

package wide

import (
	"fmt"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// besideRealArgo has a healthy Argo at its usual pace, and a podsweep at its defaults.
func besideRealArgo(t *testing.T) *testenv.Env {
	e := testenv.New(t, shared)
	e.StartArgoWith(testenv.ArgoOptions{Options: testenv.Options{Env: []string{testenv.RealPace}}})
	e.StartPodsweep()
	return e
}

func TestEachOf36StepsGetsOneTERMUnderArgoStop(t *testing.T) {
	e := besideRealArgo(t)
	for range 6 {
		name := e.Submit("../testdata/claim/second-term.yaml", on(cluster.Node))
		pods := e.AwaitSteps(name, 6)
		e.Shutdown(name, wfv1.ShutdownStrategyStop)
		for _, pod := range pods {
			e.AwaitPod(pod, testenv.Terminated("main"))
			assert.Equal(t, 1, strings.Count(e.Logs(pod, "main"), "got TERM"), pod)
			assert.Contains(t, e.Logs(pod, "main"), "cleaned up", pod)
		}
	}
}

func TestACollectorWhoseTimeVariesIsNeverCutOff(t *testing.T) {
	t.Parallel()
	// Apart, each is the first of its kind. Together, the later ones go by what the first has taught.
	together := besideRealArgo(t)
	var runs []func()
	for _, takes := range []time.Duration{time.Second, 100 * time.Second, 200 * time.Second} {
		for _, e := range []*testenv.Env{together, besideRealArgo(t)} {
			collector := fmt.Sprintf(`{name: proxy, image: %q, ports: [{containerPort: 9090}], args: [-exit-after, %s]}`, cluster.SidecarImage, takes)
			name := e.Submit(meshed, on(cluster.Node), annotated(cluster.InjectAnnotation, collector))
			runs = append(runs, func() {
				succeeds(t, e, name)
				assert.Contains(t, e.Logs(name, "proxy"), "finished", takes)
			})
		}
	}
	for _, check := range runs {
		check()
	}
}

// The ratio is a figure to read, and no part of the test.
func TestAProxyWithNoShellInAKueueQueueGetsTERM(t *testing.T) {
	const proxy = `{name: proxy, image: "` + cluster.SidecarImage + `", ports: [{containerPort: 9000}]}`
	e := besideRealArgo(t)
	require.NoError(t, shared.CreateQueue(t.Context(), e.Namespace, "steps"))
	submit := func(entrypoint, injected string) string {
		return e.Submit("../../bench/testdata/five-steps.yaml", on(cluster.Node), func(w *wfv1.Workflow) {
			w.Spec.Entrypoint = entrypoint
			w.Spec.PodMetadata = &wfv1.Metadata{Labels: map[string]string{cluster.QueueLabel: "steps"}, Annotations: map[string]string{cluster.InjectAnnotation: injected}}
		})
	}
	first := submit("work", proxy)
	e.Outlive(first, "proxy", 10*time.Minute)
	e.AwaitPhase(first, wfv1.WorkflowSucceeded)

	name := submit("main", proxy)
	with := e.AwaitPhase(name, wfv1.WorkflowSucceeded).Status.GetDuration()
	pods := e.WorkflowPods(name)
	require.Len(t, pods, 5)
	for _, pod := range pods {
		assert.Equal(t, "true", pod.Labels["kueue.x-k8s.io/managed"])
		assert.Len(t, pod.Spec.EphemeralContainers, 1)
		assert.Equal(t, 1, strings.Count(e.Logs(pod.Name, "proxy"), "got TERM"))
	}
	without := e.AwaitPhase(submit("main", ""), wfv1.WorkflowSucceeded).Status.GetDuration()
	fmt.Printf("Five steps under Kueue, a sidecar with no shell of a kind that was met: %.2fx (%s over %s; the target is 1.2x)\n", with.Seconds()/without.Seconds(), with, without)
}
