package control

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/policy"
)

func TestEachHalfIsPausedApartAndEventsOnlyWithBoth(t *testing.T) {
	var g Gate
	for brake, want := range map[policy.Brake][]Work{
		{}: {Stops, GC, Events}, {Cap: true}: {Stops, GC, Events}, {Stop: true}: {GC, Events}, {GC: true}: {Stops, Events}, {Stop: true, GC: true}: nil,
	} {
		g.Set(brake)()
		var ran []Work
		for work := range kinds {
			_, _ = g.Pass(t.Context(), work, func(context.Context) error { ran = append(ran, work); return nil })
		}
		assert.Equal(t, want, ran, brake)
	}
}

func TestAPauseLetsAnAnswerArriveAndCutsOffACallThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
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
		g.Set(policy.Brake{GC: true})()
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, []bool{true, false}, []bool{<-outcomes, <-outcomes})
	})
}
