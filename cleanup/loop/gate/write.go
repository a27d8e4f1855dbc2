package gate

import (
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// Write is one attempt to store the gate in the state ConfigMap.
type Write struct {
	Pause policy.Pause
	// Tripping is true if the ConfigMap has yet to show that the cap is reached.
	Tripping bool
	Deletes  state.Counts

	ledger *ledger
	// err is set before done is closed.
	done chan struct{}
	err  error
}

func newWrite() *Write { return &Write{done: make(chan struct{})} }

// WantsWrite yields a value when the gate waits for a Write.
func (g *Gate) WantsWrite() <-chan struct{} { return g.wantsWrite }

func (g *Gate) askForWrite() {
	select {
	case g.wantsWrite <- struct{}{}:
	default:
	}
}

// BeginWrite returns what there is to store. EndWrite must follow.
func (g *Gate) BeginWrite() *Write {
	g.mu.Lock()
	defer g.mu.Unlock()
	w := g.next
	g.next, w.Pause, w.Tripping, w.ledger = newWrite(), g.pause, g.tripping, g.ledger
	if w.ledger != nil {
		w.Deletes = w.ledger.toStore()
	}
	return w
}

// EndWrite lets the deletes that wait for the write go ahead, or fails them.
func (g *Gate) EndWrite(w *Write, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w.err = err; err == nil && w.ledger != nil {
		w.ledger.stored = w.Deletes
	}
	close(w.done)
}
