// Package argoconfig finds the ConfigMap of Argo's controller, follows it, and joins it with the flags that override it.
package argoconfig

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

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
)

// Answer is what is known of Argo's settings.
type Answer struct {
	Argo argo.Settings
	// Doubt says why they are not good enough to delete by, if so. With GC off it is empty.
	Doubt string
}

// Follower keeps an Answer up to date.
type Follower struct {
	scope   scope.Scope
	log     logrus.FieldLogger
	changed func()
	current atomic.Pointer[Answer]

	// Only Follow's goroutine uses these.
	candidates map[string]configMap
	// forbidden lasts until a watch opens. A list alone would end the doubt at each retry, with no way to follow changes.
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

// New returns a follower that calls changed whenever Get has a new answer.
func New(sc scope.Scope, log logrus.FieldLogger, changed func()) *Follower {
	f := &Follower{scope: sc, log: log, changed: changed}
	// Without the instance ID, not even a stop can be told to be ours.
	if sc.Argo.InstanceID != nil || sc.Demand != nil {
		first := f.merge(f.unread())
		if sc.ReadsArgoConfig() {
			// Flags may be enough to go on with, but the first deletes would miss the ConfigMap's grace.
			first = f.inDoubt(first.Argo, f.unread())
		}
		f.current.Store(first)
	}
	return f
}

func (f *Follower) unread() string {
	return fmt.Sprintf("no ConfigMap has been read yet from namespace %q", f.scope.Argo.Namespace)
}

// Get returns the answer so far. Until it is known, no decision may rest on it.
func (f *Follower) Get() (_ Answer, known bool) {
	if current := f.current.Load(); current != nil {
		return *current, true
	}
	return *f.inDoubt(argo.Settings{}, f.unread()), false
}

func (f *Follower) inDoubt(known argo.Settings, why string) *Answer {
	if !f.scope.GC.On() {
		why = ""
	}
	return &Answer{known, why}
}

// ReadOnce goes through the code that Follow does, on one list in place of a watch. It returns
// the answer that would be in force, and the name of Argo's ConfigMap or why none can be used.
func ReadOnce(ctx context.Context, client *kube.Client, sc scope.Scope) (_ Answer, name string, doubt error) {
	f := &Follower{scope: sc}
	if !sc.ReadsArgoConfig() {
		return *f.merge(""), "", nil
	}
	listed, _, err := f.source(client).List(ctx)
	f.replace(listed)
	chosen := f.choose()
	if err != nil {
		chosen.err = fmt.Errorf("%w: check --argo-namespace (Helm: config.argoNamespace), and grant list and watch on configmaps there", err)
	}
	if chosen.err != nil {
		return *f.merge(chosen.err.Error()), "", chosen.err
	}
	f.lastGood = chosen.settings
	return *f.merge(""), chosen.name, nil
}

func (f *Follower) source(client *kube.Client) kube.Source[configMap] {
	wanted := f.scope.Argo
	query := kube.Query{Namespace: wanted.Namespace}
	if wanted.ConfigMap != "" {
		query = kube.Named(wanted.Namespace, wanted.ConfigMap)
	}
	return kube.ConfigMaps(client, query, func(object *corev1.ConfigMap) configMap {
		if wanted.ConfigMap == "" && !argo.IsControllerConfigMap(object.Name) && !argo.LabelledAsControllers(object) {
			return configMap{}
		}
		parsed, err := argo.ReadSettings(object)
		return configMap{name: object.Name, settings: parsed, err: err}
	})
}

// Follow keeps the settings up to date until ctx ends.
func (f *Follower) Follow(ctx context.Context, client *kube.Client) {
	if !f.scope.ReadsArgoConfig() {
		return
	}
	f.source(client).Follow(ctx, kube.Handlers[configMap]{
		Replace: func(listing kube.Listing[configMap]) {
			f.replace(listing.Objects)
			f.update()
		},
		Put: func(c configMap) {
			if c.name != "" {
				f.candidates[c.name] = c
				f.update()
			}
		},
		Remove: func(c configMap) {
			delete(f.candidates, c.name)
			f.update()
		},
		Connected: f.connected,
	})
}

// connected lets the last settings stand through an outage, which says nothing about them.
func (f *Follower) connected(err error) {
	if err != nil && !apierrors.IsForbidden(err) {
		f.log.WithError(err).Warn("Cannot read Argo's ConfigMap; retrying with backoff")
		if f.lastLine == "" && f.scope.Argo.InstanceID != nil {
			f.current.Store(f.merge(f.unread()))
			f.changed()
		}
		return
	}
	f.forbidden = err != nil
	f.update()
}

func (f *Follower) replace(listed []configMap) {
	f.candidates = map[string]configMap{}
	for _, c := range listed {
		if c.name != "" {
			f.candidates[c.name] = c
		}
	}
}

// choose returns the controller's ConfigMap, or one with only an error that says why there is none to go by.
func (f *Follower) choose() configMap {
	given := f.scope.Argo
	names := slices.Sorted(maps.Keys(f.candidates))
	if len(names) > 1 && given.InstanceID != nil {
		ours := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			c := f.candidates[name]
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
	chosen := f.candidates[names[0]]
	if chosen.err != nil {
		chosen.err = fmt.Errorf("ConfigMap %s/%s is broken (%w): fix it", given.Namespace, chosen.name, chosen.err)
	}
	return chosen
}

func (f *Follower) update() {
	chosen, doubt := f.choose(), ""
	if chosen.err != nil {
		doubt = chosen.err.Error()
	} else {
		f.lastGood = chosen.settings
	}
	if f.forbidden {
		doubt = fmt.Sprintf("list and watch on configmaps in namespace %q are not both allowed: grant them", f.scope.Argo.Namespace)
	}
	merged := f.merge(doubt)
	entry := f.log.WithFields(logrus.Fields{"instanceID": merged.Argo.InstanceID, "deleteDelay": merged.Argo.DeleteDelay.String()})
	if grace := merged.Argo.DeleteGrace; grace != nil {
		entry = entry.WithField("deleteGrace", grace.String())
	}
	line := fmt.Sprint(chosen.name, doubt, entry.Data)
	if line == f.lastLine {
		return
	}
	f.lastLine = line
	f.current.Store(merged)
	f.changed()

	switch {
	case doubt == "":
		entry.WithField("configMap", f.scope.Argo.Namespace+"/"+chosen.name).Info("Read Argo's settings")
	case merged.Doubt != "":
		served := "workflows with no instance ID"
		if id := merged.Argo.InstanceID; id != "" {
			served = "instance " + id
		}
		f.log.WithField("cause", merged.Doubt).Warn("Deletion is paused until Argo's settings are known; other work goes on for " + served)
	default:
		entry.WithField("cause", doubt).Warn("Going on without Argo's ConfigMap")
	}
}

// merge keeps the last good instance ID through a doubt: falling back on none would mean another instance's pods.
func (f *Follower) merge(doubt string) *Answer {
	merged, given := Answer{Argo: f.lastGood}, f.scope.Argo
	if given.InstanceID != nil {
		merged.Argo.InstanceID = *given.InstanceID
	}
	if given.DeleteDelay != nil {
		merged.Argo.DeleteDelay = *given.DeleteDelay
	}
	if given.DeleteGrace != nil {
		merged.Argo.DeleteGrace = given.DeleteGrace
	}
	if doubt != "" && f.scope.Demand == nil && (given.InstanceID == nil || given.DeleteDelay == nil) {
		return f.inDoubt(merged.Argo, doubt+", or give both --instance-id and --gc-delete-delay (Helm: config.instanceID, config.gcDeleteDelay)")
	}
	return &merged
}
