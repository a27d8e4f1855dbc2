package state

import (
	"encoding/json"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/policy"
)

var now = time.Date(2030, time.January, 1, 10, 0, 0, 0, time.UTC)

func installOf(t *testing.T, name string, change func(*InForce), keys map[string]string) Install {
	s := InForce{Version: Version, Controller: Controller{Beat: now, Settings: "retainFailed: 7d"}}
	change(&s)
	encoded, err := json.Marshal(s)
	require.NoError(t, err)
	data := map[string]string{InForceKey: string(encoded), SettingsKey: "retainFailed: off"}
	maps.Copy(data, keys)
	return readInstall(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "argo", Name: name}, Data: data}, now)
}

func asItIs(*InForce)  {}
func ended(s *InForce) { s.Controller.Ended = true }

func TestAnInstallStandsAsItsControllerHasConfirmed(t *testing.T) {
	for _, c := range []struct {
		change func(*InForce)
		keys   map[string]string
		state  Condition
		says   string
	}{
		{asItIs, nil, Running, "running."},
		{asItIs, map[string]string{GCKey: "true"}, Running, "running; a pause is stored, and not confirmed."},
		{asItIs, map[string]string{RevisionKey: "new"}, Running, "running; a rollout is under way."},
		{func(s *InForce) { s.GCPaused = true }, map[string]string{ReasonKey: "an audit"}, Paused, "paused (GC): an audit."},
		{func(s *InForce) { s.GCPaused = true }, map[string]string{GCKey: "false"}, Paused, "paused (GC); a resume is stored, and not confirmed."},
		{func(s *InForce) { s.CapReached, s.UsedBy = true, []string{"a", "b"} }, nil, AtCap, "at its cap on deletes for all, used up by a, b."},
		{func(s *InForce) { s.NamespacesAtCap = []string{"ml"} }, nil, AtCap, "at its cap on deletes for what was asked for in ml."},
		{func(s *InForce) { s.Controller.Settings = "gc: observe" }, nil, Observing, "observing (GC)."},
		{asItIs, map[string]string{DryRunKey: "dryRun: true"}, Observing, "observing: it is a dry run, and changes nothing."},
		{func(s *InForce) { s.Controller.BesideDryRun = true }, map[string]string{DryRunKey: "dryRun: true"}, Running, "running."},
		{func(s *InForce) { s.Controller.Beat = now.Add(1 - silentAfter) }, nil, Running, "running."},
		{func(s *InForce) { s.Controller.Beat = now.Add(-silentAfter) }, nil, Silent, "silent: its controller last wrote 45s ago."},
		{ended, map[string]string{GCKey: "true"}, Silent, "silent: its controller ended 0s ago; a controller that enforces will start paused."},
		{asItIs, map[string]string{InForceKey: "{"}, Silent, "silent: no controller has given a sign of life, as none does with --dry-run or in an older version."},
	} {
		assert.Equal(t, Standing{"argo/one", c.state, "podsweep argo/one is " + c.says}, installOf(t, "one", c.change, c.keys).Standing())
	}
	assert.Equal(t, "retainFailed: 7d", installOf(t, "one", asItIs, nil).Settings, "an edit of the copy changes nothing")
}

func TestTheInstallThatActsIsChosen(t *testing.T) {
	acts, dead, dry := installOf(t, "acts", asItIs, nil), installOf(t, "dead", ended, nil), installOf(t, "dry", ended, map[string]string{DryRunKey: "dryRun: true"})
	for want, found := range map[string][]Install{"acts": {dead, dry, acts}, "dry": {dead, dry}, "dead": {dead}} {
		chosen, err := Choose(found)
		require.NoError(t, err)
		assert.Equal(t, want, chosen.Name.Name)
	}
	for name, doubtful := range map[string]func(*InForce){
		"between leaders": func(s *InForce) { s.Controller.Ended, s.Controller.Elects = true, true },
		"crashing":        func(s *InForce) { s.Controller.Beat = now.Add(-5 * time.Minute) },
		"older":           func(s *InForce) { s.Controller = Controller{} },
	} {
		_, err := Choose([]Install{acts, installOf(t, name, doubtful, nil)})
		assert.ErrorContains(t, err, name+" (Silent")
		chosen, _ := Choose([]Install{dry, installOf(t, name, doubtful, nil)})
		assert.Equal(t, name, chosen.Name.Name)
	}
	_, err := Choose([]Install{acts, dead, installOf(t, "too", asItIs, nil)})
	assert.EqualError(t, err, "there are several installs, so pick one: --install argo/acts (Running, for all namespaces), or --install argo/too (Running, for all namespaces)")
}

func TestVersion1OfAPausedInstallOpensWhole(t *testing.T) {
	install := readInstall(&corev1.ConfigMap{Data: map[string]string{
		"pauseStop": "false", "pauseGC": "true", "capReached": "true", "reason": "why", "requested": "2030-01-01T10:00:00Z", "settings": "retainFailed: 1d",
		"state": `{"version":1,"stopPaused":false,"gcPaused":true,"confirmed":"2030-01-01T10:00:00Z"}`,
	}}, now)
	assert.True(t, install.Confirms())
	assert.Equal(t, policy.Pause{GC: true, Cap: true}, install.Asked)
	assert.Equal(t, []string{"why", "retainFailed: 1d"}, []string{install.Reason, install.Settings})
}
