package policy

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// Setup is what a podsweep goes by, besides the facts of a pod.
type Setup struct {
	settings.Policy
	Argo argo.Settings
	Learned

	// Pause is what a person, or the cap on deletes, has paused.
	Pause Pause
	// Doubt says why Argo's settings are not known. While it is set, GC deletes nothing.
	Doubt string
	// Unclaiming is true while podsweep is about to end, or to lose its rights.
	Unclaiming bool

	// The rest is set by ForDemand.
	Demand Demand
	// NoDiagnosis leaves it to podsweep run to say what is wrong with a pod that needs no action.
	NoDiagnosis bool
	// anyInstance covers the pods of every Argo instance.
	anyInstance bool
	// ownClaimsOnly leaves alone the claims that another podsweep may have made.
	ownClaimsOnly bool
	// alwaysProbes allows the probe whatever the stop mode is.
	alwaysProbes bool
}

// ForDemand returns the setup of a person or a workflow step that has asked for particular pods.
// That is itself a team's word, so annotations add none.
func (s Setup) ForDemand(demand Demand) Setup {
	s.Demand, s.TeamSettings, s.FailUnstartableAfter = demand, false, nil
	s.NoDiagnosis, s.anyInstance, s.ownClaimsOnly, s.alwaysProbes = true, true, true, true
	return s
}

func (s Setup) servesInstance(facts Facts) bool {
	return s.anyInstance || facts.Instance() == s.Argo.InstanceID
}

// Learned is what earlier pods have shown. Its sets are never changed once made.
type Learned struct {
	// Unpatchable holds the workflows that an image patch has cost an attempt at a step.
	Unpatchable sets.Set[types.UID]
	// Kinds is what is known of sidecars that no recipe names.
	Kinds sidecar.Kinds
}

// And returns what either has learned.
func (l Learned) And(other Learned) Learned {
	return Learned{l.Unpatchable.Union(other.Unpatchable), l.Kinds.And(other.Kinds)}
}
