package publish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// A pause has to hold until a person ends it, also if the ConfigMap that had it is replaced or gets another name.

const (
	// sparePatience keeps the spare from holding up a confirmation.
	sparePatience = 2 * time.Second
	// longestRollout is a Deployment's default deadline for one.
	longestRollout = 10 * time.Minute
)

// legacy is what a controller finds at its start besides the keys of its ConfigMap.
type legacy struct {
	state.Spare
	inherited []string
}

// findLegacy goes on until it has an answer, as no work may begin without. An account that may not look goes on without.
func (p *Publisher) findLegacy(ctx context.Context, data map[string]string) (found legacy, _ error) {
	warned := false
	ask := func(read func(context.Context) error) error {
		return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
			err := read(ctx)
			if err != nil && !apierrors.IsForbidden(err) && !warned && ctx.Err() == nil {
				warned = true
				p.log.WithError(err).Warn("Cannot tell yet whether podsweep is paused; retrying")
			}
			return err == nil || apierrors.IsForbidden(err), nil
		})
	}
	err := ask(func(ctx context.Context) (err error) {
		if data[state.InForceKey] == "" {
			found.Spare, err = state.ReadSpare(ctx, p.client, p.name)
			// Someone has resumed since.
			found.Pause = found.Pause.Without(state.Lifted(data))
		}
		return err
	})
	if err != nil || !p.optional() {
		return found, err
	}
	return found, ask(func(ctx context.Context) error {
		others, err := state.In(ctx, p.client, p.name.Namespace)
		found.inherit(others, p.name.Name, p.scope.Settings)
		return err
	})
}

// inherit takes the pauses of the ConfigMaps that podsweep has made under other settings. Each passes on once, so that a resume ends it for good.
func (l *legacy) inherit(all []state.Install, name string, ours settings.Settings) {
	sharesPods := func(other state.Install) bool {
		theirs, err := other.Own()
		return err != nil || theirs.SharesPods(ours)
	}
	var lastRan time.Time
	// What another shard has taken over, and resumed, says nothing of our pods.
	taken := sets.New[string]()
	for _, install := range all {
		if install.Name.Name == name {
			lastRan = install.Controller.Beat
		}
		if install.Name.Name == name || sharesPods(install) {
			taken.Insert(install.Inherited...)
		}
	}
	for _, other := range all {
		if other.Name.Name == name || !settings.IsDerivedStateName(other.Name.Name) || !other.Asked.Any() {
			continue
		}
		stamp := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, other.Name, other.Requested(), other.Resumed.At.UnixNano(), state.Keys(other.Asked))))
		// One with other pods is a shard if it still runs, or has long run beside this one.
		shard := !sharesPods(other) && (other.Acts() || lastRan.Sub(other.Controller.Started) > longestRollout)
		switch {
		case taken.Has(stamp):
		case shard:
			continue
		default:
			l.Pause, l.Reason = l.Pause.And(other.Asked), "taken over from "+other.Name.String()+": "+cmp.Or(other.Reason, "no reason was given")
		}
		l.inherited = append(l.inherited, stamp)
	}
}

// takeOver begins from what the last controller had in force. The caller holds the lock.
func (p *Publisher) takeOver(data map[string]string, found legacy) {
	// The gate tells of a state that does not parse.
	last, _ := state.ReadInForce(data)
	p.written = map[string]string{state.SettingsKey: data[state.SettingsKey]}
	p.inForce = state.InForce{Confirmed: last.Confirmed, Resumed: last.Resumed, Inherited: found.inherited}
	p.spare.unknown = slices.ContainsFunc([]string{state.RequestedKey, state.StopKey, state.GCKey, state.CapKey}, func(key string) bool { return data[key] != "" })
	p.gate.Begin(data)
	if found.Pause.Any() {
		p.insist(found.Pause, found.Reason)
	}
	// A standby that was there at the resume is no change that the operator has made since.
	if resumed := last.Resumed; resumed.Digest != p.digest && p.Self.Started.Before(resumed.At) {
		p.inForce.Resumed = state.Resumed{}
		p.refuse(state.PauseOf(resumed.Keys), otherSettings)
	}
}

// spare is what is known of the one on the Lease. Only the writer uses it, once the ConfigMap has been read.
type spare struct {
	state.Spare
	unknown bool
	failed  time.Time
}

// keepSpare tries again with a later write if it fails.
func (p *Publisher) keepSpare(ctx context.Context, wanted state.Spare) {
	if !wanted.Pause.Any() {
		wanted = state.Spare{}
	}
	if known := p.spare; (!known.unknown && known.Pause.Equal(wanted.Pause) && known.Reason == wanted.Reason) || time.Since(known.failed) < state.BeatEvery {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sparePatience)
	defer cancel()
	err := state.ChangeSpare(ctx, p.client, p.name, func(state.Spare) state.Spare { return wanted })
	if err == nil || (apierrors.IsForbidden(err) && !wanted.Pause.Any()) {
		p.spare = spare{Spare: wanted}
		return
	}
	if p.spare.unknown, p.spare.failed = true, time.Now(); wanted.Pause.Any() {
		p.sayNoSpare.Do(func() {
			p.log.WithError(err).WithField("remedy", "grant create on leases, and get and update on the one named "+p.name.Name).
				Warn("Could not keep a spare of the pause, so it is lost if its ConfigMap is replaced while podsweep is down")
		})
	}
}
