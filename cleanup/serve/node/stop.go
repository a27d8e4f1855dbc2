package node

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/text"
)

func (a *Agent) submit(ref kube.PodRef) pool.Status {
	return a.pool.Submit(pool.Key{Pod: ref.UID}, pool.Job{Lane: pool.Exec, Urgent: true, Run: func(ctx context.Context) error {
		err := a.attempt(ctx, ref)
		if err != nil && ctx.Err() == nil {
			a.podLog(ref).WithField("error", text.Printable(err.Error())).Warn("Could not check or stop the pod's containers; retrying with backoff")
		}
		return err
	}})
}

// attempt decides afresh, on the runtime and a live read, so no retry acts on what an earlier attempt knew.
func (a *Agent) attempt(ctx context.Context, ref kube.PodRef) error {
	// The runtime comes first: a sandbox proves that its pod existed before the read that misses it.
	boxes, err := a.runtime.sandboxes(ctx, ref.UID)
	if err != nil {
		return err
	}
	cached, _ := a.cached(ref)
	object, now, err := a.client.GetPodAndTime(ctx, ref)
	if err != nil {
		return err
	}
	// A deadline must have passed by both clocks.
	if local := time.Now(); local.Before(now) {
		now = local
	}
	var p *pod
	if object != nil {
		if err := a.checkNodeOf(object); err != nil {
			select {
			case a.fatal <- err:
			default:
			}
			return nil
		}
		p = readPod(object).following(cached)
	}

	var verdict decision
	var containers []container
	for _, box := range boxes {
		if d := decide(a.scope, box, p, now); d.stop {
			verdict, containers = d, append(containers, box.running...)
		} else {
			a.podLog(ref).WithField("reason", d.reason).Debug("Leaving the pod alone after a live read")
		}
	}
	if len(containers) == 0 {
		return nil
	}
	if a.config.DryRun {
		a.announced.Store(ref.UID, true)
	} else {
		err = a.stopAll(ctx, containers)
	}
	if ctx.Err() == nil {
		a.report(ref, verdict, containers, err)
	}
	return err
}

// stopAll stops native sidecars along with the rest, as the kubelet does once the grace is spent.
func (a *Agent) stopAll(ctx context.Context, containers []container) error {
	failures := make([]error, len(containers))
	var stops sync.WaitGroup
	for i, c := range containers {
		stops.Go(func() { failures[i] = a.runtime.stop(ctx, c) })
	}
	stops.Wait()
	return errors.Join(failures...)
}
