package pool

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/flowcontrol"
)

// call is what the limiter knows of the job behind a request.
type call struct {
	rank      rank
	slow      *time.Timer
	slowAfter time.Duration
	way       *rightOfWay
}

type callKey struct{}

// limiter has a bucket for each rank. A request waits at its own and is charged
// to those of lower rank as well, so that lesser work yields to it and the total
// still averages qps. With one bucket, a stop would queue behind every GC worker.
type limiter struct {
	buckets [rankCount]*rate.Limiter
}

// NewLimiter returns a rate limiter for the clients that jobs use. It serves
// requests in the order of their jobs, and those made outside a job first.
// A qps of zero or less lifts the limit, but routine requests still make way for an exec.
func NewLimiter(qps float32, burst int) flowcontrol.RateLimiter {
	limit := rate.Limit(qps)
	if qps <= 0 {
		limit = rate.Inf
	}
	l := &limiter{}
	for i := range l.buckets {
		l.buckets[i] = rate.NewLimiter(limit, max(burst, 1))
	}
	return l
}

func (l *limiter) Wait(ctx context.Context) error {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return l.take(ctx, urgentFirst)
	}
	// A throttled call is not slow. If it gave up its worker, the whole queue would move in here.
	if c.slow.Stop() {
		defer c.slow.Reset(c.slowAfter)
	}
	if err := l.take(ctx, c.rank); err != nil || c.rank < routineFirst {
		return err
	}
	return c.way.wait(ctx)
}

func (l *limiter) take(ctx context.Context, r rank) error {
	if err := l.buckets[r].Wait(ctx); err != nil {
		return err
	}
	l.charge(r + 1)
	return nil
}

func (l *limiter) charge(from rank) {
	for _, bucket := range l.buckets[from:] {
		bucket.Reserve()
	}
}

func (l *limiter) TryAccept() bool {
	if !l.buckets[urgentFirst].Allow() {
		return false
	}
	l.charge(urgentFirst + 1)
	return true
}

func (l *limiter) Accept() { _ = l.Wait(context.Background()) }

func (l *limiter) QPS() float32 { return float32(l.buckets[urgentFirst].Limit()) }

func (l *limiter) Stop() {}
