// Package state is the format of the state ConfigMap, which has the pause, the count of the cap, what has been learned and the published settings.
package state

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/policy"
)

// Label marks the state ConfigMap, so that `podsweep pause` and `podsweep status` can find it. It is a label.
const Label = "podsweep/state"

// The keys of the ConfigMap. No manifest has any but the chart's own, so no upgrade or sync takes them back.
const (
	// People set these. The controller sets CapKey when the cap is reached, and restores a pause whose key has gone.
	StopKey = "pauseStop"
	GCKey   = "pauseGC"
	CapKey  = "capReached"
	// teamCapPrefix and a namespace make the key of its own cap.
	teamCapPrefix = CapKey + "."
	// ReasonKey is for people. RequestedKey is the time of the last pause or resume, by which the controller confirms it.
	ReasonKey    = "reason"
	RequestedKey = "requested"
	// ResumeKey has the Terms of a resume.
	ResumeKey = "resume"
	// UnclaimKey is the time of the last podsweep unclaim that was told of this ConfigMap. Only a change of it counts.
	UnclaimKey = "unclaim"

	// The controller publishes these. SettingsKey is a copy for people.
	SettingsKey = "settings"
	InForceKey  = "state"
	// UnpatchableKey lists the UIDs of the workflows that get no image patch, one to a line. A person may take one out.
	UnpatchableKey = "unpatchable"
	// SidecarsKey lists the kinds of sidecar that have been met, one to a line. A person may take one out.
	SidecarsKey = "sidecars"

	// DryRunKey is the chart's stand-in for SettingsKey, while the controller writes nothing.
	DryRunKey = "dryRunSettings"
	// RevisionKey is the chart's too. A controller whose own revision is another is about to be replaced.
	RevisionKey = "revision"
)

const (
	// Version is that of the format.
	Version = 1
	// MaxReasonBytes bounds each text that people or Argo supply.
	MaxReasonBytes = 1024
	mostUnread     = 500

	// BeatEvery is how often a controller writes if nothing changes. After silentAfter it no longer counts as alive.
	BeatEvery   = 15 * time.Second
	silentAfter = 3 * BeatEvery
)

// Counts holds the deletes of each slot of the cap's period, by the Unix time of its end.
type Counts map[int64]int

// Since sums the slots that end after a time.
func (c Counts) Since(start time.Time) (sum int) {
	for end, n := range c {
		if time.Unix(end, 0).After(start) {
			sum += max(n, 0)
		}
	}
	return sum
}

// InForce is the value of InForceKey: what the controller confirms.
type InForce struct {
	Version int `json:"version"`
	// StopPaused and GCPaused are in force: no write of that half is under way.
	StopPaused      bool     `json:"stopPaused"`
	GCPaused        bool     `json:"gcPaused"`
	CapReached      bool     `json:"capReached,omitempty"`
	NamespacesAtCap []string `json:"namespacesAtCap,omitempty"`
	Confirmed       string   `json:"confirmed,omitempty"`
	// Refused is the same as Confirmed for a resume that it has not obeyed.
	Refused string `json:"refused,omitempty"`
	// Resumed is the last resume. Inherited stands for the pauses that were taken over from other ConfigMaps.
	Resumed   Resumed  `json:"resumed,omitzero"`
	Inherited []string `json:"inherited,omitempty"`

	// DeletionPaused says why Argo's settings are in doubt.
	DeletionPaused string `json:"deletionPaused,omitempty"`
	// IgnoresNamespaces is true if the controller may not read some Namespaces.
	// UnreadNamespaces names them, with commas, unless they are all or more than mostUnread.
	IgnoresNamespaces bool   `json:"ignoresNamespaces,omitempty"`
	UnreadNamespaces  string `json:"unreadNamespaces,omitempty"`

	Spending
	Controller Controller `json:"controller,omitzero"`
}

// Spending is the count for the cap.
type Spending struct {
	// Deletes count toward the shared cap, and UsedBy names the namespaces that have had the most of them.
	Deletes Counts   `json:"deletes,omitempty"`
	UsedBy  []string `json:"capUsedBy,omitempty"`
	// TeamDeletes are those that teams have asked for, by namespace.
	TeamDeletes map[string]Counts `json:"teamDeletes,omitempty"`
}

// Controller is the process that last wrote the ConfigMap.
type Controller struct {
	Process
	// Beat is when, by the API server's clock.
	Beat time.Time `json:"beat"`
	// Ended is true if that was its last write. Elects is true if a standby may follow.
	Ended  bool `json:"ended,omitempty"`
	Elects bool `json:"elects,omitempty"`
	// BesideDryRun is true if it goes on although the ConfigMap has DryRunKey.
	BesideDryRun bool `json:"besideDryRun,omitempty"`
	// Digest stands for the Settings that the operator has given it.
	Digest   string `json:"digest"`
	Settings string `json:"settings"`
}

// Process is one podsweep run.
type Process struct {
	// Pod is NAMESPACE/NAME, if it runs in one.
	Pod      string    `json:"pod,omitempty"`
	Revision string    `json:"revision,omitempty"`
	Started  time.Time `json:"started"`
}

// Resumed is a resume that a controller has obeyed.
type Resumed struct {
	At time.Time `json:"at"`
	// Digest is that controller's, and Keys are the parts of the pause that it lifted.
	Digest string   `json:"digest"`
	Keys   []string `json:"keys"`
}

// Terms are what podsweep resume has shown, and so what it holds for.
type Terms struct {
	// Requested ties them to one request.
	Requested string `json:"requested"`
	Digest    string `json:"digest,omitempty"`
	// Force lets the request hold during a rollout.
	Force bool `json:"force,omitempty"`
}

// ReadTerms returns those of the last request, if it has any.
func ReadTerms(data map[string]string) (terms Terms) {
	if json.Unmarshal([]byte(data[ResumeKey]), &terms) != nil || terms.Requested != data[RequestedKey] {
		return Terms{}
	}
	return terms
}

// Pause returns the one in force.
func (s InForce) Pause() policy.Pause {
	return policy.Pause{Stop: s.StopPaused, GC: s.GCPaused, Cap: s.CapReached}.And(policy.Pause{Teams: sets.New(s.NamespacesAtCap...)})
}

// SetPause is the reverse.
func (s *InForce) SetPause(pause policy.Pause) {
	s.StopPaused, s.GCPaused, s.CapReached, s.NamespacesAtCap = pause.Stop, pause.GC, pause.Cap, sets.List(pause.Teams)
}

// SetUnread takes the Namespaces that the controller may not read, where "" stands for all.
func (s *InForce) SetUnread(namespaces []string) {
	if s.IgnoresNamespaces = len(namespaces) > 0; len(namespaces) <= mostUnread && !slices.Contains(namespaces, "") {
		s.UnreadNamespaces = strings.Join(namespaces, ",")
	}
}

// ReadInForce takes a missing value for an empty one.
func ReadInForce(data map[string]string) (s InForce, err error) {
	if value := data[InForceKey]; value != "" {
		err = json.Unmarshal([]byte(value), &s)
	}
	return s, err
}
