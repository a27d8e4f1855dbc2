package publish

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

// Run follows the ConfigMap and publishes in it, until ctx ends.
func (p *Publisher) Run(ctx context.Context, watches store.WatchMetrics) {
	if p.name.Name == "" {
		p.know()
		return
	}
	var publishing sync.WaitGroup
	defer publishing.Wait()
	publishing.Go(func() { p.publish(ctx) })

	connected := p.store.Connected(watches, p.name.Namespace, "configmaps")
	source := state.Source(p.client, kube.Named(p.name.Namespace, p.name.Name))
	if p.optional() {
		source = source.Optional()
	}
	source.Follow(ctx, kube.Handlers[*corev1.ConfigMap]{
		Replace: func(listing kube.Listing[*corev1.ConfigMap]) {
			if len(listing.Objects) == 0 {
				p.missing(ctx)
			} else {
				p.read(ctx, listing.Objects[0])
			}
		},
		Put:    func(object *corev1.ConfigMap) { p.read(ctx, object) },
		Remove: func(*corev1.ConfigMap) { p.missing(ctx) },
		Connected: func(err error) {
			if !p.goesWithout(err) {
				connected(err)
			}
		},
	})
}

// optional is true for a ConfigMap that nobody named. An install whose roles the chart does not make may have to work without it.
func (p *Publisher) optional() bool { return p.scope.State.Name == "" }

// goesWithout lets work begin if an optional ConfigMap is forbidden. Once it has been read, what it said stands through any fault.
func (p *Publisher) goesWithout(err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen != nil || !p.optional() || !apierrors.IsForbidden(err) {
		return false
	}
	p.denied()
	p.know()
	return true
}

func (p *Publisher) denied() {
	p.sayDenied.Do(func() {
		p.log.WithField("remedy", "grant list, watch and patch on a ConfigMap, and name it with --state-configmap (Helm: config.stateConfigMap)").
			Warn("Going on without podsweep pause and published settings: this account may not use their ConfigMap")
	})
}

func (p *Publisher) missing(ctx context.Context) {
	if p.optional() {
		p.read(ctx, &corev1.ConfigMap{})
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen == nil {
		// No work has begun. This makes the wait show in the metrics, and so in an alert.
		p.store.SetPause(policy.Pause{Stop: true, GC: true})
	}
	p.sayMissing.Do(func() {
		p.log.WithField("remedy", fmt.Sprintf("kubectl create configmap --namespace %s %s, or under Helm upgrade the release", p.name.Namespace, p.name.Name)).
			Warn("Found no ConfigMap for the pause. A newly started podsweep does nothing until it exists, since it may have held a pause")
	})
}

// read puts the ConfigMap's pause in force, and only then has it confirmed.
func (p *Publisher) read(ctx context.Context, object *corev1.ConfigMap) {
	data := object.Data
	p.mu.Lock()
	if p.seen == nil {
		p.written = map[string]string{state.SettingsKey: data[state.SettingsKey], state.InForceKey: data[state.InForceKey]}
	} else if asked := data[state.UnclaimKey]; asked != "" && asked != p.seen.Data[state.UnclaimKey] {
		p.stopClaiming()
	}
	p.seen = object
	p.readLessons(data)
	before, now, drain := p.gate.Obey(data)
	p.mu.Unlock()

	drain()
	if now.Stop && now.GC && (!before.Stop || !before.GC) {
		p.flush(ctx)
	}
	p.tell(before, now, data[state.ReasonKey])

	p.mu.Lock()
	p.inForce = state.InForce{StopPaused: now.Stop, GCPaused: now.GC, Confirmed: text.Clip(data[state.RequestedKey], state.MaxReasonBytes)}
	p.mu.Unlock()
	p.know()
	p.wake()
}

func (p *Publisher) tell(before, now policy.Pause, reason string) {
	log := p.log.WithFields(logrus.Fields{"stopPaused": now.Stop, "gcPaused": now.GC, "capReached": now.Cap})
	switch {
	case (now.Stop && !before.Stop) || (now.GC && !before.GC) || (now.Cap && !before.Cap):
		log.WithField("reason", text.Clip(reason, state.MaxReasonBytes)).Warn("Paused, until someone runs podsweep resume")
	case now != before:
		log.Info("Resumed")
	}
}

// unclaimLasts covers an uninstall or an upgrade. If that is called off, claims come back by themselves.
const unclaimLasts = 5 * time.Minute

// stopClaiming is the answer to podsweep unclaim. The caller holds the lock.
func (p *Publisher) stopClaiming() {
	if p.unclaimed != nil {
		p.unclaimed.Stop()
	}
	p.log.WithField("for", unclaimLasts.String()).Info("Making no claims, as podsweep unclaim has asked")
	p.store.SetUnclaiming(true)
	p.unclaimed = time.AfterFunc(unclaimLasts, func() { p.store.SetUnclaiming(false) })
}
