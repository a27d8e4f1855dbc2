package metrics

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMisspeltNameDoesNotPassForZero(t *testing.T) {
	assert.NoError(t, Check("podsweep_stuck_pods", []string{"reason=ActionFailing"}, false))
	assert.NoError(t, Check("podsweep_node_stops_total", nil, false))
	assert.NoError(t, Check("go_goroutines", nil, true))
	assert.ErrorContains(t, Check("podsweep_stuck_pod", nil, false), "no metric")
	assert.ErrorContains(t, Check("podsweep_stuck_pods", []string{"cause=ActionFailing"}, true), "no label cause")
}
