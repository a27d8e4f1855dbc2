package kube

import (
	"context"
	"slices"
	"time"

	"k8s.io/client-go/util/flowcontrol"
)

// answerPatience is how long a halt waits for a request that is under way.
// One that is cut off may still take effect, so it is better to let it end.
const answerPatience = time.Second

type haltKey struct{}

// Haltable returns a context under which no request or exec begins once halt is done.
// It ends when one would, and in any case soon after the halt. One such context may be made from another.
func Haltable(ctx, halt context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(halt, func() { time.AfterFunc(answerPatience, cancel) })
	outer, _ := ctx.Value(haltKey{}).([]haltable)
	return context.WithValue(ctx, haltKey{}, append(slices.Clip(outer), haltable{halt, cancel})), func() {
		stop()
		cancel()
	}
}

type haltable struct {
	halt   context.Context
	cancel context.CancelFunc
}

// haltingLimiter is where Haltable takes effect: every request and exec waits at the limiter just before it is sent.
type haltingLimiter struct{ flowcontrol.RateLimiter }

func (l haltingLimiter) Wait(ctx context.Context) error {
	halts, _ := ctx.Value(haltKey{}).([]haltable)
	for _, h := range halts {
		defer context.AfterFunc(h.halt, h.cancel)()
	}
	err := l.RateLimiter.Wait(ctx)
	for _, h := range halts {
		if h.halt.Err() != nil {
			h.cancel()
			return context.Canceled
		}
	}
	return err
}
