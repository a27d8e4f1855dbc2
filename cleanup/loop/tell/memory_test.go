package tell

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

func TestOnlyAChangeIsNewsAndAPodThatIsGoneLeavesNothing(t *testing.T) {
	r := &Reporter{memory: newMemory(newDeeds())}
	pod := &argo.Pod{Namespace: "ml", UID: "pod"}
	keep := func(p policy.Plan) bool {
		return r.memory.keep(pod, policy.Decision{Plan: p}, r.memory.recall(pod.UID))
	}
	stuck := policy.Plan{Reason: policy.CannotStart, Code: "ErrImagePull", Stuck: true}

	assert.True(t, keep(policy.Plan{Reason: policy.Starting}))
	assert.Empty(t, r.memory.notes, "most pods cost only their hash")
	assert.True(t, keep(stuck))
	stuck.Detail = "in other words"
	assert.False(t, keep(stuck))
	stuck.Code = "InvalidImageName"
	assert.True(t, keep(stuck))
	assert.Equal(t, map[policy.Reason]int{policy.CannotStart: 1}, r.memory.count().troubles["ml"].stuck)

	r.Forget(pod.UID)
	assert.Empty(t, r.memory.count().troubles)
	assert.Empty(t, r.memory.gists)
}

func TestObservedWorkCountsFromWhenItWasFirstObserved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, pod := newMemory(newDeeds()), &argo.Pod{UID: "pod"}
		for _, action := range []policy.Action{policy.Label, policy.Delete} {
			m.keep(pod, policy.Decision{Plan: policy.Plan{Action: action}, Hold: policy.HoldObserve}, m.recall(pod.UID))
			time.Sleep(time.Minute)
		}
		assert.Equal(t, []time.Duration{0, 2 * time.Minute}, []time.Duration{m.count().observedStop, m.count().observedGC})
		m.keep(pod, policy.Decision{}, m.recall(pod.UID))
		assert.Zero(t, m.count().observedGC)
	})
}
