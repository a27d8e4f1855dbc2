package pool

import (
	"context"
	"sync"
	"time"
)

// rightOfWay keeps routine requests waiting while an urgent exec is under way. Going first in
// the queue is not enough: the exec would still share the API server with a backlog's writes.
type rightOfWay struct {
	mu sync.Mutex
	// over is nil unless an exec has it, and is closed to end that.
	over chan struct{}
	// next keeps it to half of the time, so that a stream of execs cannot starve routine work.
	next time.Time
}

// begin takes it, if that is allowed. end is called once.
func (r *rightOfWay) begin() (end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	began := time.Now()
	if r.over != nil || began.Before(r.next) {
		return func() {}
	}
	r.over = make(chan struct{})
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		close(r.over)
		r.over, r.next = nil, time.Now().Add(time.Since(began))
	}
}

func (r *rightOfWay) wait(ctx context.Context) error {
	r.mu.Lock()
	over := r.over
	r.mu.Unlock()
	if over == nil {
		return nil
	}
	select {
	case <-over:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
