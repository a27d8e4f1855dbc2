package tell

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const (
	// recordPatience is how long a delete waits for its Event, before it leaves that to the pool.
	recordPatience = 2 * time.Second
	// flushPatience, with the wait for requests under way, keeps a pause within two seconds.
	flushPatience = 700 * time.Millisecond
	flushAtOnce   = 16
)

// outbox holds the Events on workflows that are yet to be written, by name.
type outbox struct {
	mu     sync.Mutex
	events map[string]*corev1.Event
}

// record tells the workflow of an action that goes beyond Argo's routine.
func (r *Reporter) record(ctx context.Context, a Attempt) {
	d := a.Plan
	deletedWhilePending := d.Action == policy.Delete && d.Stopping
	if !d.Capped() && !deletedWhilePending && !escalates(d.Action) {
		return
	}
	event := r.tallies.add(a.Pod, d)
	if event != nil && !d.Stopping {
		// In the pool it would wait behind a whole purge, and the record would trail far behind the deletes.
		ctx, cancel := context.WithTimeout(ctx, recordPatience)
		defer cancel()
		if _, err := r.client.CreateEvent(ctx, event); err == nil {
			return
		}
	}
	r.send(event)
}

// send has the pool write an Event on a workflow, if there is one.
func (r *Reporter) send(event *corev1.Event) {
	if event == nil {
		return
	}
	r.outbox.set(event, true)
	log := r.log.WithField("namespace", event.Namespace).WithField("workflow", event.InvolvedObject.Name)
	r.submit(event, log, func(ctx context.Context) error {
		if !r.outbox.has(event) {
			return nil
		}
		return r.deliver(ctx, event)
	})
}

func (r *Reporter) deliver(ctx context.Context, event *corev1.Event) error {
	_, err := r.client.CreateEvent(ctx, event)
	if err == nil {
		r.outbox.set(event, false)
	}
	return err
}

// Flush writes what the workflows have yet to be told, as far as it can in a moment. It goes past a pause.
func (r *Reporter) Flush(ctx context.Context) {
	for _, event := range r.tallies.closeWhere(func(*tally) bool { return true }) {
		r.send(event)
	}
	ctx, cancel := context.WithTimeout(ctx, flushPatience)
	defer cancel()
	var writing errgroup.Group
	writing.SetLimit(flushAtOnce)
	for _, event := range r.outbox.all() {
		writing.Go(func() error { return r.deliver(ctx, event) })
	}
	if err := writing.Wait(); err != nil {
		r.log.WithError(err).WithField("events", len(r.outbox.all())).Warn("Could not write some Events on workflows")
	}
}

// Close is the last Flush, unless everything is paused.
func (r *Reporter) Close(ctx context.Context) {
	if !r.gate.Shut(gate.Events) {
		r.Flush(context.WithoutCancel(ctx))
	}
}

func (o *outbox) set(event *corev1.Event, unwritten bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if unwritten {
		o.events[event.Name] = event
	} else {
		delete(o.events, event.Name)
	}
}

func (o *outbox) has(event *corev1.Event) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.events[event.Name] != nil
}

func (o *outbox) all() []*corev1.Event {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Values(o.events))
}
