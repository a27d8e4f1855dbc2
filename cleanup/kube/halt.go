package kube

import (
	"context"
	"fmt"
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

type checkKey struct{}

// OnlyWhile returns a context under which no request or exec begins unless check passes at that very moment.
func OnlyWhile(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, checkKey{}, check)
}

// haltingLimiter is where both take effect: every request and exec waits at the limiter just before it is sent.
type haltingLimiter struct{ flowcontrol.RateLimiter }

func (l haltingLimiter) Wait(ctx context.Context) error {
	err := l.wait(ctx)
	if check, given := ctx.Value(checkKey{}).(func() error); given && err == nil {
		err = check()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	return nil
}

func (l haltingLimiter) wait(ctx context.Context) error {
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
