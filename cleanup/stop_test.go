package cleanup

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

type heardStops struct{ results []StopResult }

func (*heardStops) Begin(int)                {}
func (*heardStops) Note(_, _, _ string)      {}
func (h *heardStops) Done(result StopResult) { h.results = append(h.results, result) }

// The control plane fails the pods of a lost node, and leaves their containers' statuses as they were.
func TestAFailedPodIsStoppedOnlyIfItsStatusesSaySo(t *testing.T) {
	object := podWithLeftover(0, "lost")
	object.Status.Phase = corev1.PodFailed
	pod := argo.ReadPod(&object)
	require.False(t, stopped(pod, nil))
	assert.True(t, stopped(pod, []string{"main"}))

	var heard heardStops
	stop := podStop{first: pod, last: pod, progress: &heard}
	stop.judge(policy.Decision{Reason: policy.GCOff}, true)
	require.Len(t, heard.results, 1)
	assert.Equal(t, NotStopped, heard.results[0].Outcome)
	assert.Contains(t, heard.results[0].Detail, "check the kubelet on node lost")

	object.Status.ContainerStatuses = nil
	assert.True(t, stopped(argo.ReadPod(&object), nil), "what has not started never will")
}
