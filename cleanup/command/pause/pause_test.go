package pause

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
)

func TestVersion1OfAConfirmationOpensWhole(t *testing.T) {
	answer, confirmed := readAnswer(&corev1.ConfigMap{Data: map[string]string{
		"pauseStop": "false", "pauseGC": "true", "capReached": "true", "reason": "why", "requested": "2030-01-01T10:00:00Z",
		"state": `{"version":1,"stopPaused":false,"gcPaused":true,"confirmed":"2030-01-01T10:00:00Z"}`,
	}})
	assert.True(t, confirmed)
	assert.Equal(t, Answer{Install: "/", GCPaused: true, CapReached: true, Reason: "why"}, answer)
}

func TestAReasonLastsAsLongAsItsPause(t *testing.T) {
	both := policy.Pause{Stop: true, GC: true}
	assert.NotContains(t, Request{Resume: true, GC: true}.data(both), state.ReasonKey)
	assert.NotContains(t, Request{Stop: true, GC: true}.data(policy.Pause{GC: true}), state.ReasonKey)
	assert.Contains(t, Request{Resume: true, GC: true, Stop: true}.data(both), state.ReasonKey)
	assert.NotContains(t, Request{Resume: true, Stop: true}.data(both), state.CapKey, "the cap goes with GC")
}
