// Package control is the operator's hold on the controller. One ConfigMap has the pause, the count
// of the cap on deletes, what has been learned, and the settings in force. The controller follows it and publishes in it.
package control

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/config"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/lead"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

// Hooks tie a Control to its sweep.
type Hooks struct {
	Settings func() (settings policy.Settings, known bool)
	// UnreadNamespaces returns those that the controller may not read, where "" stands for all.
	UnreadNamespaces func() []string
	// Brake hears of each change.
	Brake func(policy.Brake)
	// Unpatchable hears of each change to the workflows that get no image patch.
	Unpatchable func(sets.Set[types.UID])
	// Kinds hears of each change to what is known of sidecars.
	Kinds func(sidecar.Kinds)
	// Unclaiming hears when podsweep unclaim asks for a time without claims, and when that is over.
	Unclaiming func(bool)
	// Flush may write one last time before a pause of everything is confirmed.
	Flush func(context.Context)
	// Connected returns the handler of that name for the watch on the ConfigMap.
	Connected func(namespace string) func(error)
}

// Control serves one sweep.
type Control struct {
	Gate

	client *kube.Client
	config config.Config
	name   types.NamespacedName
	log    logrus.FieldLogger
	hooks  Hooks
	// known is closed once work may begin.
	known  chan struct{}
	know   func()
	wakeUp chan struct{}

	sayMissing, sayDenied sync.Once

	mu sync.Mutex
	// seen is the ConfigMap as last read. It is nil until then, and empty if there is none.
	seen  *corev1.ConfigMap
	brake policy.Brake
	// tripping lasts from when the cap is reached until the ConfigMap shows that. Until then, its false is no resume.
	tripping bool
	// inForce is the part of the state that confirms a pause.
	inForce     state
	ledger      *ledger
	unpatchable unpatchable
	kinds       kindList
	// unclaimed ends the time without claims.
	unclaimed *time.Timer
	// written is what this controller last wrote, or found at its start. next is the write after any that is under way.
	written map[string]string
	next    *write
}

// Name returns that of a Config's ConfigMap. It is empty if there is none, as in a dry run.
func Name(c config.Config) types.NamespacedName {
	switch {
	case c.State.Namespace == "" || !config.Writes(c) || c.Policy.Demand != nil:
		return types.NamespacedName{}
	case c.State.Name != "":
		return types.NamespacedName(c.State)
	}
	return types.NamespacedName{Namespace: c.State.Namespace, Name: lead.Named(lead.Lease{}, c).Name + "-state"}
}

// New returns a Control, whose Run must be called.
func New(client *kube.Client, cfg config.Config, log logrus.FieldLogger) *Control {
	c := &Control{client: client, config: cfg, name: Name(cfg), known: make(chan struct{}), wakeUp: make(chan struct{}, 1), next: newWrite()}
	c.log, c.know = log.WithField("configMap", c.name.String()), sync.OnceFunc(func() { close(c.known) })
	return c
}

// Known is closed once it is known whether the controller is paused. No work may begin before.
func (c *Control) Known() <-chan struct{} { return c.known }

// Run follows the ConfigMap and publishes in it, until ctx ends.
func (c *Control) Run(ctx context.Context, hooks Hooks) {
	c.hooks = hooks
	if c.name.Name == "" {
		c.know()
		return
	}
	var publishing sync.WaitGroup
	defer publishing.Wait()
	publishing.Go(func() { c.publish(ctx) })

	connected := hooks.Connected(c.name.Namespace)
	source := whole(c.client, kube.Named(c.name.Namespace, c.name.Name))
	if c.optional() {
		source = source.Optional()
	}
	source.Follow(ctx, kube.Handlers[*corev1.ConfigMap]{
		Replace: func(listing kube.Listing[*corev1.ConfigMap]) {
			if len(listing.Objects) == 0 {
				c.missing(ctx)
			} else {
				c.read(ctx, listing.Objects[0])
			}
		},
		Put:    func(object *corev1.ConfigMap) { c.read(ctx, object) },
		Remove: func(*corev1.ConfigMap) { c.missing(ctx) },
		Connected: func(err error) {
			if !c.goesWithout(err) {
				connected(err)
			}
		},
	})
}

func whole(client *kube.Client, scope kube.Scope) kube.Source[*corev1.ConfigMap] {
	return kube.ConfigMaps(client, scope, func(object *corev1.ConfigMap) *corev1.ConfigMap { return object })
}

// optional is true for a ConfigMap that nobody named. An install with older roles has to work without it.
func (c *Control) optional() bool { return c.config.State.Name == "" }

// goesWithout lets work begin if an optional ConfigMap is forbidden. Once it has been read, what it said stands through any fault.
func (c *Control) goesWithout(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen != nil || !c.optional() || !apierrors.IsForbidden(err) {
		return false
	}
	c.denied()
	c.know()
	return true
}

func (c *Control) denied() {
	c.sayDenied.Do(func() {
		c.log.WithField("remedy", "grant list, watch and patch on a ConfigMap, and name it with --state-configmap (Helm: config.stateConfigMap)").
			Warn("Going on without podsweep pause and published settings: this account may not use their ConfigMap")
	})
}

func (c *Control) missing(ctx context.Context) {
	if c.optional() {
		c.read(ctx, &corev1.ConfigMap{})
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen == nil {
		// No work has begun. This makes the wait show in the metrics, and so in an alert.
		c.hooks.Brake(policy.Brake{Stop: true, GC: true})
	}
	c.sayMissing.Do(func() {
		c.log.WithField("remedy", fmt.Sprintf("kubectl create configmap --namespace %s %s, or under Helm upgrade the release", c.name.Namespace, c.name.Name)).
			Warn("Found no ConfigMap for the pause. A newly started podsweep does nothing until it exists, since it may have held a pause")
	})
}

// read puts the ConfigMap's pause in force, and only then has it confirmed.
func (c *Control) read(ctx context.Context, object *corev1.ConfigMap) {
	c.mu.Lock()
	before, first := c.brake, c.seen == nil
	if asked := object.Data[unclaimKey]; !first && asked != "" && asked != c.seen.Data[unclaimKey] {
		c.stopClaiming()
	}
	c.seen, c.brake = object, readBrake(object.Data, before)
	if c.tripping = c.tripping && !readBrake(object.Data, policy.Brake{}).Cap; c.tripping {
		c.brake.Cap = true
	}
	if first {
		c.takeOver(object.Data)
	}
	harmed := c.unpatchable.all()
	if c.unpatchable.read(object.Data); !slices.Equal(harmed, c.unpatchable.all()) {
		c.hooks.Unpatchable(setOf(c.unpatchable.all()))
		// Someone else has changed the list, so what this controller last wrote may have to be written again.
		delete(c.written, unpatchableKey)
	}
	if c.kinds.read(object.Data) {
		c.hooks.Kinds(c.kinds.all().byKind())
		delete(c.written, sidecarsKey)
	}
	brake := c.brake
	drain := c.Set(brake)
	if first || brake != before {
		c.hooks.Brake(brake)
	}
	c.mu.Unlock()

	drain()
	if brake.Stop && brake.GC && (!before.Stop || !before.GC) {
		c.hooks.Flush(ctx)
	}
	c.tell(before, brake, object.Data[reasonKey])

	c.mu.Lock()
	c.inForce = state{StopPaused: brake.Stop, GCPaused: brake.GC, Confirmed: text.Clip(object.Data[requestedKey], maxReasonBytes)}
	c.mu.Unlock()
	c.know()
	c.wake()
}

// takeOver goes on from what the last controller left. The caller holds the lock.
func (c *Control) takeOver(data map[string]string) {
	c.written = map[string]string{settingsKey: data[settingsKey], stateKey: data[stateKey]}
	last, err := readState(data)
	if c.config.MaxDeletes.Deletes == 0 {
		return
	}
	if c.ledger = newLedger(c.config.MaxDeletes, last.Deletes); err != nil {
		c.log.WithError(err).Warn("Cannot read the stored count of deletes; assuming that --max-deletes is reached")
		c.trip()
	}
}

func (c *Control) tell(before, now policy.Brake, reason string) {
	log := c.log.WithFields(logrus.Fields{"stopPaused": now.Stop, "gcPaused": now.GC, "capReached": now.Cap})
	switch {
	case (now.Stop && !before.Stop) || (now.GC && !before.GC) || (now.Cap && !before.Cap):
		log.WithField("reason", text.Clip(reason, maxReasonBytes)).Warn("Paused, until someone runs podsweep resume")
	case now != before:
		log.Info("Resumed")
	}
}
