//go:build e2e

// Package argo4 tests podsweep with what only Argo 4 does.
package argo4

import (
	"encoding/base64"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const noArgoCleanup = "--pod-cleanup-workers=0"

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	cluster.Main(func(c *cluster.Cluster) int {
		shared = c
		return m.Run()
	})
}

func TestAStepRestartsWhileArgosQueueIsFrozen(t *testing.T) {
	t.Parallel()
	e := testenv.New(t, shared)
	e.StartArgoWith(testenv.ArgoOptions{
		Options: testenv.Options{Args: []string{noArgoCleanup}, Env: []string{testenv.StatusFinalizer}},
		Config:  map[string]string{"failedPodRestart": "{enabled: true}"},
	})
	podsweep := e.StartPodsweep()
	name := e.Submit("../testdata/meshed.yaml", func(w *wfv1.Workflow) { w.Spec.NodeSelector = map[string]string{"podsweep.test/pool": "late"} })
	first := e.AwaitPod(name)

	// The kubelet turns down a pod that does not fit its node, which Argo counts among the failures to restart from.
	require.NoError(t, e.Pods.Bind(t.Context(), &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Target: corev1.ObjectReference{Kind: "Node", Name: cluster.Node},
	}, metav1.CreateOptions{}))
	e.AwaitPod(name, func(pod *corev1.Pod) bool { return pod.UID != first.UID })
	podsweep.AwaitOutput(string(first.UID), `"action":"Delete"`, `"reason":"StepRestarting"`)

	e.Kubectl("label", "node", cluster.Node, "podsweep.test/pool=late")
	e.AwaitPhase(name, wfv1.WorkflowSucceeded)
}

// Argo 4.0 ignores the choice, and writes gzip.
func TestADaemonIsStoppedWhicheverWayTheNodesAreCompressed(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"zstd", "brotli"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			e := testenv.New(t, shared)
			e.StartArgoWith(testenv.ArgoOptions{Options: testenv.Options{
				Args: []string{noArgoCleanup}, Env: []string{"MAX_WORKFLOW_SIZE=5000", "WORKFLOW_COMPRESSION_ALGORITHM=" + format},
			}})
			e.StartPodsweep()
			name := e.Submit("../testdata/stop/daemon.yaml", func(w *wfv1.Workflow) {
				w.GetTemplateByName("client").Container.Command = []string{"true"}
			})

			// Only the nodes say that the daemon is no longer needed: the workflow runs on.
			e.AwaitPod(e.StepPod(name, "server"), testenv.Terminated("main"))
			status := e.Workflow(name).Status
			assert.Equal(t, wfv1.WorkflowRunning, status.Phase)
			packed, err := base64.StdEncoding.DecodeString(status.CompressedNodes)
			require.NoError(t, err)
			require.NotEmpty(t, packed)
			t.Logf("the nodes start with %.4x", packed)
		})
	}
}
