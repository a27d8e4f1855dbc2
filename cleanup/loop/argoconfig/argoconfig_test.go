package argoconfig

import (
	"errors"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings"
)

var (
	blueConfigMap   = configMap{name: "blue", settings: argo.Settings{InstanceID: "blue", DeleteDelay: time.Hour, DeleteGrace: ptr.To(time.Minute)}}
	greenConfigMap  = configMap{name: "green", settings: argo.Settings{InstanceID: "green", DeleteDelay: time.Second}}
	brokenConfigMap = configMap{name: "broken", err: errors.New("bad YAML")}
)

func settingsGiven(flags settings.Argo) (*Follower, *test.Hook) {
	sc := scope.Scope{Settings: settings.Default()}
	flags.Namespace = sc.Argo.Namespace
	sc.Argo = flags
	log, lines := test.NewNullLogger()
	return New(sc, log, func() {}), lines
}

func settingsAfterList(t *testing.T, s *Follower, listed ...configMap) Answer {
	t.Helper()
	s.replace(listed)
	s.update()
	current, known := s.Get()
	require.True(t, known)
	return current
}

func TestSettingsJoinFlagsAndTheConfigMap(t *testing.T) {
	green, second := ptr.To("green"), ptr.To(time.Second)
	for name, c := range map[string]struct {
		flags  settings.Argo
		listed []configMap
		want   argo.Settings
		paused string
	}{
		"the one ConfigMap counts, and others do not": {listed: []configMap{{}, blueConfigMap}, want: blueConfigMap.settings},
		"each flag wins": {
			flags: settings.Argo{InstanceID: ptr.To(""), DeleteDelay: ptr.To[time.Duration](0), DeleteGrace: second}, listed: []configMap{blueConfigMap},
			want: argo.Settings{DeleteGrace: second},
		},
		"none pauses":                 {paused: `namespace "argo" has no ConfigMap`},
		"a named one is missed":       {flags: settings.Argo{ConfigMap: "mine"}, paused: "there is no ConfigMap argo/mine"},
		"a broken one pauses":         {listed: []configMap{brokenConfigMap}, paused: "argo/broken is broken (bad YAML)"},
		"two pause":                   {listed: []configMap{greenConfigMap, blueConfigMap}, paused: "blue and green"},
		"the instance ID picks one":   {flags: settings.Argo{InstanceID: green}, listed: []configMap{blueConfigMap, greenConfigMap}, want: greenConfigMap.settings},
		"a broken one may be its own": {flags: settings.Argo{InstanceID: green}, listed: []configMap{brokenConfigMap, greenConfigMap}, paused: "broken and green"},
		"the ID alone is not enough":  {flags: settings.Argo{InstanceID: green}, paused: "--gc-delete-delay"},
		"nor is the delay alone":      {flags: settings.Argo{DeleteDelay: second}, paused: "--instance-id"},
		"the two together are":        {flags: settings.Argo{InstanceID: green, DeleteDelay: second}, listed: []configMap{brokenConfigMap}, want: greenConfigMap.settings},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := settingsGiven(c.flags)
			got := settingsAfterList(t, s, c.listed...)
			if c.paused != "" {
				assert.Contains(t, got.Doubt, c.paused)
				return
			}
			assert.Empty(t, got.Doubt)
			assert.Equal(t, c.want, got.Argo)
		})
	}
}

func TestSettingsAllowNoDeleteBeforeTheFirstAnswer(t *testing.T) {
	s, _ := settingsGiven(settings.Argo{})
	_, known := s.Get()
	assert.False(t, known, "not even the instance is known")

	s, _ = settingsGiven(settings.Argo{InstanceID: ptr.To("blue")})
	current, known := s.Get()
	assert.True(t, known, "stops need only the instance")
	assert.NotEmpty(t, current.Doubt)
}

func TestSettingsFromFlagsWaitForOneTryAtTheConfigMapsGrace(t *testing.T) {
	flags := settings.Argo{InstanceID: ptr.To("blue"), DeleteDelay: ptr.To(time.Second)}
	paused := func(s *Follower) bool {
		current, _ := s.Get()
		return current.Doubt != ""
	}
	s, _ := settingsGiven(flags)
	assert.True(t, paused(s))
	s.connected(apierrors.NewServiceUnavailable("restarting"))
	assert.False(t, paused(s))

	flags.DeleteGrace = ptr.To(time.Second)
	s, _ = settingsGiven(flags)
	assert.False(t, paused(s), "the ConfigMap has nothing to add")
}

func TestSettingsKeepTheInstanceWhenTheConfigMapGoes(t *testing.T) {
	s, lines := settingsGiven(settings.Argo{})
	settingsAfterList(t, s)
	assert.Contains(t, lines.LastEntry().Message, "goes on for workflows with no instance ID")

	settingsAfterList(t, s, blueConfigMap)
	got := settingsAfterList(t, s)
	assert.Contains(t, lines.LastEntry().Message, "goes on for instance blue")
	assert.Equal(t, "blue", got.Argo.InstanceID)
	assert.NotEmpty(t, got.Doubt)
}

func TestSettingsStayPausedUntilAForbiddenWatchOpens(t *testing.T) {
	s, lines := settingsGiven(settings.Argo{})
	forbidden := apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("no"))
	settingsAfterList(t, s, blueConfigMap)
	for range 3 {
		s.connected(forbidden)
		assert.Contains(t, settingsAfterList(t, s, blueConfigMap).Doubt, "grant them")
	}
	assert.Len(t, lines.AllEntries(), 2, "retries add no lines")

	s.connected(nil)
	current, _ := s.Get()
	assert.Empty(t, current.Doubt)
}

func TestSettingsStandThroughAnOutage(t *testing.T) {
	s, lines := settingsGiven(settings.Argo{})
	before := settingsAfterList(t, s, blueConfigMap)
	s.connected(apierrors.NewServiceUnavailable("restarting"))
	after, _ := s.Get()
	assert.Equal(t, before, after)
	assert.Contains(t, lines.LastEntry().Message, "Cannot read Argo's ConfigMap")
}

func TestOnlyADeletionThatIsOnIsPaused(t *testing.T) {
	for mode, paused := range map[settings.Mode]bool{settings.Enforce: true, settings.Observe: true, settings.Off: false} {
		sc := scope.Scope{Settings: settings.Default()}
		sc.GC = mode
		log, _ := test.NewNullLogger()
		s := New(sc, log, func() {})
		unread, _ := s.Get()
		assert.Equal(t, paused, unread.Doubt != "", mode)
		assert.Equal(t, paused, settingsAfterList(t, s, brokenConfigMap).Doubt != "", mode)
	}
}
