package status

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/config"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/control"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// judge is one podsweep, running or assumed, by whose settings some of the pods are decided on.
type judge struct {
	// install has no name for a podsweep that is assumed, or that is the caller itself.
	install  control.Install
	config   config.Config
	settings policy.Settings
	// own is true if the settings and the rights are the caller's, so that a doubt of its is a real pause.
	own bool
	// guessed is true if Argo's defaults stand in for its settings.
	guessed bool
	notes   []string

	pods, namespaces labels.Selector
}

// newJudge fills in Argo's settings.
func newJudge(ctx context.Context, client *kube.Client, cfg config.Config, install control.Install, own bool) *judge {
	j := &judge{install: install, own: own, config: cfg, settings: cfg.Policy, pods: selector(cfg.Selector), namespaces: selector(cfg.NamespaceSelector)}
	given, published := cfg.Argo, install.Name.Name != ""
	switch {
	case given.InstanceID != nil && (given.DeleteDelay != nil || !cfg.Policy.GC.On()):
		j.settings.Argo = argo.Settings{InstanceID: *given.InstanceID, DeleteDelay: ptr.Deref(given.DeleteDelay, 0), DeleteGrace: given.DeleteGrace}
	case install.DeletionPaused != "":
		j.settings.Argo.InstanceID, j.settings.Paused = ptr.Deref(given.InstanceID, ""), install.DeletionPaused
	default:
		var doubt error
		// What this account may not read, a podsweep may.
		if j.settings, _, doubt = config.ReadOnce(ctx, client, cfg); doubt != nil && !own && (!published || apierrors.IsForbidden(doubt)) {
			j.guess(doubt)
		}
	}
	j.settings.Brake, j.settings.Unpatchable, j.settings.Kinds = install.Brake, install.Unpatchable(), install.Kinds()
	j.noteBrake()
	return j
}

func selector(text string) labels.Selector {
	parsed, err := labels.Parse(text)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func (j *judge) guess(doubt error) {
	defaults, _ := argo.ReadSettings(&corev1.ConfigMap{})
	j.guessed, j.settings.Paused, j.settings.Argo.DeleteDelay = true, "", ptr.Deref(j.config.Argo.DeleteDelay, defaults.DeleteDelay)
	cause := doubt.Error()
	if apierrors.IsForbidden(doubt) {
		cause = "you may not list ConfigMaps in namespace " + j.config.Argo.Namespace
	}
	j.notes = append(j.notes, fmt.Sprintf("Assumed that podGC's default delay is %s, as Argo's settings cannot be read: %s.", j.settings.Argo.DeleteDelay, cause))
}

func (j *judge) noteBrake() {
	who, brake := "The podsweep of "+j.install.Name.String(), j.install.Brake
	if j.settings.Paused != "" {
		j.notes = append(j.notes, "Deletion is paused: "+j.settings.Paused+".")
	}
	if halves := map[policy.Brake]string{{Stop: true}: "stopping", {GC: true}: "GC", {Stop: true, GC: true}: "stopping and GC"}[policy.Brake{Stop: brake.Stop, GC: brake.GC}]; halves != "" {
		j.notes = append(j.notes, strings.TrimSuffix(who+" has its "+halves+" paused: "+j.install.Reason, ": ")+".")
	}
	if j.install.IgnoresNamespaces {
		j.notes = append(j.notes, who+" may not read some Namespaces, and makes none of the deletes there that Argo would not make.")
	}
	if brake.Cap {
		j.notes = append(j.notes, who+" has reached its cap on deletes.")
	}
	if j.install.DryRun && !config.Writes(j.config) {
		j.notes = append(j.notes, who+" is a dry run, and changes nothing.")
	}
}

// serves takes a Namespace that cannot be read for one that is selected.
func (j *judge) serves(facts policy.Facts) bool {
	return servesNamespace(j.config, facts.Pod.Namespace) && j.pods.Matches(facts.Pod.Labels) && (facts.Namespace == nil || j.namespaces.Matches(facts.Namespace.Labels))
}

// owns takes any instance for its own if it cannot know which is.
func (j *judge) owns(facts policy.Facts) bool {
	return facts.Instance() == j.settings.Argo.InstanceID || (j.guessed && j.config.Argo.InstanceID == nil)
}

// sees returns the facts and the settings that this podsweep would decide on.
func (j *judge) sees(facts policy.Facts) (policy.Facts, policy.Settings) {
	settings := j.settings
	if j.owns(facts) {
		settings.Argo.InstanceID = facts.Instance()
	}
	if !j.own {
		// What this account may not read, a podsweep may.
		facts.NamespaceDenied = false
	}
	switch namespace := facts.Namespace; {
	case j.install.MayNotRead(facts.Pod.Namespace):
		facts.Namespace, facts.NamespaceDenied = nil, true
	case namespace != nil && j.namespaces != nil && !j.namespaces.Matches(namespace.Labels):
		facts.Namespace = &team.Namespace{Name: namespace.Name}
	}
	return facts, settings
}
