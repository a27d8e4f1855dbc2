package deletion

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/executor"
)

const (
	// confirmWithin is how long processes get to die and to show it in their statuses.
	confirmWithin = 15 * time.Second

	nodeAgent = "; only the node agent (podsweep node) can end them before the first grace period is over"
)

// killChildren spares only PID 1, which Linux shields from KILL within its own
// namespace. A wrapper such as argoexec, tini or a shell then exits with its child.
var killChildren = []string{"/bin/sh", "-c", "kill -9 -1"}

// enforce does at the new deadline what the kubelet will not: that is blocked in
// the stop call of the first delete. It returns the deadline that it went by.
func (d *podDelete) enforce(ctx context.Context, before *pod, latest time.Time) time.Time {
	deadline := latest
	// The API server counts the new grace from the first delete, which it rounds down to the second.
	serverTime, err := ask(ctx, d.batch, func(ctx context.Context) (time.Time, error) {
		_, now, err := d.client.GetPodAndTime(ctx, before.ref())
		return now, err
	})
	if byServer := time.Now().Add(before.deleted.Add(d.grace() + time.Second).Sub(serverTime)); err == nil && byServer.Before(latest) {
		deadline = byServer
	}
	if d.settled() {
		return deadline
	}
	d.note("already terminating; its processes have at most %s more", max(time.Until(deadline), 0).Round(time.Second))
	grace, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if d.await(grace, d.settled) || ctx.Err() != nil {
		return deadline
	}

	attempt, cancel := context.WithTimeout(ctx, confirmWithin)
	defer cancel()
	if d.kill(attempt); d.obstacle != "" {
		d.note("the shorter grace period is not enforced: %s", d.obstacle)
	}
	return deadline
}

// endProcesses returns as soon as the processes have ended, or it is plain that they will not.
func (d *podDelete) endProcesses(ctx context.Context, before *pod) {
	patience := confirmWithin
	if limit, ok := ctx.Deadline(); ok {
		// Time must be left to remove the object.
		patience = min(patience, time.Until(limit)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	// A read of the node that stalls may use up this share of the time, and no more.
	prompt, cancel := context.WithTimeout(ctx, patience/3)
	defer cancel()
	if d.host.lost(prompt, d.client) {
		d.obstacle = "node " + before.Host + " is gone or not Ready"
		return
	}
	d.note("ending its processes")
	if before.Terminating() {
		d.kill(ctx)
		return
	}
	// The kubelet sends KILL within seconds, unless an eviction or an image patch already has it waiting.
	if !d.await(prompt, d.settled) {
		d.kill(ctx)
	}
	if !d.await(ctx, d.settled) {
		d.obstacle = fmt.Sprintf("the kubelet on node %s has not reported them ended after %s", before.Host, patience.Round(time.Second))
	}
}

// kill sets the obstacle unless the statuses confirm that it worked.
func (d *podDelete) kill(ctx context.Context) {
	p := d.latest.Load()
	if p.sharedBy != "" {
		d.obstacle = "the pod sets " + p.sharedBy + ", so a signal to its processes would reach others" + nodeAgent
		return
	}
	faults := make([]string, len(p.running))
	var kills sync.WaitGroup
	for i, container := range p.running {
		kills.Go(func() {
			if fault := d.killIn(ctx, p, container); fault != "" {
				faults[i] = fmt.Sprintf("in container %s, %s", container, fault)
			}
		})
	}
	kills.Wait()

	// The kubelet updates no status of a Terminating pod until its last container has ended.
	// So with one that is out of reach, there is nothing to wait for.
	faults = slices.DeleteFunc(faults, func(fault string) bool { return fault == "" })
	switch {
	case d.settled():
	case len(faults) > 0:
		d.obstacle = "its processes are still running: " + strings.Join(faults, "; ") + nodeAgent
	case !d.await(ctx, d.settled):
		d.obstacle = "its processes have not been seen to end, and exec cannot KILL a PID 1" + nodeAgent
	}
}

// killIn returns why the container's processes cannot be killed, or nothing.
func (d *podDelete) killIn(ctx context.Context, p *pod, container string) string {
	target := executor.Target{Namespace: p.Namespace, Pod: p.Name, Container: container, Node: p.Host}
	err := d.do(ctx, pool.Job{Lane: pool.Exec, Urgent: true, Node: p.Host}, func(ctx context.Context) error {
		// An exec addresses a pod by name. This read is all that keeps it from a successor.
		live, err := d.client.GetPod(ctx, p.ref())
		if live == nil {
			return err
		}
		_, err = d.executor.Exec(ctx, target, killChildren)
		var failure *executor.Error
		if errors.As(err, &failure) && (failure.Class == executor.Gone || failure.Killed()) {
			// The container had ended, or took the command with it.
			return nil
		}
		return err
	})

	var failure *executor.Error
	switch {
	case err == nil:
		return ""
	case !errors.As(err, &failure) || failure.Class != executor.Permanent || failure.Stage != executor.StageCommand:
		return err.Error()
	case failure.ExitCode == 1:
		return "there is only PID 1, which exec cannot KILL"
	}
	return "there is no shell to send KILL with"
}
