package act

import (
	"context"
	"errors"
	"fmt"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// payment lasts across a job's attempts. It keeps the charge for one that may have taken effect, so that the job counts once at most.
type payment struct{ unsure *gate.Charge }

// counted makes a write to that version of a pod, unless the cap forbids it, and counts it if it was made.
func (a *Actor) counted(ctx context.Context, t task, v store.View, ref kube.PodRef, d policy.Plan, paid *payment, write func() (found bool, _ error)) error {
	charge := paid.unsure
	if d.Capped() && charge == nil {
		var err error
		var tripped *gate.TrippedError
		switch charge, err = a.Gate.Charge(ctx, v.Pod.Namespace, d.ByTeam); {
		case errors.As(err, &tripped):
			a.Report.CapReached(v.Pod, d, tripped)
			return nil
		case errors.Is(err, gate.ErrCapReached):
			return nil
		case err != nil:
			return a.finish(ctx, t, v.Pod, d, tell.Failed, fmt.Errorf("%w: %w", kube.ErrNotSent, err))
		}
		// That may have taken seconds.
		if _, still := a.wanted(t); charge != nil && !still {
			charge.Refund()
			return nil
		}
	}

	found, err := write()
	switch {
	case charge == nil:
	case found:
		charge.Keep()
	case paid.unsure == nil && (err == nil || kube.Refused(err) || errors.Is(err, kube.ErrNotSent) || errors.Is(err, errUndone)),
		err != nil && (paid.unsure != nil || kube.Over(err)) && a.unharmed(ctx, ref):
		charge.Refund()
		paid.unsure = nil
	default:
		// If the pod has gone or changed, that may be the work of an attempt that had no answer.
		charge.Keep()
		paid.unsure = charge
	}
	return a.finish(ctx, t, v.Pod, d, tell.OutcomeOf(found, err), err)
}

// unharmed finds out what became of a write that has failed, as one does while an admission webhook is down or hangs.
func (a *Actor) unharmed(ctx context.Context, ref kube.PodRef) bool {
	live, _ := a.Client.GetPod(ctx, ref)
	return live != nil && live.ResourceVersion == ref.ResourceVersion
}
