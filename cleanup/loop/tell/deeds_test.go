package tell

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

func TestTeamsBeyondTheBoundShareACounterUntilOthersFallIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDeeds()
		deleted := func(t *teamDeeds) { t.deleted++ }
		for i := range mostTeams + 5 {
			d.count(fmt.Sprint("team-", i), deleted)
		}
		assert.Len(t, d.teams, mostTeams+1)
		assert.InDelta(t, 5, d.teams[otherTeams].deleted, 0)

		time.Sleep(idleTeam + time.Second)
		d.count("team-0", deleted)
		d.count("new", deleted)
		assert.Len(t, d.teams, 3)
		assert.InDelta(t, 2, d.teams["team-0"].deleted, 0)
	})
}

func TestALeftoversTimeIsChargedOnceAndNotFromBeforeTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDeeds()
		r := &Reporter{memory: newMemory(d)}
		pod := &argo.Pod{Namespace: "ml", UID: "pod", Reserved: &argo.Resources{CPU: 2, GPU: 1}}
		decide := func(leftover bool) {
			n := r.memory.recall(pod.UID)
			n.leftover, n.workEnded = leftover, time.Now().Add(-time.Hour)
			time.Sleep(time.Second)
			// A scrape can come between the two.
			r.memory.count()
			r.memory.keep(pod, policy.Decision{}, n)
		}
		for _, leftover := range []bool{true, true, true, false, false} {
			decide(leftover)
		}
		r.Forget(pod.UID)
		assert.Equal(t, argo.Resources{CPU: 8, GPU: 4}, d.teams["ml"].heldSeconds)
	})
}
