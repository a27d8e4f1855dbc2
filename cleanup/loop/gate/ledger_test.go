package gate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podsweep/podsweep/cleanup/settings"
)

var epoch = time.Date(2025, time.March, 1, 12, 0, 0, 0, time.UTC)

// spend stores what the ledger asks it to, and says whether the delete may be made.
func spend(l *ledger, now time.Time) (allowed, stored bool) {
	v, _ := l.take(now, "a")
	if stored = v == unstored; stored {
		l.stored = l.toStore()
		v, _ = l.take(now, "a")
	}
	if v == granted {
		l.answer()
	}
	return v == granted, stored
}

func TestNoPeriodHasMoreDeletesThanTheCapWhateverRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := settings.Cap{Deletes: rapid.IntRange(1, 100).Draw(t, "deletes"), Per: rapid.SampledFrom([]time.Duration{time.Second, 90 * time.Second, time.Hour}).Draw(t, "per")}
		l, now := newLedger(limit, nil), epoch
		var made []time.Time
		t.Repeat(map[string]func(*rapid.T){
			"wait":    func(t *rapid.T) { now = now.Add(time.Duration(rapid.Int64Range(0, int64(limit.Per)).Draw(t, "time"))) },
			"restart": func(*rapid.T) { l = newLedger(limit, l.stored) },
			"delete": func(t *rapid.T) {
				for range rapid.IntRange(1, 60).Draw(t, "count") {
					if allowed, _ := spend(l, now); allowed {
						made = append(made, now)
					}
				}
			},
		})
		for i := limit.Deletes; i < len(made); i++ {
			require.GreaterOrEqual(t, made[i].Sub(made[i-limit.Deletes]), limit.Per)
		}
	})
}

func TestABurstGetsTheWholeCapForTwentyWritesAndARestartCostsOneBlockAtMost(t *testing.T) {
	limit := settings.Cap{Deletes: 1000, Per: time.Hour}
	burst := func(restartAt int) (made, writes int) {
		for l := newLedger(limit, nil); ; made++ {
			if made == restartAt {
				l = newLedger(limit, l.stored)
			}
			allowed, stored := spend(l, epoch)
			if !allowed {
				return made, writes
			}
			if stored {
				writes++
			}
		}
	}
	made, writes := burst(-1)
	assert.Equal(t, []int{1000, 20}, []int{made, writes})
	made, _ = burst(101)
	assert.Equal(t, 1000-49, made)
}

func TestATrickleBelowTheCapNeverReachesIt(t *testing.T) {
	l := newLedger(settings.Cap{Deletes: 100, Per: time.Hour}, nil)
	for now := epoch; now.Before(epoch.Add(24 * time.Hour)); now = now.Add(40 * time.Second) {
		allowed, _ := spend(l, now)
		require.True(t, allowed, now)
	}
	assert.LessOrEqual(t, len(l.toStore()), parts+2)
}
