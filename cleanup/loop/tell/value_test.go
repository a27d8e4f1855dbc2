package tell

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
)

func TestTheTeamsInMetricsAreBoundedAndStillAddUp(t *testing.T) {
	census := store.Census{Troubles: map[string]*store.Troubles{"worst": {Stuck: map[policy.Reason]int{policy.CannotStart: 2}}}}
	for i := range 3 * mostTeams {
		census.Troubles[fmt.Sprint("team-", i)] = &store.Troubles{Stuck: map[policy.Reason]int{policy.CannotStart: 1}}
	}
	v, stuck := newValue(), map[string]int{}
	v.collect(func(desc *prometheus.Desc, value float64, labels ...string) {
		if desc == v.stuck {
			stuck[labels[0]] = int(value)
		}
	}, census)
	assert.Len(t, stuck, mostTeams+1)
	assert.Equal(t, 2, stuck["worst"])
	assert.Equal(t, 2*mostTeams+1, stuck[otherTeams])
}

func TestTwoFailuresAreOneIfTheyDifferOnlyInNumbers(t *testing.T) {
	failing := func(cause string) string {
		return subject(policy.Decision{Action: policy.Delete, Reason: policy.ActionFailing, Detail: cause})
	}
	assert.Equal(t, failing("read tcp 10.0.0.1:4001: reset"), failing("read tcp 10.0.0.1:4002: reset"))
	assert.NotEqual(t, failing("forbidden"), failing("read tcp 10.0.0.1:4002: reset"))
}
