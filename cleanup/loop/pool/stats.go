package pool

import "time"

// LaneStats is the state of one lane.
type LaneStats struct {
	Lane Lane
	// Queued counts the jobs that are ready or backing off.
	Queued int
	// Working counts the calls that hold a worker, and Slow those that gave theirs up.
	Working int
	Slow    int
	// OldestDue is how long ago the oldest unfinished job fell due.
	OldestDue time.Duration
}

// Stats returns the state of each lane.
func (p *Pool[K]) Stats() []LaneStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := make([]LaneStats, laneCount)
	for i := range p.lanes {
		used := p.lanes[i].used
		stats[i] = LaneStats{Lane: Lane(i), Queued: -used.calls, Working: used.workers, Slow: used.calls - used.workers}
	}
	now := time.Now()
	for _, t := range p.tasks {
		s := &stats[t.Lane]
		s.Queued++
		s.OldestDue = max(s.OldestDue, now.Sub(t.Due))
	}
	return stats
}

// Wedged returns how long there has been work to do with no attempt ending. A
// failed attempt is progress too, so an outage of the API server does not count.
func (p *Pool[K]) Wedged() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.hasWork() {
		return 0
	}
	return time.Since(p.progress)
}

func (p *Pool[K]) hasWork() bool {
	for i := range p.lanes {
		if p.lanes[i].queued+p.lanes[i].used.calls > 0 {
			return true
		}
	}
	return false
}
