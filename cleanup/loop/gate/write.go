package gate

import (
	"maps"
	"time"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// Write is one attempt to store the gate in the state ConfigMap.
type Write struct {
	// Owed is the part of the Pause that the ConfigMap has yet to show.
	Pause, Owed policy.Pause
	state.Spending

	stores map[*ledger]state.Counts
	outcome
}

// outcome has its err set before done is closed.
type outcome struct {
	done chan struct{}
	err  error
}

func newWrite() *Write {
	return &Write{stores: map[*ledger]state.Counts{}, outcome: outcome{done: make(chan struct{})}}
}

// WantsWrite yields a value when the gate waits for a Write.
func (g *Gate) WantsWrite() <-chan struct{} { return g.wantsWrite }

func (g *Gate) askForWrite() {
	select {
	case g.wantsWrite <- struct{}{}:
	default:
	}
}

// BeginWrite returns what there is to store. EndWrite must follow. The last one reserves nothing, so that a successor counts only what was made.
func (g *Gate) BeginWrite(last bool) *Write {
	g.mu.Lock()
	defer g.mu.Unlock()
	w := g.next
	g.next, w.Pause, w.Owed, w.TeamDeletes = newWrite(), g.pause, g.owed, map[string]state.Counts{}
	store := func(l *ledger) state.Counts {
		if last {
			l.reserve = nil
		}
		w.stores[l] = l.toStore()
		return w.stores[l]
	}
	if g.shared != nil {
		w.Deletes, w.UsedBy = store(g.shared), g.shared.storedUsers
	}
	if g.pause.Cap {
		w.UsedBy = g.usedUpBy
	}
	maps.DeleteFunc(g.teams, func(_ string, l *ledger) bool { return l.idle(time.Now()) })
	for namespace, l := range g.teams {
		w.TeamDeletes[namespace] = store(l)
	}
	return w
}

// EndWrite lets the deletes that wait for the write go ahead, or fails them.
func (g *Gate) EndWrite(w *Write, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w.err = err; err == nil {
		for l, stored := range w.stores {
			l.stored = stored
		}
	}
	close(w.done)
}
