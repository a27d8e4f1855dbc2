// Package gate is where a pause halts work, and where deletes are counted against the cap.
package gate

import (
	"context"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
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

// Gate lets work through unless it is paused.
type Gate struct {
	limit settings.Cap
	log   logrus.FieldLogger
	// changed hears of each new pause. It is called under the lock.
	changed    func(policy.Pause)
	wantsWrite chan struct{}

	mu    sync.Mutex
	pause policy.Pause
	spans [kinds]*span
	// owed is the part of the pause that the ConfigMap has yet to show. Until it does, its false is no resume.
	owed policy.Pause
	// shared is nil until Begin.
	shared   *ledger
	teams    map[string]*ledger
	usedUpBy []string
	// next is the write after any that is under way.
	next *Write
}

// New returns an open gate.
func New(limit settings.Cap, log logrus.FieldLogger, changed func(policy.Pause)) *Gate {
	return &Gate{limit: limit, log: log, changed: changed, wantsWrite: make(chan struct{}, 1), teams: map[string]*ledger{}, next: newWrite()}
}

// Limit is the cap.
func (g *Gate) Limit() settings.Cap { return g.limit }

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
	if g.shut(work) {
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
	return g.shut(work)
}

func (g *Gate) shut(work Work) bool {
	return [kinds]bool{Stops: g.pause.Stop, GC: g.pause.GC, Events: g.pause.Stop && g.pause.GC}[work]
}

// Pause returns the one in force, and the part of it that the ConfigMap has yet to show.
func (g *Gate) Pause() (pause, owed policy.Pause) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.pause, g.owed
}

// Begin goes on from the pause and the count that the last controller had in force. Obey must follow.
func (g *Gate) Begin(data map[string]string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	last, err := state.ReadInForce(data)
	g.pause = last.Pause()
	g.takeOver(last.Spending, err)
	g.changed(g.pause)
}

// Insist adds to the pause, whatever the ConfigMap says. Obey must follow.
func (g *Gate) Insist(parts policy.Pause) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.insist(parts)
}

// The caller holds the lock.
func (g *Gate) insist(parts policy.Pause) {
	g.pause, g.owed = g.pause.And(parts), g.owed.And(parts)
	g.changed(g.pause)
	g.askForWrite()
}

// Obey puts the pause in a version of the state ConfigMap in force at once.
// drain waits for the attempts that it has halted, which takes about a second at most.
func (g *Gate) Obey(data map[string]string) (now policy.Pause, drain func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := g.pause
	g.owed = g.owed.Without(state.ReadPause(data, policy.Pause{}))
	g.pause = state.ReadPause(data, before).And(g.owed)
	var halted []*span
	for work, s := range g.spans {
		if s != nil && g.shut(Work(work)) {
			s.end()
			halted, g.spans[work] = append(halted, s), nil
		}
	}
	if !g.pause.Equal(before) {
		g.changed(g.pause)
	}
	return g.pause, func() {
		for _, s := range halted {
			s.underWay.Wait()
		}
	}
}
