package state

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/policy"
)

func TestOnlyAPlainFalseLiftsAPause(t *testing.T) {
	paused := policy.Pause{Stop: true, GC: true, Cap: true}
	assert.Equal(t, paused, ReadPause(nil, paused))
	assert.Equal(t, paused, ReadPause(map[string]string{StopKey: "yes", GCKey: "", CapKey: "true"}, policy.Pause{}))
	assert.Equal(t, policy.Pause{Cap: true}, ReadPause(map[string]string{StopKey: "false", GCKey: "False\n"}, paused))
}

func TestVersion1OfTheStateOpensWhole(t *testing.T) {
	data := map[string]string{
		"pauseStop": "false", "pauseGC": "true", "capReached": "true", "reason": "why", "requested": "2030-01-01T10:00:00Z",
		"state": `{"version":1,"stopPaused":false,"gcPaused":true,"confirmed":"2030-01-01T10:00:00Z","deletionPaused":"doubt","deletes":{"1893492180":25}}`,
	}
	s, err := ReadInForce(data)
	require.NoError(t, err)
	assert.Equal(t, InForce{Version: 1, GCPaused: true, Confirmed: "2030-01-01T10:00:00Z", DeletionPaused: "doubt", Spending: Spending{Deletes: Counts{1893492180: 25}}}, s)
	assert.Equal(t, policy.Pause{GC: true, Cap: true}, ReadPause(data, policy.Pause{}))
}
