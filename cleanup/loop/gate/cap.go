package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/podsweep/podsweep/cleanup/loop/state"
)

// ErrCapReached is Charge's refusal.
var ErrCapReached = errors.New("the cap on deletes is reached")

// Charge counts one delete against the cap, before it is made. refund is for a pod that turns out to be gone.
func (g *Gate) Charge(ctx context.Context) (refund func(), err error) {
	for {
		refund, written, err := g.take()
		if written == nil {
			return refund, err
		}
		g.askForWrite()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-written.done:
			if written.err != nil {
				return nil, fmt.Errorf("count a delete against the cap: %w", written.err)
			}
		}
	}
}

// take returns a write to wait for, if the delete has yet to be stored.
func (g *Gate) take() (refund func(), await *Write, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.ledger
	switch {
	case g.pause.Cap:
		return nil, nil, ErrCapReached
	case g.limit.Deletes == 0:
		return func() {}, nil, nil
	case l == nil:
		return nil, nil, errors.New("count a delete against the cap: the state ConfigMap has not been read")
	}
	switch verdict, slot := l.take(time.Now()); verdict {
	case granted:
		return func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			l.giveBack(slot)
		}, nil, nil
	case unstored:
		return nil, g.next, nil
	case exceeded:
	}
	g.trip()
	g.log.WithField("maxDeletes", g.limit.String()).WithField("remedy", "check the settings that delete, and run podsweep resume").
		Warn("Reached --max-deletes, so paused retention deletes, force deletes, deletes of pods whose workflow is gone, and --fail-unstartable-after")
	return nil, nil, ErrCapReached
}

// trip empties the ledger in the write that stores the pause, so that a resume begins a new count, whoever leads by then.
// The caller holds the lock.
func (g *Gate) trip() {
	g.pause.Cap, g.tripping, g.ledger = true, true, newLedger(g.limit, nil)
	g.changed(g.pause)
	g.askForWrite()
}

// takeOver goes on from the count that the last controller left. The caller holds the lock.
func (g *Gate) takeOver(data map[string]string) {
	if g.limit.Deletes == 0 {
		return
	}
	last, err := state.ReadInForce(data)
	if g.ledger = newLedger(g.limit, last.Deletes); err != nil {
		g.log.WithError(err).Warn("Cannot read the stored count of deletes; assuming that --max-deletes is reached")
		g.trip()
	}
}
