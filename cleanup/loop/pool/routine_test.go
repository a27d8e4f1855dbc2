package pool

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// backlog is routine work that outlasts a test. The more of its requests are in flight, the longer each takes.
type backlog struct {
	// prompt is how many requests the server can answer within routineLatency.
	prompt         atomic.Int64
	inFlight, sent atomic.Int64
}

func newBacklog(p *Pool[string], qps float32, prompt int64) *backlog {
	b, limiter := &backlog{}, NewLimiter(qps, 1)
	b.prompt.Store(prompt)
	for i := range 10000 {
		p.Submit(fmt.Sprint(i), Job{Lane: API, Run: func(ctx context.Context) error {
			if err := limiter.Wait(ctx); err != nil {
				return err
			}
			b.sent.Add(1)
			defer b.inFlight.Add(-1)
			return taking(routineLatency * time.Duration(b.inFlight.Add(1)) / time.Duration(b.prompt.Load()))(ctx)
		}})
	}
	return b
}

func (b *backlog) sentIn(d time.Duration) int64 {
	synctest.Wait()
	before := b.sent.Load()
	time.Sleep(d)
	synctest.Wait()
	return b.sent.Load() - before
}

func taking(d time.Duration) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

func TestRoutineWorkKeepsAsManyRequestsInFlightAsAreAnsweredPromptly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBacklog(start(t, New[string](32)), 0, 1)
		for _, c := range []struct{ prompt, want, within int64 }{{100, 36, 0}, {4, 8, 0}, {14, 14, 3}} {
			b.prompt.Store(c.prompt)
			time.Sleep(3 * time.Second)
			const looks = 100
			var sum int64
			for range looks {
				b.sentIn(17 * time.Millisecond)
				sum += b.inFlight.Load()
			}
			assert.InDelta(t, c.want, float64(sum)/looks, float64(c.within), "the server answers %d promptly", c.prompt)
		}
	})
}

func TestRoutineRequestsPauseUntilAnExecEndsOrTurnsSlow(t *testing.T) {
	for _, qps := range []float32{0, 50} {
		for takes, paused := range map[time.Duration]time.Duration{slowExec / 2: slowExec / 2, time.Second: slowExec} {
			synctest.Test(t, func(t *testing.T) {
				p := start(t, New[string](32))
				b := newBacklog(p, qps, 14)
				time.Sleep(time.Second)
				p.Submit("stop", Job{Lane: Exec, Urgent: true, Run: taking(takes)})
				assert.Zero(t, b.sentIn(paused-time.Nanosecond), "qps %v, an exec of %s", qps, takes)
				assert.Positive(t, b.sentIn(time.Nanosecond), "qps %v, an exec of %s", qps, takes)
			})
		}
	}
}

func TestUrgentRequestsDoNotPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, New[string](4))
		p.Submit("stop", Job{Lane: Exec, Urgent: true, Run: stall})
		synctest.Wait()
		p.Submit("patch", Job{Lane: API, Urgent: true, Run: NewLimiter(0, 1).Wait})
		synctest.Wait()
		assert.Equal(t, LaneStats{Lane: API}, p.Stats()[API])
	})
}

func TestAStreamOfStalledExecsLeavesRoutineWorkHalfOfItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const span, gap = 5 * time.Second, 20 * time.Millisecond
		p := start(t, New[string](32))
		// A server that is behind would work off its queue during a pause, and hide it.
		b := newBacklog(p, 0, 40)
		alone := b.sentIn(span)
		var beside int64
		for i := range span / gap {
			p.Submit(fmt.Sprint("stop ", i), Job{Lane: Exec, Urgent: true, Run: stall})
			beside += b.sentIn(gap)
		}
		assert.GreaterOrEqual(t, beside, alone/2)
		assert.Less(t, beside, alone*9/10, "the execs got no pause")
	})
}
