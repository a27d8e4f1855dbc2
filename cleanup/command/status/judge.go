package status

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/argoconfig"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// judge is one podsweep, running or assumed, by whose settings some of the pods are decided on.
type judge struct {
	// install has no name for a podsweep that is assumed, or that is the caller itself.
	install state.Install
	scope   scope.Scope
	setup   policy.Setup
	// own is true if the settings and the rights are the caller's, so that a doubt of its is a real pause.
	own bool
	// guessed is true if Argo's defaults stand in for its settings.
	guessed bool
	notes   []string

	pods, namespaces labels.Selector
}

// judgeOf can say which pods it serves.
func judgeOf(sc scope.Scope, install state.Install) *judge {
	return &judge{install: install, scope: sc, setup: sc.Setup(), pods: scope.Selector(sc.Selector), namespaces: scope.Selector(sc.NamespaceSelector)}
}

// newJudge fills in Argo's settings.
func newJudge(ctx context.Context, client *kube.Client, sc scope.Scope, install state.Install, own bool) *judge {
	j := judgeOf(sc, install)
	j.own = own
	given, published := sc.Argo, install.Name.Name != ""
	switch {
	case given.InstanceID != nil && (given.DeleteDelay != nil || !sc.GC.On()):
		j.setup.Argo = argo.Settings{InstanceID: *given.InstanceID, DeleteDelay: ptr.Deref(given.DeleteDelay, 0), DeleteGrace: given.DeleteGrace}
	case install.DeletionPaused != "":
		j.setup.Argo.InstanceID, j.setup.Doubt = ptr.Deref(given.InstanceID, ""), install.DeletionPaused
	default:
		answer, _, doubt := argoconfig.ReadOnce(ctx, client, sc)
		// What this account may not read, a podsweep may.
		if j.setup.Argo, j.setup.Doubt = answer.Argo, answer.Doubt; doubt != nil && !own && (!published || apierrors.IsForbidden(doubt)) {
			j.guess(doubt)
		}
	}
	j.setup.Pause, j.setup.Learned = install.Pause(), install.Learned()
	j.noteHolds()
	return j
}

func (j *judge) guess(doubt error) {
	defaults, _ := argo.ReadSettings(&corev1.ConfigMap{})
	j.guessed, j.setup.Doubt, j.setup.Argo.DeleteDelay = true, "", ptr.Deref(j.scope.Argo.DeleteDelay, defaults.DeleteDelay)
	cause := doubt.Error()
	if apierrors.IsForbidden(doubt) {
		cause = "you may not list ConfigMaps in namespace " + j.scope.Argo.Namespace
	}
	j.notes = append(j.notes, fmt.Sprintf("Assumed that podGC's default delay is %s, as Argo's settings cannot be read: %s.", j.setup.Argo.DeleteDelay, cause))
}

func (j *judge) noteHolds() {
	if j.setup.Doubt != "" {
		j.notes = append(j.notes, "Deletion is paused: "+j.setup.Doubt+".")
	}
	if j.install.IgnoresNamespaces {
		j.notes = append(j.notes, "The podsweep of "+j.install.Name.String()+" may not read some Namespaces, and makes none of the deletes there that Argo would not make.")
	}
}

// serves takes a Namespace that cannot be read for one that is selected.
func (j *judge) serves(facts policy.Facts) bool {
	return j.scope.ServesNamespace(facts.Pod.Namespace) && j.pods.Matches(facts.Pod.Labels) && (facts.Namespace == nil || j.namespaces.Matches(facts.Namespace.Labels))
}

// owns takes any instance for its own if it cannot know which is.
func (j *judge) owns(facts policy.Facts) bool {
	return facts.Instance() == j.setup.Argo.InstanceID || !j.knowsInstance()
}

func (j *judge) knowsInstance() bool { return !j.guessed || j.scope.Argo.InstanceID != nil }

// sees returns the facts and the settings that this podsweep would decide on.
func (j *judge) sees(facts policy.Facts) (policy.Facts, policy.Setup) {
	setup := j.setup
	if j.owns(facts) {
		setup.Argo.InstanceID = facts.Instance()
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
	return facts, setup
}
