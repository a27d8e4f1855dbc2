package gate

import (
	"context"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

func TestEachHalfIsPausedApartAndEventsOnlyWithBoth(t *testing.T) {
	g := New(settings.Cap{}, nil, func(policy.Pause) {})
	for pause, want := range map[*policy.Pause][]Work{
		{}: {Stops, GC, Events}, {Cap: true}: {Stops, GC, Events}, {Stop: true}: {GC, Events}, {GC: true}: {Stops, Events}, {Stop: true, GC: true}: nil,
	} {
		obey(g, *pause)
		var ran []Work
		for work := range kinds {
			_, _ = g.Pass(t.Context(), work, func(context.Context) error { ran = append(ran, work); return nil })
		}
		assert.Equal(t, want, ran, pause)
	}
}

func TestAPauseLetsAnAnswerArriveAndCutsOffACallThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(settings.Cap{}, nil, func(policy.Pause) {})
		outcomes := make(chan bool, 2)
		for _, takes := range []time.Duration{900 * time.Millisecond, time.Hour} {
			go func() {
				passed, err := g.Pass(t.Context(), GC, func(ctx context.Context) error {
					select {
					case <-time.After(takes):
					case <-ctx.Done():
					}
					return ctx.Err()
				})
				assert.NoError(t, err)
				outcomes <- passed
			}()
		}
		synctest.Wait()
		began := time.Now()
		obey(g, policy.Pause{GC: true})
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, []bool{true, false}, []bool{<-outcomes, <-outcomes})
	})
}

func obey(g *Gate, pause policy.Pause) {
	data := state.Set(policy.Pause{Stop: true, GC: true, Cap: true}, false)
	maps.Copy(data, state.Set(pause, true))
	_, drain := g.Obey(data)
	drain()
}
