// Package state is the format of the state ConfigMap, which has the pause, the count of the cap, what has been learned and the published settings.
package state

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/podsweep/podsweep/cleanup/policy"
)

// Label marks the state ConfigMap, so that `podsweep pause` and `podsweep status` can find it. It is a label.
const Label = "podsweep/state"

// The keys of the ConfigMap. No manifest has any but DryRunKey, so no upgrade or sync takes them back.
const (
	// People set these. The controller sets CapKey when the cap is reached, and restores a pause whose key has gone.
	StopKey = "pauseStop"
	GCKey   = "pauseGC"
	CapKey  = "capReached"
	// ReasonKey is for people. RequestedKey is the time of the last pause or resume, by which the controller confirms it.
	ReasonKey    = "reason"
	RequestedKey = "requested"
	// UnclaimKey is the time of the last podsweep unclaim that was told of this ConfigMap. Only a change of it counts.
	UnclaimKey = "unclaim"

	// The controller publishes these.
	SettingsKey = "settings"
	InForceKey  = "state"
	// UnpatchableKey lists the UIDs of the workflows that get no image patch, one to a line. A person may take one out.
	UnpatchableKey = "unpatchable"
	// SidecarsKey lists the kinds of sidecar that have been met, one to a line. A person may take one out.
	SidecarsKey = "sidecars"
	// DryRunKey is the chart's stand-in for SettingsKey, while the controller writes nothing.
	DryRunKey = "dryRunSettings"
)

const (
	// Version is that of the format.
	Version = 1
	// MaxReasonBytes bounds each text that people or Argo supply.
	MaxReasonBytes = 1024
	mostUnread     = 500
)

// Counts holds the deletes of each slot of the cap's period, by the Unix time of its end.
type Counts map[int64]int

// InForce is the value of InForceKey: what the controller confirms.
type InForce struct {
	Version int `json:"version"`
	// StopPaused and GCPaused are in force: no write of that half is under way.
	StopPaused bool   `json:"stopPaused"`
	GCPaused   bool   `json:"gcPaused"`
	Confirmed  string `json:"confirmed,omitempty"`
	// DeletionPaused says why Argo's settings are in doubt.
	DeletionPaused string `json:"deletionPaused,omitempty"`
	// IgnoresNamespaces is true if the controller may not read some Namespaces.
	// UnreadNamespaces names them, with commas, unless they are all or more than mostUnread.
	IgnoresNamespaces bool   `json:"ignoresNamespaces,omitempty"`
	UnreadNamespaces  string `json:"unreadNamespaces,omitempty"`
	Deletes           Counts `json:"deletes,omitempty"`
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

// Switches returns each part of a pause under its key.
func Switches(pause *policy.Pause) map[string]*bool {
	return map[string]*bool{StopKey: &pause.Stop, GCKey: &pause.GC, CapKey: &pause.Cap}
}

// ReadPause lifts a pause only for a plain false. A key that is missing changes nothing:
// a ConfigMap that was replaced or deleted is nobody's word to resume.
func ReadPause(data map[string]string, pause policy.Pause) policy.Pause {
	for key, paused := range Switches(&pause) {
		if value, given := data[key]; given {
			on, err := strconv.ParseBool(strings.TrimSpace(value))
			*paused = on || err != nil
		}
	}
	return pause
}
