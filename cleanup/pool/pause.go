package pool

import (
	"context"
	"sync"
	"time"
)

// pause holds routine requests back while an urgent exec is under way. Going first in
// the queue is not enough: the exec would still share the API server with a backlog's writes.
type pause struct {
	mu sync.Mutex
	// over is nil between pauses, and is closed to end one.
	over chan struct{}
	// next keeps pauses to half of the time, so that a stream of execs cannot starve routine work.
	next time.Time
}

// begin starts a pause if one is allowed. end is called once.
func (p *pause) begin() (end func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	began := time.Now()
	if p.over != nil || began.Before(p.next) {
		return func() {}
	}
	p.over = make(chan struct{})
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		close(p.over)
		p.over, p.next = nil, time.Now().Add(time.Since(began))
	}
}

func (p *pause) wait(ctx context.Context) error {
	p.mu.Lock()
	over := p.over
	p.mu.Unlock()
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
