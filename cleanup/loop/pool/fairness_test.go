package pool

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestNamespacesTakeTurnsHoweverManyNodesTheyUse(t *testing.T) {
	for _, lane := range []Lane{API, Exec} {
		synctest.Test(t, func(t *testing.T) {
			p := New[string](1)
			var j journal
			for i := range 3000 {
				p.Submit(fmt.Sprint(i), Job{Lane: lane, Namespace: "busy", Node: fmt.Sprint(i % 100), Run: j.job("busy", nil)})
			}
			p.Submit("quiet", Job{Lane: lane, Namespace: "quiet", Node: "0", Run: j.job("quiet", nil)})
			start(t, p)
			names, _ := j.read()
			assert.Len(t, names, 3001)
			assert.Equal(t, 1, slices.Index(names, "quiet"))
		})
	}
}

func TestExecsAreTakenFromBothEndsAndRequestsInOrder(t *testing.T) {
	for lane, want := range map[Lane][]string{API: {"0", "1", "2", "3", "4"}, Exec: {"0", "4", "1", "3", "2"}} {
		synctest.Test(t, func(t *testing.T) {
			p := New[string](1)
			var j journal
			for i := range 5 {
				p.Submit(fmt.Sprint(i), Job{Lane: lane, Run: j.job(fmt.Sprint(i), nil)})
			}
			start(t, p)
			names, _ := j.read()
			assert.Equal(t, want, names)
		})
	}
}

// The workers, the rate limit and the exec timeout are the defaults.
func TestAHealthyStopPassesAThousandStalledOnesOnItsNodesWithinOneTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = 10 * time.Second
		p, limiter := start(t, New[string](32)), NewLimiter(50, 100)
		// A stop reads the pod, and then execs.
		stop := func(exec func(context.Context) error) func(context.Context) error {
			return func(ctx context.Context) error {
				_, _ = limiter.Wait(ctx), limiter.Wait(ctx)
				return exec(ctx)
			}
		}
		stalled := func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			select {
			case <-time.After(timeout / 2):
				_ = limiter.Wait(ctx)
			case <-ctx.Done():
			}
			return stall(ctx)
		}
		for i := range 1000 {
			p.Submit(fmt.Sprint(i), Job{Lane: Exec, Urgent: true, Node: fmt.Sprint(i % 10), Run: stop(stalled)})
		}
		var j journal
		p.Submit("healthy", Job{Lane: Exec, Urgent: true, Node: "0", Run: stop(j.job("healthy", nil))})
		time.Sleep(timeout)
		names, _ := j.read()
		assert.Len(t, names, 1)
	})
}

func TestRoutineWorkBacksOffAsAWholeFrom429AndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const takes, span = 20 * time.Millisecond, 30 * time.Second
		p := start(t, New[string](32))
		var seats, inFlight, served, rejected atomic.Int64
		seats.Store(4)
		for i := range 50000 {
			p.Submit(fmt.Sprint(i), Job{Lane: API, Run: func(ctx context.Context) error {
				if inFlight.Add(1) > seats.Load() {
					inFlight.Add(-1)
					rejected.Add(1)
					time.Sleep(time.Millisecond)
					return apierrors.NewTooManyRequests("", 1)
				}
				defer inFlight.Add(-1)
				served.Add(1)
				return taking(takes)(ctx)
			}})
		}
		time.Sleep(span)
		assert.Less(t, rejected.Load(), served.Load()/50)
		assert.Greater(t, served.Load(), int64(4*span/takes)/2, "half of what the server can do")

		seats.Store(100)
		time.Sleep(span + takes/2)
		assert.GreaterOrEqual(t, p.Stats()[API].Working, 30, "one more each second")
	})
}

func TestAHoldStopsOnlyRoutineWorkUntilItsLastRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, New[string](4))
		first, second := p.RestRoutine(), p.RestRoutine()
		var j journal
		p.Submit("routine", Job{Lane: API, Run: j.job("routine", nil)})
		p.Submit("urgent", Job{Lane: API, Urgent: true, Run: j.job("urgent", nil)})
		first()
		first()
		names, _ := j.read()
		assert.Equal(t, []string{"urgent"}, names)
		second()
		names, _ = j.read()
		assert.Equal(t, []string{"urgent", "routine"}, names)
	})
}

func TestAStopResumesWithTheAPIServerAndCarriesNoBackoffOver(t *testing.T) {
	for _, down := range []error{&url.Error{Err: syscall.ECONNREFUSED}, apierrors.NewServiceUnavailable("restarting")} {
		synctest.Test(t, func(t *testing.T) {
			back := time.Now().Add(35 * time.Second)
			var j journal
			start(t, New[string](1)).Submit("stop", Job{Lane: Exec, Urgent: true, Run: func(ctx context.Context) error {
				if time.Now().Before(back) {
					return fmt.Errorf("read pod: %w", down)
				}
				return j.job("exec", errFailed)(ctx)
			}})
			time.Sleep(time.Minute)
			_, times := j.read()
			require.Greater(t, len(times), 1)
			assert.LessOrEqual(t, times[0].Sub(back), longestOutageDelay*5/4)
			assert.InEpsilon(t, firstDelay, times[1].Sub(times[0]), jitter+0.001)
		})
	}
}
