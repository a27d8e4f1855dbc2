package tell

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/policy"
)

func TestTheTeamsInMetricsAreBoundedAndStillAddUp(t *testing.T) {
	c := census{troubles: map[string]*troubles{"worst": {stuck: map[policy.Reason]int{policy.CannotStart: 2}}}}
	for i := range 3 * mostTeams {
		c.troubles[fmt.Sprint("team-", i)] = &troubles{stuck: map[policy.Reason]int{policy.CannotStart: 1}}
	}
	v, stuck := newValue(), map[string]int{}
	v.collect(func(desc *prometheus.Desc, value float64, labels ...string) {
		if desc == v.stuck && value > 0 {
			stuck[labels[0]] = int(value)
		}
	}, c)
	assert.Len(t, stuck, mostTeams+1)
	assert.Equal(t, 2, stuck["worst"])
	assert.Equal(t, 2*mostTeams+1, stuck[otherTeams])
}

func TestTwoFailuresAreOneIfTheyDifferOnlyInNumbers(t *testing.T) {
	failing := func(cause string) string {
		return subject(policy.Plan{Action: policy.Delete, Reason: policy.PodGC}.Failing(cause))
	}
	assert.Equal(t, failing("read tcp 10.0.0.1:4001: reset"), failing("read tcp 10.0.0.1:4002: reset"))
	assert.NotEqual(t, failing("forbidden"), failing("read tcp 10.0.0.1:4002: reset"))
}
