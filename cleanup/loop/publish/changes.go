package publish

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const (
	// mendAfter keeps two controllers that share a name by mistake from writing in turns as fast as they can.
	mendAfter = 3 * time.Second
	// dryRunGrace is how long a controller may outlive the chart's change to a dry run before it contradicts that.
	dryRunGrace = 10 * time.Second
)

// changes returns the keys to write, and the beat that they carry. The caller holds the lock.
func (p *Publisher) changes(w *gate.Write, last bool) (_ map[string]string, beat time.Time, _ error) {
	if p.seen == nil || p.inForce.Version == 0 {
		return nil, beat, nil
	}
	there := p.seen.Data
	wanted, err := p.lessons.LackedBy(there)
	if err != nil {
		return nil, beat, err
	}
	s, err := p.current(w, last)
	if err != nil {
		return nil, beat, err
	}
	if _, known := p.store.Setup(); known {
		wanted[state.SettingsKey] = s.Controller.Settings
	}
	if wanted[state.InForceKey], err = encode(s); err != nil {
		return nil, beat, err
	}
	// Just after a write, what is there may only be the watch's lag.
	lagging := time.Since(p.lastWrite) < mendAfter
	maps.DeleteFunc(wanted, func(key, value string) bool {
		return p.written[key] == value && (there[key] == value || lagging)
	})

	shown := state.ReadPause(there, policy.Pause{}).And(state.Lifted(there))
	restored := w.Pause.Without(shown).And(w.Owed)
	maps.Copy(wanted, state.Set(restored, true))
	if p.reason != "" && (p.reasonOwed || (restored.Any() && there[state.ReasonKey] == "")) {
		wanted[state.ReasonKey] = p.reason
	}
	// Namespaces come and go, so their keys must too.
	for _, key := range state.Keys(policy.Pause{Teams: state.Lifted(there).Teams}.Without(w.Pause)) {
		wanted[key] = ""
	}

	if len(wanted) == 0 && time.Since(p.lastWrite) < state.BeatEvery {
		return nil, beat, nil
	}
	s.Controller.Beat = p.client.Now().Truncate(time.Millisecond)
	wanted[state.InForceKey], err = encode(s)
	return wanted, s.Controller.Beat, err
}

// current has the beat of the last write. The caller holds the lock.
func (p *Publisher) current(w *gate.Write, last bool) (s state.InForce, err error) {
	s = p.inForce
	s.Spending = w.Spending
	// A pause is confirmed only once its work has ended. A cap has none under way.
	s.SetPause(policy.Pause{Stop: s.StopPaused, GC: s.GCPaused, Cap: w.Pause.Cap, Teams: w.Pause.Teams})
	s.Controller = state.Controller{
		Process: p.Self, Beat: p.beat, Ended: last, Elects: p.scope.LeaderElect, Digest: p.digest,
		BesideDryRun: !p.dryRunSince.IsZero() && time.Since(p.dryRunSince) > dryRunGrace,
	}
	published := p.scope.Settings
	if setup, known := p.store.Setup(); known {
		published, s.DeletionPaused = withArgoFilledIn(published, setup), setup.Doubt
		s.SetUnread(p.store.UnreadNamespaces())
	}
	s.Controller.Settings, err = published.Publish()
	return s, err
}

func encode(s state.InForce) (string, error) {
	encoded, err := json.Marshal(s)
	if err != nil {
		return "", fmt.Errorf("encode the state: %w", err)
	}
	return string(encoded), nil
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
