package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// mostTeams keeps the counts within a ConfigMap's size. The deletes of any further namespace count toward the shared cap.
const mostTeams = 1000

// ErrCapReached is Charge's refusal.
var ErrCapReached = errors.New("the cap on deletes is reached")

// TrippedError is the refusal for the one delete that has found the cap used up. It is an ErrCapReached.
type TrippedError struct {
	// Team is true for the cap of one namespace.
	Team   bool
	UsedBy []string
}

func (e *TrippedError) Error() string { return ErrCapReached.Error() }
func (e *TrippedError) Unwrap() error { return ErrCapReached }

// Charge is one delete that counts against a cap. No cap trips until it has had Keep or Refund. A nil one needs neither.
type Charge struct {
	gate      *Gate
	ledger    *ledger
	slot      int64
	namespace string

	answered, refunded bool
}

// Keep is for a delete that was made, or may have been.
func (c *Charge) Keep() { c.settle(false) }

// Refund is for one that was not. It may follow Keep.
func (c *Charge) Refund() { c.settle(true) }

func (c *Charge) settle(refund bool) {
	if c == nil {
		return
	}
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	if refund && !c.refunded {
		c.ledger.giveBack(c.slot, c.namespace)
	}
	if !c.answered {
		c.ledger.answer()
	}
	c.answered, c.refunded = true, c.refunded || refund
}

// Charge counts one delete in a namespace, before it is made. One that a team has asked for counts for that namespace alone.
func (g *Gate) Charge(ctx context.Context, namespace string, byTeam bool) (*Charge, error) {
	for {
		charge, await, err := g.take(namespace, byTeam)
		if await == nil {
			return charge, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-await.done:
			if await.err != nil {
				return nil, fmt.Errorf("count a delete against the cap: %w", await.err)
			}
		}
	}
}

// take returns something to wait for, if it has to be asked again.
func (g *Gate) take(namespace string, byTeam bool) (_ *Charge, await *outcome, _ error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.pause.Cap || (byTeam && g.pause.Teams.Has(namespace)):
		return nil, nil, ErrCapReached
	case g.limit.Deletes == 0:
		return nil, nil, nil
	case g.shared == nil:
		return nil, nil, errors.New("count a delete against the cap: the state ConfigMap has not been read")
	}
	l := g.ledgerFor(namespace, byTeam)
	switch verdict, slot := l.take(time.Now(), namespace); verdict {
	case granted:
		return &Charge{gate: g, ledger: l, slot: slot, namespace: namespace}, nil, nil
	case unstored:
		g.askForWrite()
		return nil, &g.next.outcome, nil
	case unanswered:
		return nil, &outcome{done: l.answered}, nil
	case exceeded:
	}

	// The ledger is emptied in the write that stores the pause, so that a resume begins a new count, whoever leads by then.
	tripped := &TrippedError{Team: l != g.shared, UsedBy: l.topUsers(time.Now())}
	if tripped.Team {
		delete(g.teams, namespace)
		g.insist(policy.Pause{Teams: sets.New(namespace)})
	} else {
		g.shared, g.usedUpBy = newLedger(g.limit, nil), tripped.UsedBy
		g.insist(policy.Pause{Cap: true})
	}
	return nil, nil, tripped
}

// The caller holds the lock.
func (g *Gate) ledgerFor(namespace string, byTeam bool) *ledger {
	if byTeam && g.teams[namespace] == nil && len(g.teams) < mostTeams {
		g.teams[namespace] = newLedger(g.limit, nil)
	}
	if own := g.teams[namespace]; byTeam && own != nil {
		return own
	}
	return g.shared
}

// UsedUpBy names the namespaces that had the most deletes when the shared cap was last reached.
func (g *Gate) UsedUpBy() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.usedUpBy)
}

// takeOver goes on from the count that the last controller left. The caller holds the lock.
func (g *Gate) takeOver(last state.Spending, err error) {
	if g.usedUpBy = last.UsedBy[:min(len(last.UsedBy), mostNamed)]; g.limit.Deletes == 0 {
		return
	}
	g.shared = newLedger(g.limit, last.Deletes, g.usedUpBy...)
	for namespace, stored := range last.TeamDeletes {
		g.teams[namespace] = newLedger(g.limit, stored)
	}
	if err != nil {
		g.log.WithError(err).Warn("Cannot read the stored count of deletes; assuming that --max-deletes is reached")
		g.shared = newLedger(g.limit, nil)
		g.insist(policy.Pause{Cap: true})
	}
}
