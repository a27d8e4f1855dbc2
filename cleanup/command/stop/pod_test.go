package stop

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/test/samples"
)

type heardStops struct{ results []Result }

func (*heardStops) Begin(int)            {}
func (*heardStops) Note(_, _, _ string)  {}
func (h *heardStops) Done(result Result) { h.results = append(h.results, result) }

// The control plane fails the pods of a lost node, and leaves their containers' statuses as they were.
func TestAFailedPodIsStoppedOnlyIfItsStatusesSaySo(t *testing.T) {
	object := samples.PodWithLeftover(0, "lost")
	object.Status.Phase = corev1.PodFailed
	pod := argo.ReadPod(&object, nil)
	require.False(t, policy.Demand{}.Met(pod))
	assert.True(t, policy.Demand{Containers: []string{"main"}}.Met(pod))

	var heard heardStops
	stop := podStop{first: pod, last: pod, progress: &heard}
	stop.judge(policy.Plan{Reason: policy.GCOff}, true)
	require.Len(t, heard.results, 1)
	assert.Equal(t, NotStopped, heard.results[0].Outcome)
	assert.Contains(t, heard.results[0].Detail, "check the kubelet on node lost")

	object.Status.ContainerStatuses = nil
	assert.True(t, policy.Demand{}.Met(argo.ReadPod(&object, nil)), "what has not started never will")
}
