package pool

import (
	"sync"
	"time"
)

// afterRejection is how long no routine job starts after a 429, and then how long it takes to allow one more call in flight.
const afterRejection = time.Second

// brake slows routine work as a whole. A 429 comes back fast, so by latency alone GC would speed up.
type brake struct {
	holds int
	// allowed is the number of calls in flight from which it began to recover at since.
	allowed int
	since   time.Time
}

func (b *brake) calls(limit int) int {
	switch {
	case b.holds > 0:
		return 0
	case b.since.IsZero():
		return limit
	}
	return min(b.allowed+int(time.Since(b.since)/afterRejection), limit)
}

// slowRoutine halves the calls in flight, after a rest. The caller holds the lock.
func (p *Pool[K]) slowRoutine() {
	api := &p.lanes[API]
	api.brake.allowed, api.brake.since = max(api.used.calls/2, 1), time.Now().Add(afterRejection)
	api.brake.holds++
	time.AfterFunc(afterRejection, p.releaseRoutine)
}

// HoldRoutine starts no routine request until release is called.
func (p *Pool[K]) HoldRoutine() (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lanes[API].brake.holds++
	return sync.OnceFunc(p.releaseRoutine)
}

func (p *Pool[K]) releaseRoutine() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lanes[API].brake.holds--
	p.dispatch()
}
