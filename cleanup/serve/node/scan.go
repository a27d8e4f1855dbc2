package node

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/kube/outage"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
)

// keepScanning scans when a pod is deleted, when a deadline comes, and at intervals.
func (a *Agent) keepScanning(ctx context.Context) {
	note := outage.Log(a.log, a.metrics.runtimeUp, "The container runtime")
	delays := pool.NewBackOff()
	for {
		next, err := a.scan(ctx)
		if ctx.Err() != nil {
			return
		}
		note(err)
		changed := a.changed
		if err == nil {
			delays.Reset()
		} else {
			// Pod events must not hurry a runtime that is in trouble.
			next, changed = delays.NextBackOff(), nil
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(next):
		}
	}
}

// scan compares what runs with the cache, hands the pods that seem due to the pool, and says when to look again.
func (a *Agent) scan(ctx context.Context) (next time.Duration, err error) {
	listed := true
	for _, cache := range a.caches {
		_, ok := cache.get("")
		listed = listed && ok
	}
	boxes, err := a.runtime.sandboxes(ctx, "")
	if err != nil {
		return 0, err
	}

	next = scanInterval
	due, now := map[types.UID]bool{}, time.Now()
	for _, box := range boxes {
		p, known := a.cached(box.ref)
		if !known || len(box.running) == 0 {
			continue
		}
		switch d := decide(a.scope, box, p, now); {
		case d.stop:
			due[box.ref.UID] = true
			if _, done := a.announced.Load(box.ref.UID); !done && a.submit(box.ref).Failures == 0 {
				next = min(next, rescanDelay)
			}
		case !d.due.IsZero():
			next = min(next, d.due.Sub(now))
		}
	}
	for uid := range a.announced.Range {
		if !due[uid.(types.UID)] {
			a.announced.Delete(uid)
		}
	}
	a.metrics.overdue.Set(float64(len(due)))
	a.ready.Store(listed)
	return next, nil
}
