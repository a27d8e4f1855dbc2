// Package publish keeps the state ConfigMap: it follows what people write there, and publishes what the controller goes by.
package publish

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/sirupsen/logrus"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// lookInterval is how soon a change of Argo's settings is published. A look that finds no change makes no request.
const lookInterval = time.Second

// Publisher serves one sweep.
type Publisher struct {
	client *kube.Client
	scope  scope.Scope
	name   types.NamespacedName
	store  *store.Store
	gate   *gate.Gate
	// flush may write one last time before a pause of everything is confirmed.
	flush func(context.Context)
	log   logrus.FieldLogger

	// known is closed once work may begin.
	known  chan struct{}
	know   func()
	wakeUp chan struct{}

	sayMissing, sayDenied sync.Once

	mu sync.Mutex
	// seen is the ConfigMap as last read. It is nil until then, and empty if there is none.
	seen *corev1.ConfigMap
	// written is what this controller last wrote, or found at its start.
	written map[string]string
	// inForce has the fields that confirm a pause.
	inForce state.InForce
	lessons state.Lessons
	// unclaimed ends the time without claims.
	unclaimed *time.Timer
}

// New returns a publisher, whose Run must be called.
func New(client *kube.Client, sc scope.Scope, facts *store.Store, door *gate.Gate, flush func(context.Context), log logrus.FieldLogger) *Publisher {
	known := make(chan struct{})
	return &Publisher{
		client: client, scope: sc, name: sc.OwnState(), store: facts, gate: door, flush: flush, log: log,
		known: known, know: sync.OnceFunc(func() { close(known) }), wakeUp: make(chan struct{}, 1),
	}
}

// Known is closed once it is known whether the controller is paused. No work may begin before.
func (p *Publisher) Known() <-chan struct{} { return p.known }

func (p *Publisher) wake() {
	select {
	case p.wakeUp <- struct{}{}:
	default:
	}
}

// publish is the only writer, so that an older state never lands after a newer one.
func (p *Publisher) publish(ctx context.Context) {
	delays, failing := pool.NewBackOff(), false
	for next := time.After(lookInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-p.wakeUp:
		case <-p.gate.WantsWrite():
		case <-next:
		}
		switch err := p.writeChanges(ctx); {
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
			next, failing = time.After(delays.NextBackOff()), true
		}
	}
}

func (p *Publisher) writeChanges(ctx context.Context) error {
	p.mu.Lock()
	w := p.gate.BeginWrite()
	changes, err := p.changes(w)
	p.mu.Unlock()

	if err == nil && len(changes) > 0 {
		err = p.send(ctx, changes)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		maps.Copy(p.written, changes)
	}
	p.gate.EndWrite(w, err)
	return err
}

// changes compares with what this controller wrote, and not with what is there: two that share a name by mistake must not write in turns for ever.
// The caller holds the lock.
func (p *Publisher) changes(w *gate.Write) (map[string]string, error) {
	if p.seen == nil {
		return nil, nil
	}
	wanted, err := p.lessons.LackedBy(p.seen.Data)
	if err != nil {
		return nil, err
	}
	s := p.inForce
	s.Version, s.Deletes = state.Version, w.Deletes
	if setup, known := p.store.Setup(); known {
		s.DeletionPaused = setup.Doubt
		s.SetUnread(p.store.UnreadNamespaces())
		if wanted[state.SettingsKey], err = withArgoFilledIn(p.scope.Settings, setup).Publish(); err != nil {
			return nil, err
		}
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		return nil, fmt.Errorf("encode the state: %w", err)
	}
	wanted[state.InForceKey] = string(encoded)
	maps.DeleteFunc(wanted, func(key, value string) bool { return p.written[key] == value && p.seen.Data[key] != "" })

	for key, paused := range state.Switches(&w.Pause) {
		if _, there := p.seen.Data[key]; *paused && (!there || (key == state.CapKey && w.Tripping)) {
			wanted[key] = "true"
		}
	}
	return wanted, nil
}

// withArgoFilledIn spares a reader the right to Argo's ConfigMap.
func withArgoFilledIn(s settings.Settings, setup policy.Setup) settings.Settings {
	// Argo takes a negative duration for zero, and a config file refuses it.
	atLeastZero := func(d *time.Duration) *time.Duration {
		if d == nil || setup.Doubt != "" {
			return nil
		}
		return ptr.To(max(*d, 0))
	}
	s.Argo = settings.Argo{
		Namespace: s.Argo.Namespace, InstanceID: &setup.Argo.InstanceID,
		DeleteDelay: atLeastZero(&setup.Argo.DeleteDelay), DeleteGrace: atLeastZero(setup.Argo.DeleteGrace),
	}
	return s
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
