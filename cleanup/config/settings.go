package config

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// Settings joins the operator's settings with those in Argo's ConfigMap, and follows that.
type Settings struct {
	config      Config
	log         logrus.FieldLogger
	changed     func()
	current     atomic.Pointer[policy.Settings]
	brake       atomic.Pointer[policy.Brake]
	unpatchable atomic.Pointer[sets.Set[types.UID]]
	kinds       atomic.Pointer[sidecar.Kinds]
	unclaiming  atomic.Bool

	// Only Follow's goroutine uses these.
	candidates map[string]configMap
	// forbidden lasts until a watch opens. A list alone would unpause deletion at each retry, with no way to follow changes.
	forbidden bool
	lastGood  argo.Settings
	lastLine  string
}

// configMap has no name unless it may be the controller's.
type configMap struct {
	name     string
	settings argo.Settings
	err      error
}

// NewSettings returns settings that call changed whenever Get has a new answer.
func NewSettings(config Config, log logrus.FieldLogger, changed func()) *Settings {
	s := &Settings{config: config, log: log, changed: changed}
	// Without the instance ID, not even a stop can be told to be ours.
	if config.Argo.InstanceID != nil || config.Policy.Demand != nil {
		first := s.merge(s.unread())
		if ReadsConfigMap(config) {
			// Flags may be enough to go on with, but the first deletes would miss the ConfigMap's grace.
			first = pause(*first, s.unread())
		}
		s.current.Store(first)
	}
	return s
}

func (s *Settings) unread() string {
	return fmt.Sprintf("no ConfigMap has been read yet from namespace %q", s.config.Argo.Namespace)
}

// Get returns the settings in force. Until they are known, no decision may rest on them.
func (s *Settings) Get() (settings policy.Settings, known bool) {
	if current := s.current.Load(); current != nil {
		settings, known = *current, true
	} else {
		settings = *pause(s.config.Policy, s.unread())
	}
	settings.Brake = ptr.Deref(s.brake.Load(), policy.Brake{})
	settings.Unpatchable = ptr.Deref(s.unpatchable.Load(), settings.Unpatchable)
	settings.Kinds, settings.Unclaiming = ptr.Deref(s.kinds.Load(), settings.Kinds), s.unclaiming.Load()
	return settings, known
}

// SetKinds adds what has been learned to the Config's kinds. It does not call changed.
func (s *Settings) SetKinds(kinds sidecar.Kinds) {
	s.kinds.Store(ptr.To(kinds.And(s.config.Policy.Kinds)))
}

// SetUnclaiming has every claim given back and none made, or ends that.
func (s *Settings) SetUnclaiming(on bool) {
	s.unclaiming.Store(on)
	s.changed()
}

// SetUnpatchable rules out the image patch for these workflows, beside those of the Config.
func (s *Settings) SetUnpatchable(workflows sets.Set[types.UID]) {
	s.unpatchable.Store(ptr.To(workflows.Union(s.config.Policy.Unpatchable)))
	s.changed()
}

// SetBrake puts a pause, or its end, in force.
func (s *Settings) SetBrake(brake policy.Brake) {
	s.brake.Store(&brake)
	s.changed()
}

// pause is the one place that sets Paused. With GC off there is nothing to pause.
func pause(settings policy.Settings, why string) *policy.Settings {
	if settings.GC.On() {
		settings.Paused = why
	}
	return &settings
}

// ReadOnce goes through the code that Follow does, on one list in place of a watch. It returns
// the settings that would be in force, and the name of Argo's ConfigMap or why none can be used.
func ReadOnce(ctx context.Context, client *kube.Client, config Config) (settings policy.Settings, name string, doubt error) {
	s := &Settings{config: config}
	if !ReadsConfigMap(config) {
		return *s.merge(""), "", nil
	}
	listed, _, err := s.source(client).List(ctx)
	s.replace(listed)
	chosen := s.choose()
	if err != nil {
		chosen.err = fmt.Errorf("%w: check --argo-namespace (Helm: config.argoNamespace), and grant list and watch on configmaps there", err)
	}
	if chosen.err != nil {
		return *s.merge(chosen.err.Error()), "", chosen.err
	}
	s.lastGood = chosen.settings
	return *s.merge(""), chosen.name, nil
}

func (s *Settings) source(client *kube.Client) kube.Source[configMap] {
	wanted := s.config.Argo
	scope := kube.Scope{Namespace: wanted.Namespace}
	if wanted.ConfigMap != "" {
		scope = kube.Named(wanted.Namespace, wanted.ConfigMap)
	}
	return kube.ConfigMaps(client, scope, func(object *corev1.ConfigMap) configMap {
		if wanted.ConfigMap == "" && !argo.IsControllerConfigMap(object.Name) && !argo.LabelledAsControllers(object) {
			return configMap{}
		}
		parsed, err := argo.ReadSettings(object)
		return configMap{name: object.Name, settings: parsed, err: err}
	})
}

// Follow keeps the settings up to date until ctx ends.
func (s *Settings) Follow(ctx context.Context, client *kube.Client) {
	if !ReadsConfigMap(s.config) {
		return
	}
	s.source(client).Follow(ctx, kube.Handlers[configMap]{
		Replace: func(listing kube.Listing[configMap]) {
			s.replace(listing.Objects)
			s.publish()
		},
		Put: func(c configMap) {
			if c.name != "" {
				s.candidates[c.name] = c
				s.publish()
			}
		},
		Remove: func(c configMap) {
			delete(s.candidates, c.name)
			s.publish()
		},
		Connected: s.connected,
	})
}

// connected lets the last settings stand through an outage, which says nothing about them.
func (s *Settings) connected(err error) {
	if err != nil && !apierrors.IsForbidden(err) {
		s.log.WithError(err).Warn("Cannot read Argo's ConfigMap; retrying with backoff")
		if s.lastLine == "" && s.config.Argo.InstanceID != nil {
			s.current.Store(s.merge(s.unread()))
			s.changed()
		}
		return
	}
	s.forbidden = err != nil
	s.publish()
}

func (s *Settings) replace(listed []configMap) {
	s.candidates = map[string]configMap{}
	for _, c := range listed {
		if c.name != "" {
			s.candidates[c.name] = c
		}
	}
}

// choose returns the controller's ConfigMap, or one with only an error that says why there is none to go by.
func (s *Settings) choose() configMap {
	given := s.config.Argo
	names := slices.Sorted(maps.Keys(s.candidates))
	if len(names) > 1 && given.InstanceID != nil {
		ours := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			c := s.candidates[name]
			return c.err == nil && c.settings.InstanceID != *given.InstanceID
		})
		if len(ours) > 0 {
			names = ours
		}
	}
	switch {
	case len(names) == 0 && given.ConfigMap != "":
		return configMap{err: fmt.Errorf("there is no ConfigMap %s/%s: check --argo-namespace and --argo-configmap (Helm: config.argoNamespace, config.argoConfigMap)", given.Namespace, given.ConfigMap)}
	case len(names) == 0:
		return configMap{err: fmt.Errorf("namespace %q has no ConfigMap whose name ends in %s, or with argo-helm's labels: set --argo-namespace or --argo-configmap (Helm: config.argoNamespace, config.argoConfigMap)", given.Namespace, argo.ConfigMapName)}
	case len(names) > 1:
		return configMap{err: fmt.Errorf("namespace %q has the ConfigMaps %s: choose one with --argo-configmap (Helm: config.argoConfigMap)", given.Namespace, strings.Join(names, " and "))}
	}
	chosen := s.candidates[names[0]]
	if chosen.err != nil {
		chosen.err = fmt.Errorf("ConfigMap %s/%s is broken (%w): fix it", given.Namespace, chosen.name, chosen.err)
	}
	return chosen
}

func (s *Settings) publish() {
	chosen, doubt := s.choose(), ""
	if chosen.err != nil {
		doubt = chosen.err.Error()
	} else {
		s.lastGood = chosen.settings
	}
	if s.forbidden {
		doubt = fmt.Sprintf("list and watch on configmaps in namespace %q are not both allowed: grant them", s.config.Argo.Namespace)
	}
	merged := s.merge(doubt)
	entry := s.log.WithFields(logrus.Fields{"instanceID": merged.Argo.InstanceID, "deleteDelay": merged.Argo.DeleteDelay.String()})
	if grace := merged.Argo.DeleteGrace; grace != nil {
		entry = entry.WithField("deleteGrace", grace.String())
	}
	line := fmt.Sprint(chosen.name, doubt, entry.Data)
	if line == s.lastLine {
		return
	}
	s.lastLine = line
	s.current.Store(merged)
	s.changed()

	switch {
	case doubt == "":
		entry.WithField("configMap", s.config.Argo.Namespace+"/"+chosen.name).Info("Read Argo's settings")
	case merged.Paused != "":
		served := "workflows with no instance ID"
		if id := merged.Argo.InstanceID; id != "" {
			served = "instance " + id
		}
		s.log.WithField("cause", merged.Paused).Warn("Deletion is paused until Argo's settings are known; other work goes on for " + served)
	default:
		entry.WithField("cause", doubt).Warn("Going on without Argo's ConfigMap")
	}
}

// merge keeps the last good instance ID through a doubt: falling back on none would mean another instance's pods.
func (s *Settings) merge(doubt string) *policy.Settings {
	merged, given := s.config.Policy, s.config.Argo
	merged.Argo = s.lastGood
	if given.InstanceID != nil {
		merged.Argo.InstanceID = *given.InstanceID
	}
	if given.DeleteDelay != nil {
		merged.Argo.DeleteDelay = *given.DeleteDelay
	}
	if given.DeleteGrace != nil {
		merged.Argo.DeleteGrace = given.DeleteGrace
	}
	if doubt != "" && merged.Demand == nil && (given.InstanceID == nil || given.DeleteDelay == nil) {
		return pause(merged, doubt+", or give both --instance-id and --gc-delete-delay (Helm: config.instanceID, config.gcDeleteDelay)")
	}
	return &merged
}
