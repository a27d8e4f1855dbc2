package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var errFailed = errors.New("failed")

// start runs the pool until the test ends. synctest fails a test that leaves a goroutine behind.
func start(t *testing.T, p *Pool[string]) *Pool[string] {
	var running sync.WaitGroup
	running.Go(func() { p.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return p
}

func stall(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// journal notes what ran, and when.
type journal struct {
	mu    sync.Mutex
	names []string
	times []time.Time
}

func (j *journal) job(name string, err error) func(context.Context) error {
	return func(context.Context) error {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.names, j.times = append(j.names, name), append(j.times, time.Now())
		return err
	}
}

func (j *journal) read() ([]string, []time.Time) {
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.names, j.times
}

func TestStalledCallsGiveUpTheirWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, New[string](4))
		for i := range 40 {
			p.Submit(fmt.Sprint(i), Job{Lane: Exec, Urgent: true, Run: stall})
		}
		time.Sleep(10*slowExec - time.Nanosecond)
		synctest.Wait()
		assert.Equal(t, LaneStats{Lane: Exec, Working: 4, Slow: 36, OldestDue: 10*slowExec - time.Nanosecond}, p.Stats()[Exec])
		var j journal
		p.Submit("healthy", Job{Lane: Exec, Urgent: true, Run: j.job("healthy", nil)})
		names, _ := j.read()
		assert.Empty(t, names)
		time.Sleep(time.Nanosecond)
		names, _ = j.read()
		assert.Equal(t, []string{"healthy"}, names)
		assert.Equal(t, LaneStats{Lane: Exec, Slow: 40, OldestDue: 10 * slowExec}, p.Stats()[Exec])
	})
}

func TestOneNodeHoldsOnlyAShareOfWorkersAndOfSlowCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers = 8
		p := start(t, New[string](workers))
		for i := range 1000 {
			p.Submit(fmt.Sprint(i), Job{Lane: Exec, Urgent: true, Node: "broken", Run: stall})
		}
		synctest.Wait()
		assert.Equal(t, workers/2, p.Stats()[Exec].Working)

		var j journal
		for _, after := range []time.Duration{0, time.Hour} {
			time.Sleep(after)
			for _, node := range []string{"a", "b"} {
				p.Submit(node, Job{Lane: Exec, Urgent: true, Node: node, Run: j.job(node, nil)})
			}
			synctest.Wait()
		}
		names, _ := j.read()
		assert.ElementsMatch(t, []string{"a", "b", "a", "b"}, names)
		assert.Equal(t, workers*callsPerWorker/4, p.Stats()[Exec].Slow)
	})
}

func TestSlowCallsAreBoundedAndLeaveTheOtherLaneAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, New[string](2))
		for i := range 100 {
			p.Submit(fmt.Sprint(i), Job{Lane: Exec, Urgent: true, Node: fmt.Sprint(i), Run: stall})
		}
		time.Sleep(time.Hour)
		var j journal
		p.Submit("write", Job{Lane: API, Run: j.job("write", nil)})
		names, _ := j.read()
		assert.Equal(t, []string{"write"}, names)
		assert.Equal(t, LaneStats{Lane: Exec, Slow: 2 * callsPerWorker, Queued: 100 - 2*callsPerWorker, OldestDue: time.Hour}, p.Stats()[Exec])
	})
}

func TestUrgentWorkGoesFirstAndRetriesGoBehindFirstAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, New[string](1))
		var j journal
		p.Submit("routine retry", Job{Lane: API, Run: j.job("routine retry", errFailed)})
		synctest.Wait()
		p.Submit("urgent retry", Job{Lane: API, Urgent: true, Run: j.job("urgent retry", errFailed)})
		synctest.Wait()
		// Both retries become ready while this holds the only worker: waiting for the limiter does not make it slow.
		limiter := NewLimiter(1, 1)
		limiter.Accept()
		p.Submit("blocker", Job{Lane: API, Run: limiter.Wait})
		time.Sleep(time.Second - time.Millisecond)
		p.Submit("routine", Job{Lane: API, Run: j.job("routine", nil)})
		p.Submit("urgent", Job{Lane: API, Urgent: true, Run: j.job("urgent", nil)})
		time.Sleep(time.Millisecond)

		names, _ := j.read()
		assert.Equal(t, []string{"urgent", "urgent retry", "routine", "routine retry"}, names[2:])
	})
}

func TestRoutineWorkLeavesWorkersFreeForUrgentWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, New[string](4))
		for i := range 100 {
			p.Submit(fmt.Sprint(i), Job{Lane: API, Run: stall})
		}
		var j journal
		p.Submit("stop", Job{Lane: API, Urgent: true, Run: j.job("stop", nil)})
		names, _ := j.read()
		assert.Equal(t, []string{"stop"}, names)
	})
}

func TestGapsGrowToACapWithJitterAndHoldNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, New[string](1))
		var j journal
		p.Submit("key", Job{Run: j.job("", errFailed)})
		time.Sleep(time.Hour)
		_, times := j.read()

		want, distinct := firstDelay, map[time.Duration]bool{}
		for i := 1; i < len(times); i++ {
			gap := times[i].Sub(times[i-1])
			assert.InEpsilon(t, want, gap, jitter+0.001, "gap %d", i)
			want, distinct[gap] = min(2*want, longestDelay), true
		}
		assert.Greater(t, len(distinct), 40)
		assert.Equal(t, LaneStats{Lane: Exec, Queued: 1, OldestDue: time.Hour}, p.Stats()[Exec])
		assert.Equal(t, Status{Failures: len(times), Err: errFailed}, p.Submit("key", Job{Run: stall}), "a second job of the same key is dropped")
	})
}

func TestRetryAfterIsHonouredWithinReason(t *testing.T) {
	for seconds, want := range map[int]time.Duration{30: 30 * time.Second, 1e8: longestRetryAfter} {
		synctest.Test(t, func(t *testing.T) {
			var j journal
			start(t, New[string](1)).Submit("key", Job{Run: j.job("", fmt.Errorf("delete: %w", apierrors.NewTooManyRequests("", seconds)))})
			time.Sleep(want)
			_, times := j.read()
			require.Len(t, times, 2)
			assert.Equal(t, want, times[1].Sub(times[0]))
		})
	}
}

func TestAKeyIsFreeAgainWhenAfterIsCalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, New[string](1))
		var j journal
		p.Submit("key", Job{Run: j.job("first", nil), After: func() { p.Submit("key", Job{Run: j.job("second", nil)}) }})
		names, _ := j.read()
		assert.Equal(t, []string{"first", "second"}, names)
	})
}

func TestRunReturnsOnlyAfterItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New[string](1)
		var ended atomic.Bool
		p.Submit("retrying", Job{Lane: API, Run: func(context.Context) error { return errFailed }})
		p.Submit("slow to end", Job{Run: func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			ended.Store(true)
			return ctx.Err()
		}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		p.Run(ctx)
		assert.True(t, ended.Load())
	})
}

func TestOnlyWorkThatNeverEndsCountsAsWedged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		idle, outage, wedged := start(t, New[string](1)), start(t, New[string](1)), start(t, New[string](1))
		time.Sleep(time.Hour)
		outage.Submit("key", Job{Run: func(context.Context) error {
			time.Sleep(time.Second)
			return errFailed
		}})
		wedged.Submit("key", Job{Run: stall})
		for elapsed := time.Duration(0); elapsed < 10*time.Minute; elapsed += time.Minute {
			assert.Zero(t, idle.Wedged())
			assert.LessOrEqual(t, outage.Wedged(), time.Second)
			assert.Equal(t, elapsed, wedged.Wedged())
			time.Sleep(time.Minute)
		}
	})
}

func TestTheLimiterLetsUrgentWorkPastABacklogAndKeepsTheTotal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const qps, burst, workers = 10, 5, 32
		p, limiter := start(t, New[string](workers)), NewLimiter(qps, burst)
		var routine, urgent atomic.Int64
		request := func(count *atomic.Int64) func(context.Context) error {
			return func(ctx context.Context) error {
				err := limiter.Wait(ctx)
				count.Add(1)
				return err
			}
		}
		for i := range 8000 {
			p.Submit(fmt.Sprint(i), Job{Lane: API, Run: request(&routine)})
		}
		for i := range int64(200) {
			time.Sleep(time.Second / 2)
			p.Submit("stop", Job{Lane: API, Urgent: true, Run: request(&urgent)})
			synctest.Wait()
			require.Equal(t, i+1, urgent.Load(), "urgent work does not wait")
		}
		assert.InDelta(t, 100*qps+burst, routine.Load()+urgent.Load(), workers)
		assert.Zero(t, p.Stats()[API].Slow, "a throttled call is not slow")
	})
}

func TestAQPSOfZeroLiftsTheLimit(t *testing.T) {
	limiter := NewLimiter(0, 1)
	for range 1000 {
		require.True(t, limiter.TryAccept())
	}
	limiter = NewLimiter(0.001, 1)
	assert.True(t, limiter.TryAccept())
	assert.False(t, limiter.TryAccept())
}
