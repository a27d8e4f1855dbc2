//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	meshed  = "testdata/meshed.yaml"
	killCmd = "workflows.argoproj.io/kill-cmd-"
)

// Containers for withSidecars.
const (
	deafProxy    = `{name: proxy, image: "` + cluster.BusyboxImage + `", command: [/sidecar, -ignore-term]}`
	noShellProxy = `{name: proxy, image: "` + cluster.SidecarImage + `"}`
	missingProxy = `{name: proxy, image: "podsweep.test/missing:1", imagePullPolicy: Never}`
)

// withAnnotation annotates the pod of the first template.
func withAnnotation(key, value string) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) {
		metadata := &w.Spec.Templates[0].Metadata
		if metadata.Annotations == nil {
			metadata.Annotations = map[string]string{}
		}
		metadata.Annotations[key] = value
	}
}

func withSidecars(containers string) func(*wfv1.Workflow) {
	return withAnnotation(cluster.InjectAnnotation, containers)
}

func withPodSpec(patch string) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) { w.Spec.PodSpecPatch = patch }
}

func withGrace(seconds int) func(*wfv1.Workflow) {
	return withPodSpec(fmt.Sprint("terminationGracePeriodSeconds: ", seconds))
}

func withArchivedLogs(w *wfv1.Workflow) { w.Spec.ArchiveLogs = ptr.To(true) }

// ungated lets the steps of daemon.yaml end by themselves.
func ungated(w *wfv1.Workflow) {
	for _, name := range []string{"client", "later"} {
		w.GetTemplateByName(name).Container.Command = []string{"true"}
	}
}

// meshedSucceeds waits for a workflow from meshed.yaml, checks its output and returns its pod.
func meshedSucceeds(t *testing.T, e *testenv.Env, name string) *corev1.Pod {
	t.Helper()
	outputs := e.AwaitPhase(name, wfv1.WorkflowSucceeded).Status.Nodes[name].Outputs
	require.NotNil(t, outputs, name)
	require.Len(t, outputs.Parameters, 1, name)
	assert.Equal(t, "42", outputs.Parameters[0].Value.String(), name)
	pod := e.Pod(name)
	for _, status := range pod.Status.ContainerStatuses {
		assert.NotNil(t, status.State.Terminated, "%s/%s", name, status.Name)
		assert.Zero(t, status.RestartCount, "%s/%s", name, status.Name)
	}
	return pod
}

func assertLogSaved(t *testing.T, e *testenv.Env, workflow, pod, text string) {
	t.Helper()
	log, _ := e.Bucket.Object(workflow + "/" + pod + "/main.log")
	assert.Contains(t, string(log), text, "the archived log of %s", pod)
}

func workflowEvents(e *testenv.Env, name string) []corev1.Event {
	return e.EventsWhere("source=podsweep,involvedObject.kind=Workflow,involvedObject.name=" + name)
}

func awaitWorkflowEvent(e *testenv.Env, name, action string) (event corev1.Event) {
	e.Await("a "+action+" Event on workflow "+name, func() bool {
		for _, event = range workflowEvents(e, name) {
			if event.Action == action {
				return event.InvolvedObject.UID == e.Workflow(name).UID
			}
		}
		return false
	})
	return event
}
