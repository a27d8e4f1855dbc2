package gate

import (
	"encoding/json"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

func capped(deletes int, stored string) *Gate {
	log, _ := logtest.NewNullLogger()
	g := New(settings.Cap{Deletes: deletes, Per: time.Hour}, log, func(policy.Pause) {})
	g.Begin(map[string]string{state.InForceKey: stored})
	return g
}

// storing stands in for the publisher.
func storing(t *testing.T, g *Gate) *Gate {
	go func() {
		for {
			select {
			case <-g.WantsWrite():
				g.EndWrite(g.BeginWrite(false), nil)
			case <-t.Context().Done():
				return
			}
		}
	}()
	return g
}

// deleteAll makes deletes until the cap refuses one.
func deleteAll(t *testing.T, g *Gate, namespace string, byTeam bool, most int) (made int, tripped *TrippedError) {
	for ; made < most; made++ {
		charge, err := g.Charge(t.Context(), namespace, byTeam)
		if err != nil {
			require.ErrorAs(t, err, &tripped)
			break
		}
		charge.Keep()
	}
	return made, tripped
}

func paused(g *Gate) policy.Pause {
	pause, _ := g.Pause()
	return pause
}

func TestADeleteIsStoredBeforeItIsMadeAndOnlyALaterFalseLiftsTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := capped(1, "")
		for _, fault := range []error{assert.AnError, nil} {
			go func() {
				<-g.WantsWrite()
				w := g.BeginWrite(false)
				assert.Len(t, w.Deletes, 1)
				g.EndWrite(w, fault)
			}()
			charge, err := g.Charge(t.Context(), "a", false)
			require.ErrorIs(t, err, fault)
			charge.Keep()
		}

		_, err := g.Charge(t.Context(), "a", false)
		require.ErrorIs(t, err, ErrCapReached)
		obey(g, policy.Pause{})
		assert.True(t, paused(g).Cap, "that version is from before the cap was reached")
		assert.True(t, g.BeginWrite(false).Owed.Cap)
		obey(g, policy.Pause{Cap: true})
		obey(g, policy.Pause{})
		assert.False(t, paused(g).Cap)
	})
}

func TestTheCapWaitsForAnswersBeforeItTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := storing(t, capped(1, ""))
		refused, err := g.Charge(t.Context(), "guarded", false)
		require.NoError(t, err)
		go func() {
			time.Sleep(time.Minute)
			assert.False(t, paused(g).Any())
			refused.Refund()
		}()
		made, tripped := deleteAll(t, g, "open", false, 9)
		assert.Equal(t, 1, made)
		assert.Equal(t, &TrippedError{UsedBy: []string{"open"}}, tripped)
	})
}

func TestATeamUsesUpItsOwnCapAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := storing(t, capped(5, ""))
		made, tripped := deleteAll(t, g, "hasty", true, 9)
		assert.Equal(t, 5, made)
		assert.Equal(t, &TrippedError{Team: true, UsedBy: []string{"hasty"}}, tripped)
		assert.Equal(t, policy.Pause{Teams: sets.New("hasty")}, paused(g))

		made, _ = deleteAll(t, g, "careful", true, 5)
		assert.Equal(t, 5, made)
		made, _ = deleteAll(t, g, "hasty", false, 2)
		assert.Equal(t, 2, made, "the operator's deletes go on there")
		_, tripped = deleteAll(t, g, "large", false, 9)
		assert.Equal(t, &TrippedError{UsedBy: []string{"large", "hasty"}}, tripped)
		_, err := g.Charge(t.Context(), "another", true)
		assert.ErrorIs(t, err, ErrCapReached, "the shared cap holds all")
	})
}

func TestASuccessorGoesOnFromEachCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := storing(t, capped(100, ""))
		_, _ = deleteAll(t, g, "a", true, 11)
		_, _ = deleteAll(t, g, "b", false, 72)
		for _, c := range []struct {
			ended        bool
			team, shared int
		}{{false, 85, 25}, {true, 89, 28}} {
			stored, err := json.Marshal(state.InForce{Spending: g.BeginWrite(c.ended).Spending})
			require.NoError(t, err)
			next := storing(t, capped(100, string(stored)))
			team, _ := deleteAll(t, next, "a", true, 200)
			shared, tripped := deleteAll(t, next, "c", false, 200)
			assert.Equal(t, []int{c.team, c.shared}, []int{team, shared}, "only one that was killed costs the rest of a block")
			assert.ElementsMatch(t, []string{"b", "c"}, tripped.UsedBy)
		}
	})
}

func TestTheCountsOfTeamsAreBoundedAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := storing(t, capped(5, ""))
		for i := range mostTeams {
			g.teams[fmt.Sprint(i)] = newLedger(g.limit, state.Counts{time.Now().Unix(): 1})
		}
		_, tripped := deleteAll(t, g, "one-more", true, 9)
		assert.False(t, tripped.Team)
		time.Sleep(time.Hour)
		assert.Empty(t, g.BeginWrite(false).TeamDeletes)
	})
}
