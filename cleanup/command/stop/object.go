package stop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/event"
	"github.com/podsweep/podsweep/cleanup/loop/winddown"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// This file takes each Job and child workflow from its plan to its result.

func (s *ownedStop) carryOut(ctx context.Context, c aftermath.Case, index *aftermath.Index) error {
	var done []aftermath.Plan
	defer func() { s.leaveEvents(ctx, event.Done(c.Parent, done)) }()
	writer, changed := winddown.NewWriter(s.client, c.Parent), false
	for _, plan := range c.Decide(index, policy.Setup{Policy: settings.Policy{Stop: settings.Enforce, TeamSettings: true}}) {
		switch p := (ownedPlan{plan, c.Parent.Name}); {
		case s.taken[p.Object.UID]:
		case p.Reason == policy.AlreadyHalted:
			s.await(p)
		case !p.Object.Runs():
		case p.Origin == aftermath.OnPurpose:
			s.end(p, Left, p.Reason.Message())
		case p.Action == policy.None:
			s.end(p, NotStopped, strings.TrimSuffix(p.Reason.Message()+" Cause: "+p.Detail, " Cause: "))
		case s.dryRun:
			s.end(p, WouldStop, "")
			if p.Action == aftermath.ShutDownChild {
				s.progress.Note("What workflow " + p.Object.Name + " is waiting for would be stopped too.")
			}
		default:
			switch found, err := writer.Write(ctx, plan); {
			case errors.Is(err, winddown.ErrParentChanged):
				return fmt.Errorf("workflow %s has been deleted or retried meanwhile", c.Parent.Name)
			case apierrors.IsConflict(err):
				changed = true
			case err != nil:
				s.end(p, NotStopped, err.Error())
			case !found:
				s.end(p, PodGone, "")
			default:
				done = append(done, plan)
				s.await(p)
			}
		}
	}
	if i := slices.IndexFunc(done, func(p aftermath.Plan) bool { return p.Action == aftermath.SuspendJob }); i >= 0 {
		s.progress.Note("A retry resumes no Job, unless podsweep runs with --stop-owned. To resume one: " + done[i].Object.Resumption())
	}
	if changed {
		s.parents = append(s.parents, c.Parent.Object().Ref)
	}
	return nil
}

func (s *ownedStop) await(p ownedPlan) {
	s.taken[p.Object.UID], s.pending = true, append(s.pending, p)
}

func (s *ownedStop) end(p ownedPlan, outcome Outcome, detail string) {
	o := p.Object
	result := OwnedResult{
		Namespace: o.Namespace, Kind: o.Kind.String(), Name: o.Name, UID: o.UID, Workflow: p.parent,
		Outcome: outcome, Action: p.Action, Reason: p.Reason, Detail: detail, Label: aftermath.Label(o.Key),
	}
	s.taken[o.UID], s.results = true, append(s.results, result)
	s.progress.Done(result)
}

// confirm ends those that their statuses show to have stopped. A child that was shut down is then a parent in its turn.
func (s *ownedStop) confirm(ctx context.Context) error {
	var jobs, children []types.NamespacedName
	for _, p := range s.pending {
		if p.Object.Kind == owned.JobKind {
			jobs = append(jobs, p.Object.NamespacedName)
		} else {
			children = append(children, p.Object.NamespacedName)
		}
	}
	liveJobs, jobsErr := kube.Gather(ctx, jobs, s.client.Jobs)
	liveChildren, childrenErr := kube.Gather(ctx, children, s.client.WorkflowObjects)
	if err := errors.Join(jobsErr, childrenErr); err != nil {
		return err
	}
	live := map[types.UID]*owned.Object{}
	for _, o := range slices.Concat(liveJobs, liveChildren) {
		live[o.UID] = o
	}
	s.pending = slices.DeleteFunc(s.pending, func(p ownedPlan) bool {
		switch o := live[p.Object.UID]; {
		case o == nil || o.Work == nil || o.Deleted:
			s.end(p, PodGone, "")
		case o.Runs():
			s.end(p, NotStopped, "somebody has started it again")
		case !o.Quiet && !s.dryRun:
			return false
		default:
			outcome := Stopped
			if p.Action == policy.None {
				outcome = AlreadyStopped
			}
			s.end(p, outcome, "")
			if o.Kind == owned.WorkflowKind && o.Halted && o.Quiet {
				s.parents = append(s.parents, o.Ref)
			}
		}
		return true
	})
	return nil
}

// leaveEvents goes on after an interrupt: they tell of writes that have been made.
func (s *ownedStop) leaveEvents(ctx context.Context, events []*corev1.Event) {
	for _, e := range events {
		if _, err := s.client.CreateEvent(context.WithoutCancel(ctx), e); err != nil {
			s.progress.Note("Left no Events: " + err.Error())
			return
		}
	}
}
