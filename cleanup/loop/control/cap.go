package control

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrCapReached is Charge's refusal.
var ErrCapReached = errors.New("the cap on deletes is reached")

// Charge counts one delete against the cap, before it is made. refund is for a pod that turns out to be gone.
func (c *Control) Charge(ctx context.Context) (refund func(), err error) {
	for {
		refund, written, err := c.take()
		if written == nil {
			return refund, err
		}
		c.wake()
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
func (c *Control) take() (refund func(), await *write, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.ledger
	switch {
	case c.brake.Cap:
		return nil, nil, ErrCapReached
	case c.config.MaxDeletes.Deletes == 0:
		return func() {}, nil, nil
	case l == nil:
		return nil, nil, fmt.Errorf("count a delete against the cap: ConfigMap %s has not been read", c.name)
	}
	switch verdict, slot := l.take(time.Now()); verdict {
	case granted:
		return func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			l.giveBack(slot)
		}, nil, nil
	case unstored:
		return nil, c.next, nil
	case exceeded:
	}
	c.trip()
	c.log.WithField("maxDeletes", c.config.MaxDeletes.String()).WithField("remedy", "check the settings that delete, and run podsweep resume").
		Warn("Reached --max-deletes, so paused retention deletes, force deletes, deletes of pods whose workflow is gone, and --fail-unstartable-after")
	return nil, nil, ErrCapReached
}

// trip empties the ledger in the write that stores the pause, so that a resume begins a new count, whoever leads by then.
// The caller holds the lock.
func (c *Control) trip() {
	c.brake.Cap, c.tripping, c.ledger = true, true, newLedger(c.config.MaxDeletes, nil)
	c.hooks.Brake(c.brake)
	c.wake()
}
