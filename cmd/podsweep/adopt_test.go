package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/executor"
)

func TestPublishedSettingsNeverSupplyACommand(t *testing.T) {
	adopted, err := defaultRunSettings().adopter()("recipes: [{container: proxy, stop: exec, command: [echo, hello]}]")
	require.NoError(t, err)
	assert.Equal(t, []executor.Recipe{{Container: "proxy", Stop: executor.StopByExec}}, adopted.Recipes)
}
