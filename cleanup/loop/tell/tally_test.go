package tell

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

func stepPod(workflow string, i int) *argo.Pod {
	name := fmt.Sprint(workflow, "-", i)
	return &argo.Pod{Namespace: "ns", Name: name, UID: types.UID(name), Workflow: workflow, WorkflowUID: types.UID(workflow)}
}

func TestAWorkflowOf5000PodsCostsAHandfulOfEventsThatAddUp(t *testing.T) {
	for gap, most := range map[time.Duration]int{20 * time.Millisecond: 4, 500 * time.Millisecond: 7} {
		synctest.Test(t, func(t *testing.T) {
			events := make(chan *corev1.Event, 5000)
			all := newTallies(func(event *corev1.Event) { events <- event })
			for i := range 5000 {
				if event := all.add(stepPod("big", i), policy.Plan{Action: policy.Delete, Reason: policy.Retention}); event != nil {
					events <- event
				}
				time.Sleep(gap)
			}
			time.Sleep(longestGap)
			synctest.Wait()
			close(events)
			names, pods := sets.New[string](), 0
			for event := range events {
				names.Insert(event.Name)
				pods += int(event.Count)
			}
			assert.Equal(t, 5000, pods)
			assert.Len(t, names, most)
		})
	}
}

func TestAnEventOnAWorkflowSaysWhatWasDoneToWhichPods(t *testing.T) {
	all := newTallies(func(*corev1.Event) {})
	stop := policy.Plan{Action: policy.KubeletStop, Reason: policy.TermIgnored, Containers: []string{"proxy"}}
	first := all.add(stepPod("a", 0), stop)
	assert.Equal(t, corev1.ObjectReference{APIVersion: "argoproj.io/v1alpha1", Kind: "Workflow", Namespace: "ns", Name: "a", UID: "a"}, first.InvolvedObject)
	assert.Regexp(t, "^Asked the kubelet to stop container proxy of pod a-0. .* InvalidImageName .* expected", first.Message)
	assert.NotEqual(t, newWarning(stepPod("a", 0), stop).Name(), first.Name)
	stop.Containers = []string{"shipper"}
	assert.Contains(t, all.add(stepPod("a", 0), stop).Message, "container shipper of pod a-0")

	force := policy.Plan{Action: policy.ForceDelete, Reason: policy.HostLost}
	for i := range 6 {
		all.add(stepPod("b", i), force)
	}
	rest := all.closeWhere(func(*tally) bool { return true })
	require.Len(t, rest, 1)
	assert.Contains(t, rest[0].Message, "Force-deleted 5 pods (b-1, b-2, b-3, ...). ")
}
