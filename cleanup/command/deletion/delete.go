package deletion

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/kube"
)

const (
	// slack is how long past its deadline a pod is waited for, when no timeout is given.
	slack = time.Minute
	// forcedSlack is the same for a forced pod, which only a finalizer can hold.
	forcedSlack = 10 * time.Second
	// quietFor spares the pods that go promptly a note.
	quietFor = 3 * time.Second
)

// podDelete is the delete of one pod, from the guard to its result.
type podDelete struct {
	*batch
	*tracked
	chosen *pod
	listed <-chan struct{}
	guard  guard
	host   *host
	// obstacle is why the pod's processes could not be ended, if that was tried.
	obstacle string
}

func (d *podDelete) run(ctx context.Context) Result {
	// Waiting for a delete that is already under way loses nothing. Hastening it may cut an upload short.
	onlyWaits := d.chosen.Terminating() && !d.Force && d.Grace == nil
	if !onlyWaits && !d.Unrecorded {
		if err := d.checkWork(ctx); err != nil {
			return d.result(Refused, err.Error())
		}
	}
	// A pod that is already Terminating is past keeping.
	if !d.chosen.Terminating() && !d.Kept {
		if err := d.guard.checkKept(d.chosen); err != nil {
			refusal := d.result(Refused, err.Error())
			refusal.Kept = true
			return refusal
		}
	}
	if d.rehearsal() {
		return d.rehearse(ctx)
	}
	// The watch starts from this list, so it will carry the last statuses that a pod has.
	select {
	case <-d.listed:
	case <-ctx.Done():
		return d.result(Failed, "no delete was sent: "+ctx.Err().Error())
	}
	if d.Force {
		return d.force(ctx)
	}
	return d.graceful(ctx)
}

func (d *podDelete) result(outcome Outcome, detail string) Result {
	p := d.latest.Load()
	return Result{Namespace: p.Namespace, Name: p.Name, UID: p.UID, Node: p.Host, Outcome: outcome, Detail: detail}
}

func (d *podDelete) note(format string, args ...any) {
	d.progress.Note(d.chosen.Namespace, d.chosen.Name, fmt.Sprintf(format, args...))
}

func (d *podDelete) grace() time.Duration {
	if d.Grace != nil {
		return max(*d.Grace, time.Second)
	}
	return d.chosen.Grace
}

func (d *podDelete) rehearse(ctx context.Context) Result {
	if d.DryRun == ServerDryRun {
		if _, err := d.send(ctx, kube.Deletion{Grace: d.grace(), Force: d.Force, DryRun: true}); err != nil {
			return d.result(Failed, err.Error())
		}
	}
	return d.result(WouldDelete, "")
}

func (d *podDelete) send(ctx context.Context, deletion kube.Deletion) (found bool, err error) {
	return ask(ctx, d.batch, func(ctx context.Context) (bool, error) {
		return d.client.DeletePod(ctx, d.chosen.ref(), deletion)
	})
}

// readLive returns nil if the UID is gone.
func (d *podDelete) readLive(ctx context.Context) (*pod, error) {
	object, err := ask(ctx, d.batch, func(ctx context.Context) (*corev1.Pod, error) {
		return d.client.GetPod(ctx, d.chosen.ref())
	})
	if object == nil {
		return nil, err
	}
	return readPod(object), nil
}

func (d *podDelete) graceful(ctx context.Context) Result {
	before := d.latest.Load()
	deadline := before.DeleteBy
	// A pod that was given more grace than its own keeps it, unless less is asked for.
	if !before.Terminating() || d.Grace != nil {
		found, err := d.send(ctx, kube.Deletion{Grace: d.grace()})
		if err != nil {
			return d.result(Failed, err.Error())
		}
		if !found {
			return d.result(Deleted, "")
		}
		deadline = time.Now().Add(d.grace())
	}

	quiet, cancel := context.WithTimeout(ctx, quietFor)
	defer cancel()
	switch {
	case before.Terminating() && d.Grace != nil:
		deadline = d.enforce(ctx, before, deadline)
	case !d.await(quiet, d.gone.Load) && ctx.Err() == nil:
		d.note("waiting: %s", d.holding(d.latest.Load()))
	}
	return d.awaitGone(ctx, max(time.Until(deadline), 0)+slack)
}

// force begins with the shortest graceful delete. That keeps containers from
// restarting, and has a kubelet that is not already waiting send a real KILL.
func (d *podDelete) force(ctx context.Context) Result {
	before := d.latest.Load()
	if !before.ended {
		if _, err := d.send(ctx, kube.Deletion{Grace: time.Second}); err != nil {
			return d.result(Failed, err.Error())
		}
		d.endProcesses(ctx, before)
	}

	result := d.result(Deleted, "")
	if !d.gone.Load() {
		switch _, err := d.send(ctx, kube.Deletion{Force: true}); {
		case err == nil:
			result = d.awaitGone(ctx, forcedSlack)
		case before.ended:
			result = d.result(Failed, err.Error())
		default:
			result = d.result(Remains, "it is terminating, and was not forced: "+err.Error())
		}
	}
	result.Processes = ConfirmedGone
	if !d.latest.Load().ended {
		result.Processes = Unconfirmed
		if result.Detail == "" {
			result.Detail = cmp.Or(d.obstacle, "the pod was removed before its status showed that they had ended")
		}
	}
	return result
}

func (d *podDelete) awaitGone(ctx context.Context, patience time.Duration) Result {
	wait := ctx
	if d.Timeout == 0 {
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	if d.await(wait, d.gone.Load) {
		return d.result(Deleted, "")
	}
	p := d.latest.Load()
	if ctx.Err() == nil {
		// The watch may be what has stalled.
		live, err := d.readLive(ctx)
		switch {
		case err != nil:
			return d.result(Remains, "cannot tell whether it has gone: "+err.Error())
		case live == nil:
			return d.result(Deleted, "")
		}
		p = live
	}
	return d.result(Remains, d.holding(p))
}

// holding says what keeps a deleted pod.
func (d *podDelete) holding(p *pod) string {
	left := time.Until(p.DeleteBy).Round(time.Second)
	switch {
	case p.Released && len(p.Finalizers) > 0:
		return "held by the finalizer " + strings.Join(p.Finalizers, ", ") + ": check the controller that owns it"
	case !p.Terminating():
		return "the delete was accepted, and the watch has not shown it yet"
	case left >= 0:
		return fmt.Sprintf("%s of its grace period are left", left)
	}
	return cmp.Or(d.obstacle, "past its deadline: check the kubelet on node "+p.Host)
}
