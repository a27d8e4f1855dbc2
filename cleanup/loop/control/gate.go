package control

import (
	"context"
	"sync"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// Work is a kind of write that a pause can halt.
type Work int

// The kinds. Events halt only when both of the others do.
const (
	Stops Work = iota
	GC
	Events
	kinds
)

// Gate lets work through unless it is paused. The zero value is open.
type Gate struct {
	mu    sync.Mutex
	shut  [kinds]bool
	spans [kinds]*span
}

// span lasts from one pause to the next.
type span struct {
	halt     context.Context
	end      context.CancelFunc
	underWay sync.WaitGroup
}

// Pass makes the attempt, unless its kind of work is paused. An attempt that a pause cuts short has not passed, and has no error.
func (g *Gate) Pass(ctx context.Context, work Work, attempt func(context.Context) error) (passed bool, err error) {
	s := g.enter(work)
	if s == nil {
		return false, nil
	}
	defer s.underWay.Done()
	ctx, cancel := kube.Haltable(ctx, s.halt)
	defer cancel()
	if err = attempt(ctx); err != nil && s.halt.Err() != nil {
		return false, nil
	}
	return true, err
}

func (g *Gate) enter(work Work) *span {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shut[work] {
		return nil
	}
	if g.spans[work] == nil {
		s := &span{}
		s.halt, s.end = context.WithCancel(context.Background())
		g.spans[work] = s
	}
	g.spans[work].underWay.Add(1)
	return g.spans[work]
}

// Shut reports whether the work is paused.
func (g *Gate) Shut(work Work) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.shut[work]
}

// Set takes effect at once. drain waits for the attempts that it has halted, which takes about a second at most.
func (g *Gate) Set(brake policy.Brake) (drain func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut = [kinds]bool{Stops: brake.Stop, GC: brake.GC, Events: brake.Stop && brake.GC}
	var halted []*span
	for work, s := range g.spans {
		if s != nil && g.shut[work] {
			s.end()
			halted, g.spans[work] = append(halted, s), nil
		}
	}
	return func() {
		for _, s := range halted {
			s.underWay.Wait()
		}
	}
}
