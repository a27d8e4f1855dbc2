package winddown

import (
	"context"
	"errors"
	"slices"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// writesAtOnce keeps an attempt short, and its read of the Namespace fresh. The next look goes on.
const writesAtOnce = 100

// job returns the pool's job for one workflow, which a pause halts.
func (w *Watch) job(parent *argo.Workflow, settle func()) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := w.sweep.Gate.Pass(ctx, gate.Stops, func(ctx context.Context) error { return w.attempt(ctx, parent, settle) })
		return err
	}
}

// attempt decides afresh. It calls settle once it has found nothing to write.
func (w *Watch) attempt(ctx context.Context, parent *argo.Workflow, settle func()) error {
	c, err := w.readLive(ctx, parent)
	setup, _ := w.sweep.Store.Setup()
	if err != nil || c.Parent == nil || !w.serves(c, setup) {
		w.sweep.Report.WorkflowRead(ctx, parent.Object().NamespacedName, err)
		return err
	}
	var due, left []aftermath.Plan
	for _, p := range c.Decide(w.index.Load(), setup) {
		switch {
		case p.Action != policy.None && p.Hold == 0:
			due = append(due, p)
		case p.Action != policy.None || (p.Object.Runs() && !c.Parent.Cut().IsZero()):
			left = append(left, p)
		}
	}
	enforces := c.Mode(setup) == settings.Enforce
	if enforces && w.jobsDenied(c.Parent.Namespace) && slices.ContainsFunc(c.Steps, awaitedAJob) {
		w.sweep.Report.JobsDenied(c.Parent)
	}
	if len(due) > 0 || setup.Pause.Stop {
		return w.write(ctx, c.Parent, due)
	}
	w.sweep.Report.OwnedLeft(c.Parent, left, enforces)
	settle()
	return nil
}

func awaitedAJob(step *owned.Step) bool {
	return step.Kind == owned.JobKind && step.Waits && step.Ending == owned.CutShort
}

// readLive returns no Parent if that very workflow is gone.
func (w *Watch) readLive(ctx context.Context, parent *argo.Workflow) (aftermath.Case, error) {
	facts := w.sweep.Store
	if err := facts.ReadNamespace(ctx, parent.Namespace); err != nil {
		return aftermath.Case{}, err
	}
	c, err := Read(ctx, w.cluster.Client, parent.Object().NamespacedName)
	if c.Parent == nil || c.Parent.UID != parent.UID {
		return aftermath.Case{}, err
	}
	c.Namespace, c.NamespaceDenied = facts.Namespace(parent.Namespace), facts.NamespaceDenied(parent.Namespace)
	return c, nil
}

// write goes past an object whose patch is refused, so that it holds up no other.
func (w *Watch) write(ctx context.Context, parent *argo.Workflow, due []aftermath.Plan) (failure error) {
	var done []aftermath.Plan
	defer func() { w.sweep.Report.OwnedDone(parent, done) }()
	writer := NewWriter(w.cluster.Client, parent)
	for _, p := range due {
		found, err := writer.Write(ctx, p)
		if errors.Is(err, ErrParentChanged) {
			return nil
		}
		outcome := tell.OutcomeOf(found, err)
		w.sweep.Report.OwnedAttempt(ctx, parent, p, outcome, err)
		if outcome == tell.Done {
			done = append(done, p)
		} else if err != nil {
			// After a conflict too, as a watch that has fallen silent would bring the same one at each look.
			failure = err
		}
		if len(done) == writesAtOnce || (err != nil && !kube.Refused(err)) {
			break
		}
	}
	return failure
}
