//go:build e2e

package wide

import (
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// queuedStep is a workflow whose one step waits in a queue of Kueue's, and whose sidecar has the recipe stop: kubelet.
type queuedStep struct {
	*testenv.Env
	t        *testing.T
	workflow string
	// These are counted outside the pod, as Kueue may delete it.
	runs, imagePatches atomic.Int32
}

func submitQueued(t *testing.T, changes ...func(*wfv1.Workflow)) *queuedStep {
	t.Helper()
	t.Parallel()
	s := &queuedStep{Env: testenv.New(t, shared), t: t}
	require.NoError(t, shared.CreateQueue(t.Context(), s.Namespace, "steps"))
	s.OnPodUpdate(func(old, pod *corev1.Pod) error {
		if !slices.EqualFunc(old.Spec.Containers, pod.Spec.Containers, func(a, b corev1.Container) bool { return a.Image == b.Image }) {
			s.imagePatches.Add(1)
		}
		return nil
	})
	listener, err := net.Listen("tcp", shared.Address(cluster.Host))
	require.NoError(t, err)
	counter := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.runs.Add(1) })}
	go func() { _ = counter.Serve(listener) }() // Close ends it.
	t.Cleanup(func() { _ = counter.Close() })

	s.StartArgo(noArgoCleanup)
	s.StartPodsweep("--config", "testdata/kubelet-stop.yaml")
	s.workflow = s.Submit(meshed, append(changes, on(cluster.Node), shortGrace, func(w *wfv1.Workflow) {
		step := &w.Spec.Templates[0]
		step.Metadata.Labels = map[string]string{cluster.QueueLabel: "steps"}
		step.Container.Command = []string{"sh", "-c", "wget -qO- http://" + listener.Addr().String() + " && printf 42 > /tmp/answer"}
	})...)
	return s
}

// firstPod waits for the step to run, and fails the test unless Kueue has admitted it.
func (s *queuedStep) firstPod() *corev1.Pod {
	s.t.Helper()
	s.Await("the step to run", func() bool { return s.runs.Load() > 0 })
	pods := s.WorkflowPods(s.workflow)
	require.Len(s.t, pods, 1)
	require.Equal(s.t, "true", pods[0].Labels["kueue.x-k8s.io/managed"])
	return &pods[0]
}

// awaitUnharmed fails at the first patch too: whether the step then runs again depends on a race between Kueue and Argo.
func (s *queuedStep) awaitUnharmed(what string, done func() bool) {
	s.t.Helper()
	s.Await(what, func() bool { return s.runs.Load() > 1 || s.imagePatches.Load() > 0 || done() })
	require.Zero(s.t, s.imagePatches.Load(), "image patches")
	require.EqualValues(s.t, 1, s.runs.Load(), "runs of the step")
}

func TestAStepInAKueueQueueRunsOnce(t *testing.T) {
	s := submitQueued(t)
	first := s.firstPod()
	s.awaitUnharmed("the workflow to end", func() bool { return s.Workflow(s.workflow).Status.Fulfilled() })

	succeedsByExec(t, s.Env, s.workflow)
	assert.Equal(t, first.UID, s.Pod(first.Name).UID)
}

func TestADeafSidecarInAKueueQueueIsReportedAndItsStepRunsOnce(t *testing.T) {
	s := submitQueued(t, annotated(cluster.InjectAnnotation, `{name: proxy, image: "`+cluster.BusyboxImage+`", command: [/sidecar, -ignore-term]}`),
		func(w *wfv1.Workflow) {
			w.Spec.Templates[0].RetryStrategy = &wfv1.RetryStrategy{Limit: ptr.To(intstr.FromInt32(2)), RetryPolicy: wfv1.RetryPolicyAlways}
		})
	first := s.firstPod()
	s.awaitUnharmed("the pod to be reported", func() bool {
		return slices.ContainsFunc(s.Events(first.Name), func(event corev1.Event) bool { return event.Reason == "StopWouldLosePod" })
	})

	s.AwaitTERM(first.Name, "proxy")
	// This outlasts the sidecar's grace, after which any other pod would get the patch.
	s.Consistently("the step keeps its one pod, with no image patch", 2*quiet, func() bool {
		pods := s.WorkflowPods(s.workflow)
		return len(pods) == 1 && pods[0].UID == first.UID && pods[0].DeletionTimestamp == nil && s.imagePatches.Load() == 0
	})
	assert.EqualValues(t, 1, s.runs.Load())
}
