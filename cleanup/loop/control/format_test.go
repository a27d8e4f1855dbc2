package control

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/config"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/executor"
)

func TestOnlyAPlainFalseLiftsAPause(t *testing.T) {
	paused := policy.Brake{Stop: true, GC: true, Cap: true}
	assert.Equal(t, paused, readBrake(nil, paused))
	assert.Equal(t, paused, readBrake(map[string]string{stopKey: "yes", gcKey: "", capKey: "true"}, policy.Brake{}))
	assert.Equal(t, policy.Brake{Cap: true}, readBrake(map[string]string{stopKey: "false", gcKey: "False\n"}, paused))
}

func TestVersion1OfTheStateOpensWhole(t *testing.T) {
	data := map[string]string{
		"pauseStop": "false", "pauseGC": "true", "capReached": "true", "reason": "why", "requested": "2030-01-01T10:00:00Z",
		"state": `{"version":1,"stopPaused":false,"gcPaused":true,"confirmed":"2030-01-01T10:00:00Z","deletionPaused":"doubt","deletes":{"1893492180":25}}`,
	}
	s, err := readState(data)
	require.NoError(t, err)
	assert.Equal(t, state{Version: 1, GCPaused: true, Confirmed: "2030-01-01T10:00:00Z", DeletionPaused: "doubt", Deletes: counts{1893492180: 25}}, s)
	answer, confirmed := readAnswer(&corev1.ConfigMap{Data: data})
	assert.True(t, confirmed)
	assert.Equal(t, Answer{Install: "/", GCPaused: true, CapReached: true, Reason: "why"}, answer)
}

func TestAReasonLastsAsLongAsItsPause(t *testing.T) {
	both := policy.Brake{Stop: true, GC: true}
	assert.NotContains(t, Request{Resume: true, GC: true}.data(both), reasonKey)
	assert.NotContains(t, Request{Stop: true, GC: true}.data(policy.Brake{GC: true}), reasonKey)
	assert.Contains(t, Request{Resume: true, GC: true, Stop: true}.data(both), reasonKey)
	assert.NotContains(t, Request{Resume: true, Stop: true}.data(both), capKey, "the cap goes with GC")
}

func TestPublishedSettingsHaveNoCommand(t *testing.T) {
	c := config.Default()
	c.Recipes = []executor.Recipe{{Container: "agent", Command: []string{"quit", "--token=secret"}}}
	published, err := describe(c, c.Policy)
	require.NoError(t, err)
	assert.Contains(t, published, "container: agent")
	assert.NotContains(t, published, "secret")
}
