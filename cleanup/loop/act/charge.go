package act

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// charge is what a job has paid to the cap: once, however many attempts it takes.
type charge struct {
	refund func()
	// sent is true once an attempt may have taken effect.
	sent bool
}

// pay says whether the cap lets the action go ahead.
func (a *Actor) pay(ctx context.Context, t task, pod *argo.Pod, d policy.Plan, paid *charge) (may bool, err error) {
	if !d.Capped() || paid.refund != nil {
		return true, nil
	}
	switch paid.refund, err = a.Gate.Charge(ctx); {
	case errors.Is(err, gate.ErrCapReached):
		return false, nil
	case err != nil:
		return false, a.finish(ctx, t, pod, d, tell.Failed, err)
	}
	return true, nil
}

// settle takes the outcome of a write.
func (c *charge) settle(found bool, err error) {
	if c.sent = c.sent || found || (err != nil && !apierrors.IsConflict(err)); err == nil {
		c.giveBackUnlessSent()
	}
}

func (c *charge) giveBackUnlessSent() {
	if c.refund != nil && !c.sent {
		c.refund()
	}
}
