// Package publish keeps the state ConfigMap: it follows what people write there, and publishes what the controller goes by.
package publish

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sirupsen/logrus"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/loop/store"
)

const (
	// lookInterval is how soon a change of Argo's settings is published, and firstLook how soon the start is.
	// A look that finds no change makes no request.
	lookInterval = time.Second
	firstLook    = 25 * time.Millisecond
	// closePatience is what is left of a shutdown for the last write.
	closePatience = time.Second
)

// Publisher serves one sweep.
type Publisher struct {
	// Self, if set before Run, is published with the settings.
	Self state.Process

	client *kube.Client
	scope  scope.Scope
	name   types.NamespacedName
	digest string
	store  *store.Store
	gate   *gate.Gate
	// flush may write one last time before a pause of everything is confirmed.
	flush func(context.Context)
	log   logrus.FieldLogger

	// known is closed once work may begin.
	known     chan struct{}
	know      func()
	wakeUp    chan struct{}
	announced atomic.Bool

	sayMissing, sayDenied, sayNoSpare sync.Once

	mu sync.Mutex
	// seen is the ConfigMap as last read. It is nil until then, and empty if there is none.
	seen *corev1.ConfigMap
	// written is what this controller last wrote, or found at its start. lastWrite is when it did.
	written   map[string]string
	lastWrite time.Time
	// beat is the time that it gave then.
	beat time.Time
	// inForce has the fields that confirm a pause, and those that tell of earlier ones.
	inForce state.InForce
	// reason is that of the pause. It is owed if it is the controller's own, and the ConfigMap has yet to show it.
	reason     string
	reasonOwed bool
	spare      spare
	// dryRunSince is when the ConfigMap was first seen to say that this is a dry run.
	dryRunSince time.Time
	lessons     state.Lessons
	// unclaimed ends the time without claims.
	unclaimed *time.Timer
}

// New returns a publisher, whose Run must be called.
func New(client *kube.Client, sc scope.Scope, facts *store.Store, door *gate.Gate, flush func(context.Context), log logrus.FieldLogger) *Publisher {
	known := make(chan struct{})
	return &Publisher{
		client: client, scope: sc, name: sc.OwnState(), digest: sc.Digest(), store: facts, gate: door, flush: flush, log: log,
		known: known, know: sync.OnceFunc(func() { close(known) }), wakeUp: make(chan struct{}, 1),
	}
}

// Known is closed once it is known whether the controller is paused. No work may begin before.
func (p *Publisher) Known() <-chan struct{} { return p.known }

// Announced is true once the first lists are in and what follows from them has been published, or that has failed.
func (p *Publisher) Announced() bool { return p.announced.Load() }

func (p *Publisher) wake() {
	select {
	case p.wakeUp <- struct{}{}:
	default:
	}
}

// publish is the only writer, so that an older state never lands after a newer one.
func (p *Publisher) publish(ctx context.Context) {
	delays, failing := pool.NewBackOff(), false
	for next := time.After(firstLook); ; {
		select {
		case <-ctx.Done():
			return
		case <-p.wakeUp:
		case <-p.gate.WantsWrite():
		case <-next:
		}
		settled := p.Announced() || p.store.Settled()
		err := p.writeChanges(ctx, false)
		p.announced.Store(settled || err != nil)
		switch {
		case !settled && err == nil:
			next = time.After(firstLook)
		case err == nil || ctx.Err() != nil:
			delays.Reset()
			next, failing = time.After(lookInterval), false
		case p.optional() && apierrors.IsForbidden(err):
			p.denied()
			next = nil
		default:
			if !failing {
				p.log.WithError(err).Warn("Failed to publish the settings and the state; retrying with backoff")
			}
			next, failing = time.After(min(delays.NextBackOff(), state.BeatEvery)), true
		}
	}
}

// Close follows Run, and says that the controller has ended, unless a successor has written since.
func (p *Publisher) Close(ctx context.Context) {
	if p.lastWrite.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, closePatience)
	defer cancel()
	// If this fails, the install falls silent by itself.
	if now, err := state.Read(ctx, p.client, p.name); err == nil && now.Controller.Started.Equal(p.Self.Started) {
		_ = p.writeChanges(ctx, true)
	}
}

func (p *Publisher) writeChanges(ctx context.Context, last bool) error {
	p.mu.Lock()
	w := p.gate.BeginWrite(last)
	changes, beat, err := p.changes(w, last)
	spare := state.Spare{Pause: w.Pause, Reason: p.reason}
	p.mu.Unlock()

	if err == nil && len(changes) > 0 {
		p.keepSpare(ctx, spare)
		err = p.send(ctx, changes)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil && len(changes) > 0 {
		maps.Copy(p.written, changes)
		p.lastWrite, p.beat = time.Now(), beat
	}
	p.gate.EndWrite(w, err)
	return err
}

func (p *Publisher) send(ctx context.Context, data map[string]string) error {
	part := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.name.Namespace, Name: p.name.Name, Labels: map[string]string{state.Label: "true"}},
		Data:       data,
	}
	switch found, err := p.client.PatchConfigMap(ctx, part); {
	case found || err != nil:
		return err
	case p.optional():
		return p.client.CreateConfigMap(ctx, part)
	}
	return fmt.Errorf("there is no ConfigMap %s", p.name)
}
