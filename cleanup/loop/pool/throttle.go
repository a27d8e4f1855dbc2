package pool

import (
	"sync"
	"time"
)

// afterRejection is how long no routine job starts after a 429, and then how long it takes to allow one more call in flight.
const afterRejection = time.Second

// throttle slows routine work as a whole. A 429 comes back fast, so by latency alone GC would speed up.
type throttle struct {
	rests int
	// allowed is the number of calls in flight from which it began to recover at since.
	allowed int
	since   time.Time
}

func (t *throttle) calls(limit int) int {
	switch {
	case t.rests > 0:
		return 0
	case t.since.IsZero():
		return limit
	}
	return min(t.allowed+int(time.Since(t.since)/afterRejection), limit)
}

// slowRoutine halves the calls in flight, after a rest. The caller holds the lock.
func (p *Pool[K]) slowRoutine() {
	api := &p.lanes[API]
	api.throttle.allowed, api.throttle.since = max(api.used.calls/2, 1), time.Now().Add(afterRejection)
	api.throttle.rests++
	time.AfterFunc(afterRejection, p.releaseRoutine)
}

// RestRoutine starts no routine request until release is called.
func (p *Pool[K]) RestRoutine() (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lanes[API].throttle.rests++
	return sync.OnceFunc(p.releaseRoutine)
}

func (p *Pool[K]) releaseRoutine() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lanes[API].throttle.rests--
	p.dispatch()
}
