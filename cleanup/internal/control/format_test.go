package control

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/internal/config"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/executor"
)

func TestOnlyAPlainFalseLiftsAPause(t *testing.T) {
	paused := policy.Brake{Stop: true, GC: true, Cap: true}
	assert.Equal(t, paused, readBrake(nil, paused))
	assert.Equal(t, paused, readBrake(map[string]string{stopKey: "yes", gcKey: "", capKey: "true"}, policy.Brake{}))
	assert.Equal(t, policy.Brake{Cap: true}, readBrake(map[string]string{stopKey: "false", gcKey: "False\n"}, paused))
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
