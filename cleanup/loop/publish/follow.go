package publish

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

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
		p.announced.Store(true)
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
	// Only this goroutine sets seen.
	first := p.seen == nil
	var found legacy
	if first {
		var err error
		if found, err = p.findLegacy(ctx, data); err != nil {
			return
		}
	}

	p.mu.Lock()
	before, _ := p.gate.Pause()
	if first {
		p.takeOver(data, found)
	} else if asked := data[state.UnclaimKey]; asked != "" && asked != p.seen.Data[state.UnclaimKey] {
		p.stopClaiming()
	}
	if p.seen = object; data[state.DryRunKey] == "" {
		p.dryRunSince = time.Time{}
	} else if p.dryRunSince.IsZero() {
		p.dryRunSince = time.Now()
	}
	p.readLessons(data)
	p.judgeResume(data)
	now, drain := p.gate.Obey(data)
	p.readReason(data)
	reason := p.reason
	// What has been resumed is no longer in force, though the rest may have yet to end.
	p.inForce.StopPaused, p.inForce.GCPaused = p.inForce.StopPaused && now.Stop, p.inForce.GCPaused && now.GC
	p.mu.Unlock()

	drain()
	if now.Stop && now.GC && (!before.Stop || !before.GC) {
		p.flush(ctx)
	}
	p.tell(before, now, reason)

	p.mu.Lock()
	p.inForce.Version, p.inForce.StopPaused, p.inForce.GCPaused = state.Version, now.Stop, now.GC
	p.inForce.Confirmed = text.Clip(data[state.RequestedKey], state.MaxReasonBytes)
	p.mu.Unlock()
	p.know()
	p.wake()
}

func (p *Publisher) tell(before, now policy.Pause, reason string) {
	log := p.log.WithFields(logrus.Fields{"stopPaused": now.Stop, "gcPaused": now.GC, "capReached": now.Cap})
	if len(now.Teams) > 0 {
		log = log.WithField("namespacesAtCap", text.Some(sets.List(now.Teams)))
	}
	switch {
	case now.Without(before).Any():
		log.WithField("reason", reason).Warn("Paused, until someone runs podsweep resume")
	case !now.Equal(before):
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
