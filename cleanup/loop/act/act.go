// Package act is the controller's one door for execs and for writes to pods. It turns a decision into jobs for the pool.
// A job decides afresh at each attempt, so one that is no longer wanted just ends. The pause and the cap are enforced here.
package act

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/publish"
	"github.com/podsweep/podsweep/cleanup/loop/stall"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

// failuresToReport lets a conflict or a short outage pass without an Event.
const failuresToReport = 5

// Actor serves one sweep. Its exported fields are set once.
type Actor struct {
	Client   *kube.Client
	Executor *executor.Executor
	// BriefExecutor has the shorter timeout, for the paths that Stalls knows.
	BriefExecutor *executor.Executor
	Stalls        *stall.Paths
	// Recipes are tried before the built-in ones.
	Recipes   []executor.Recipe
	Store     *store.Store
	Jobs      *pool.Jobs
	Report    *tell.Reporter
	Gate      *gate.Gate
	Publisher *publish.Publisher
	// OnDemand is true for podsweep stop and the plugin, whose rights may be fewer than the controller's.
	OnDemand bool

	backlog  backlog
	suspects suspects
}

// task is one action on one pod, across all its attempts.
type task struct {
	taskID
	due time.Time
	// stopping says which half the task is of. The same action may later be wanted by the other, which a pause treats apart.
	stopping bool
}

// Submit hands a view's decision to the pool, and returns the error of work that keeps failing.
func (a *Actor) Submit(v store.View) error {
	a.checkFailure(v)
	a.learn(v)
	if a.submitClaims(v) {
		return nil
	}
	failure := a.submit(v)
	if refusals, last := v.Refusals(); failure == nil && len(v.Pod.Unreported()) > 0 {
		return lasting(pool.Status{Failures: refusals, Err: last})
	}
	return failure
}

func (a *Actor) submit(v store.View) (failure error) {
	d := v.Decision.AfterNamespace()
	if d.Observed() {
		return nil
	}
	t := task{taskID{v.Pod.UID, d.Action}, d.Due, d.Stopping}
	if t.due.IsZero() {
		t.due = time.Now()
	} else if v.News.After(t.due) {
		// It could not have been taken before: Argo had yet to record the pod, say, or podsweep was paused.
		t.due = v.News
	}
	key := pool.Key{Action: string(d.Action), Urgent: d.Stopping, Pod: t.uid}
	job := pool.Job{Lane: pool.API, Urgent: d.Stopping || d.Perishable, Namespace: v.Pod.Namespace, Due: t.due, After: func() { a.Store.Touch(t.uid) }}
	submit := func(run func(context.Context, task) error) error {
		job.Run = func(ctx context.Context) error { return run(ctx, t) }
		if !d.Action.IsRead() || d.Action == policy.Probe {
			job.Run = a.unlessPaused(t, run)
		}
		return lasting(a.Jobs.Submit(key, job))
	}

	switch d.Action {
	case policy.None, policy.ReadNamespace:
		return nil
	case policy.ReadWorkflow:
		if v.ReadUnderWay {
			return nil
		}
		name := store.WorkflowOf(v.Pod)
		key.Pod, key.Subject = "", name.String()
		job.After = func() { a.Store.TouchWorkflow(name) }
		return submit(func(ctx context.Context, _ task) error {
			err := a.Store.ReadWorkflow(ctx, name)
			a.Report.WorkflowRead(ctx, name, err)
			return err
		})
	case policy.ReadHost:
		return submit(a.reading(a.Store.ReadHost))
	case policy.ReadRules:
		return submit(a.reading(a.Store.ReadRules))
	case policy.Probe:
		job.Lane, job.Node, job.Due = pool.Exec, v.Pod.Host, time.Now()
		return submit(a.probe)
	case policy.WatchEvents:
		// As routine work, so long a call would slow all of GC.
		key.Pod, key.Urgent, key.Subject, job.Urgent, job.Due = "", true, v.Pod.Namespace, true, time.Now()
		job.After = func() {
			for _, uid := range a.Store.Unreported(v.Pod.Namespace) {
				a.Store.Touch(uid)
			}
		}
		return submit(func(ctx context.Context, _ task) error { return a.watchEvents(ctx, v.Pod) })
	case policy.ReadEvents:
		key.Pod, key.Urgent, key.Subject, job.Urgent = "", false, v.Pod.Namespace, false
		return submit(func(ctx context.Context, t task) error {
			err := a.Store.ReadEvents(ctx, v.Pod.Namespace)
			a.Report.Request(ctx, v.Pod, t.action, err)
			return err
		})
	case policy.Term:
		job.Lane, job.Node = pool.Exec, v.Pod.Host
		for _, container := range d.Containers {
			key.Subject = container
			signal := &signal{container: container}
			failure = cmp.Or(submit(func(ctx context.Context, t task) error { return a.term(ctx, t, signal) }), failure)
		}
		return failure
	case policy.EphemeralTerm:
		return submit(a.ephemeralTerm)
	case policy.KubeletStop:
		admitted := &admitted{}
		return submit(func(ctx context.Context, t task) error { return a.kubeletStop(ctx, t, admitted) })
	case policy.Deadline:
		paid := &payment{}
		return submit(func(ctx context.Context, t task) error { return a.deadline(ctx, t, paid) })
	case policy.Label, policy.RemoveFinalizer, policy.Delete, policy.ForceDelete:
		if job.Urgent {
			return submit(a.writer())
		}
		return lasting(a.queue(v.Pod.Namespace, t))
	case policy.Claim, policy.Unclaim:
	}
	return fmt.Errorf("action %q is unknown, which is a bug in podsweep", d.Action)
}

// learn keeps what a pod shows of the kinds of its sidecars.
func (a *Actor) learn(v store.View) {
	setup, _ := a.Store.Setup()
	if setup.Stop != settings.Enforce || v.Decision.OutOfScope() {
		return
	}
	for kind, habits := range policy.Learn(v.Facts, setup, time.Now()) {
		if a.Store.Teach(v.Pod.UID, kind, habits) {
			a.Publisher.Learn(kind, habits)
		}
	}
}

// unlessPaused ends a job that a pause holds back. Its pod is decided on again when that is over.
func (a *Actor) unlessPaused(t task, run func(context.Context, task) error) func(context.Context) error {
	attempt := func(ctx context.Context) error {
		if err := a.readNamespace(ctx, t); err != nil {
			return err
		}
		return run(ctx, t)
	}
	if t.stopping || t.action == policy.Probe {
		attempt = a.through(gate.Stops, attempt)
	}
	if !t.stopping || t.action == policy.Delete {
		attempt = a.through(gate.GC, attempt)
	}
	return attempt
}

func (a *Actor) through(work gate.Work, attempt func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := a.Gate.Pass(ctx, work, attempt)
		return err
	}
}

// lasting returns the error of a job that needs a person. An exec that keeps failing needs none: the kubelet stop follows.
func lasting(status pool.Status) error {
	var exec *executor.Error
	if status.Failures < failuresToReport || errors.As(status.Err, &exec) {
		return nil
	}
	return status.Err
}

// wanted decides afresh, since a job may have waited long for its turn.
func (a *Actor) wanted(t task) (store.View, bool) {
	v, ok := a.Store.View(t.uid)
	return v, ok && v.Decision.Action == t.action && v.Decision.Stopping == t.stopping && !v.Decision.Observed()
}

// readLive reads the pod and decides on that. It returns no pod if this UID is gone.
func (a *Actor) readLive(ctx context.Context, t task, v store.View) (*corev1.Pod, policy.Decision, error) {
	live, d, err := a.Store.ReadPod(ctx, v)
	a.Report.Request(ctx, v.Pod, t.action, err)
	return live, d, err
}

// finish tells of one attempt, and returns its error for the pool.
func (a *Actor) finish(ctx context.Context, t task, pod *argo.Pod, d policy.Plan, outcome tell.Outcome, err error) error {
	if outcome == tell.Failed && ctx.Err() == nil && len(pod.Unreported()) > 0 && (t.action == policy.Delete || t.action == policy.Deadline) {
		a.Store.NoteRefusal(t.uid, err)
	}
	a.Report.Attempt(ctx, tell.Attempt{Pod: pod, Plan: d, Due: t.due, Outcome: outcome, Err: err})
	return err
}
