package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
)

const (
	// hold is how long a call waits for its step to end. It occupies one of the agent's few workers.
	hold         = 5 * time.Second
	requeueAfter = time.Second
	// abandonAfter ends a step that the agent has stopped asking about.
	abandonAfter = time.Minute

	// maxSweeps bounds the sweeps, and with them the memory and the load on the API server.
	maxSweeps = 4
	maxSteps  = 1000
)

var (
	errAbandoned = errors.New("the agent stopped asking")
	errClosed    = errors.New("the plugin is shutting down")
)

// sweepFunc does a step's work, and tells how far it has come whenever that may have changed.
type sweepFunc func(ctx context.Context, r request, report func(progress)) error

// steps keeps work going between the agent's calls.
//
// A call carries no node ID, so two steps with one template send the same bytes. But
// the agent calls again exactly once for each Running answer, and never before the
// delay is over. So a call continues a step that is due back, and else starts its own.
type steps struct {
	sweep sweepFunc
	log   logrus.FieldLogger
	turns chan struct{}

	mu      sync.Mutex
	closed  bool
	open    []*step
	peers   map[likeness]*peers
	running sync.WaitGroup
}

type step struct {
	request request
	cancel  context.CancelCauseFunc
	done    chan struct{}
	latest  atomic.Pointer[progress]

	// These belong to steps.mu. dueBack is zero while a call has the step.
	dueBack time.Time
	abandon *time.Timer
}

func newSteps(sweep sweepFunc, log logrus.FieldLogger) *steps {
	return &steps{sweep: sweep, log: log, turns: make(chan struct{}, maxSweeps), peers: map[likeness]*peers{}}
}

// call returns when the step has ended, or after hold with how far it has come.
func (s *steps) call(ctx context.Context, r request) progress {
	st, err := s.claim(r)
	if err != nil {
		return progress{}.after(err)
	}
	select {
	case <-st.done:
	case <-time.After(hold):
	case <-ctx.Done():
		// No answer will arrive, and the agent's retry has no delay to keep.
		s.park(st, 0)
		return progress{}
	}
	p := *st.latest.Load()
	if p.ended {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drop(st, nil)
	} else {
		s.park(st, requeueAfter)
	}
	return p
}

func (s *steps) claim(r request) (*step, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	var first *step
	now := time.Now()
	for _, st := range s.open {
		due := st.request.key == r.key && !st.dueBack.IsZero() && !now.Before(st.dueBack)
		if due && (first == nil || st.dueBack.Before(first.dueBack)) {
			first = st
		}
	}
	if first != nil {
		first.dueBack = time.Time{}
		first.abandon.Stop()
		return first, nil
	}
	// A step counts even if it never gets to sweep, since it has a node all the same.
	if s.peers[r.likeness] == nil {
		s.peers[r.likeness] = &peers{}
	}
	r.peers = s.peers[r.likeness]
	r.peers.join()
	if len(s.open) >= maxSteps {
		return nil, fmt.Errorf("%d podsweep steps are already running: set a lower parallelism", maxSteps)
	}

	ctx, cancel := context.WithCancelCause(context.Background())
	st := &step{request: r, cancel: cancel, done: make(chan struct{})}
	st.latest.Store(&progress{waiting: "other podsweep steps to end"})
	s.open = append(s.open, st)
	s.running.Go(func() { s.run(ctx, st) })
	return st, nil
}

func (s *steps) run(ctx context.Context, st *step) {
	r := st.request
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("timed out after %s", r.timeout))
	defer cancel()

	var err error
	select {
	case s.turns <- struct{}{}:
		err = s.sweep(ctx, r, func(p progress) { st.latest.Store(&p) })
		<-s.turns
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	p := st.latest.Load().after(err)
	s.log.WithFields(logrus.Fields{"workflow": r.workflow.Name, "template": r.template, "action": r.action, "result": p.summary(r.action)}).Info("Step ended")
	st.latest.Store(&p)
	close(st.done)
}

func (s *steps) park(st *step, delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	dueBack := time.Now().Add(delay)
	st.dueBack = dueBack
	st.abandon = time.AfterFunc(delay+abandonAfter, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if st.dueBack.Equal(dueBack) {
			s.drop(st, errAbandoned)
		}
	})
}

// drop needs mu.
func (s *steps) drop(st *step, cause error) {
	st.cancel(cause)
	s.open = slices.DeleteFunc(s.open, func(other *step) bool { return other == st })
}

func (s *steps) close() {
	s.mu.Lock()
	s.closed = true
	for _, st := range s.open {
		st.cancel(errClosed)
	}
	s.mu.Unlock()
	s.running.Wait()
}
