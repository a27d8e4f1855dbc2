// Package pool runs remote calls so that the ones that stall cannot starve the rest.
//
// Each lane has its own workers. A call that is merely slow gives up its worker
// and counts against a larger allowance, of which, as of the workers, one node
// gets only a share. Namespaces take turns. A failed call waits out its backoff in the
// queue. Routine work keeps few requests in flight, makes way for an urgent exec, and
// slows as a whole when the API server answers 429.
package pool

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Lane is a kind of call. Lanes share no workers, so one cannot starve another.
type Lane int

// The lanes.
const (
	Exec Lane = iota
	API
	laneCount
)

func (l Lane) String() string { return [laneCount]string{"exec", "api"}[l] }

// Job is a call that is repeated until it returns nil.
type Job struct {
	Lane Lane
	// Urgent jobs go ahead of the others, in the queue and at the Limiter.
	Urgent bool
	// Namespace is whose work it is. Namespaces take turns.
	Namespace string
	// Node is the Kubernetes node that the call depends on, if any.
	Node string
	// Due is when the work fell due, for Stats.
	Due time.Time
	// Run makes one attempt, and must return when its context ends.
	Run func(ctx context.Context) error
	// After, if set, is called after each attempt, once the pool has taken in its result.
	After func()
}

// Status is how a job has fared so far.
type Status struct {
	Failures int
	// Err is the error of the last attempt.
	Err error
}

// Pool runs at most one job for each key.
type Pool[K comparable] struct {
	mu       sync.Mutex
	ctx      context.Context //nolint:containedctx // Jobs are started by Submit and by timers, for as long as Run runs.
	lanes    [laneCount]lane
	tasks    map[K]*task
	way      rightOfWay
	progress time.Time
	calls    sync.WaitGroup
}

type task struct {
	Job
	Status
	forget func()
	delays *delays
	retry  *time.Timer
}

// New returns a pool with this many workers for execs, and half as many again for other requests.
// The API server stores writes in batches, so a backlog goes faster the more of them it has at once. A stop behind it goes slower.
func New[K comparable](workers int) *Pool[K] {
	p, workers := &Pool[K]{tasks: map[K]*task{}}, max(workers, 1)
	p.lanes[Exec] = newLane(workers, workers, slowExec)
	p.lanes[API] = newLane(workers, workers*3/2, slowRequest)
	return p
}

// Run works on jobs until ctx ends, and returns when every call has. It is called once.
func (p *Pool[K]) Run(ctx context.Context) {
	p.mu.Lock()
	p.ctx = ctx
	p.dispatch()
	p.mu.Unlock()

	<-ctx.Done()

	p.mu.Lock()
	for _, t := range p.tasks {
		if t.retry != nil {
			t.retry.Stop()
		}
	}
	p.mu.Unlock()
	p.calls.Wait()
}

// Submit queues a job. If one with this key is already queued, running or backing
// off, that one keeps its place, and its status is returned.
func (p *Pool[K]) Submit(key K, job Job) Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t, ok := p.tasks[key]; ok {
		return t.Status
	}
	if job.Due.IsZero() {
		job.Due = time.Now()
	}
	t := &task{Job: job, forget: func() { delete(p.tasks, key) }}
	p.tasks[key] = t
	p.enqueue(t)
	return Status{}
}

// Has reports whether a job with this key is queued, running or backing off, and how it has fared.
func (p *Pool[K]) Has(key K) (Status, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t, ok := p.tasks[key]; ok {
		return t.Status, true
	}
	return Status{}, false
}

func (p *Pool[K]) enqueue(t *task) {
	if !p.hasWork() {
		p.progress = time.Now()
	}
	p.lanes[t.Lane].push(t)
	p.dispatch()
}

// dispatch starts every job that the limits allow. The caller holds the lock.
func (p *Pool[K]) dispatch() {
	if p.ctx == nil || p.ctx.Err() != nil {
		return
	}
	for i := range p.lanes {
		lane := &p.lanes[i]
		for t := lane.take(); t != nil; t = lane.take() {
			ctx, rank := p.ctx, t.rank()
			p.calls.Go(func() { p.attempt(ctx, lane, t, rank) })
		}
	}
}

func (p *Pool[K]) attempt(ctx context.Context, lane *lane, t *task, rank rank) {
	resume := func() {}
	if t.Lane == Exec && rank == urgentFirst {
		resume = p.way.begin()
	}
	began := time.Now()
	freeWorker := sync.OnceFunc(func() {
		// A call that turns slow counts at once, or its worker would only start another.
		if lane.freeWorker(t.Node); rank >= routineFirst {
			lane.pace(time.Since(began))
		}
		resume()
	})
	c := &call{rank: rank, slowAfter: lane.slowAfter, way: &p.way}
	c.slow = time.AfterFunc(lane.slowAfter, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		freeWorker()
		p.dispatch()
	})
	err := t.Run(context.WithValue(ctx, callKey{}, c))
	c.slow.Stop()

	p.mu.Lock()
	freeWorker()
	lane.finish(t.Node)
	p.progress = time.Now()
	if err == nil || ctx.Err() != nil {
		t.forget()
	} else {
		p.backOff(t, err)
	}
	p.dispatch()
	p.mu.Unlock()

	if t.After != nil {
		t.After()
	}
}

func (p *Pool[K]) backOff(t *task, err error) {
	t.Failures++
	t.Err = err
	if apierrors.IsTooManyRequests(err) {
		p.slowRoutine()
	}
	t.retry = time.AfterFunc(t.nextDelay(), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.enqueue(t)
	})
}
