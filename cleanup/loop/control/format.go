package control

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/podsweep/podsweep/cleanup/policy"
)

// label marks the state ConfigMap, so that `podsweep pause` and `podsweep status` can find it. It is a label.
const label = "podsweep/state"

// The keys of the ConfigMap. No manifest has any but dryRunKey, so no upgrade or sync takes them back.
const (
	// People set these. The controller sets capKey when the cap is reached, and restores a pause whose key has gone.
	stopKey = "pauseStop"
	gcKey   = "pauseGC"
	capKey  = "capReached"
	// reasonKey is for people. requestedKey is the time of the last pause or resume, by which the controller confirms it.
	reasonKey    = "reason"
	requestedKey = "requested"
	// unclaimKey is the time of the last podsweep unclaim that was told of this ConfigMap. Only a change of it counts.
	unclaimKey = "unclaim"

	// The controller publishes these.
	settingsKey = "settings"
	stateKey    = "state"
	// unpatchableKey lists the UIDs of the workflows that get no image patch, one to a line. A person may take one out.
	unpatchableKey = "unpatchable"
	// sidecarsKey lists the kinds of sidecar that have been met, one to a line. A person may take one out.
	sidecarsKey = "sidecars"
	// dryRunKey is the chart's stand-in for settingsKey, while the controller writes nothing.
	dryRunKey = "dryRunSettings"
)

const (
	stateVersion = 1
	mostUnread   = 500
)

// state is the value of stateKey.
type state struct {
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
	Deletes           counts `json:"deletes,omitempty"`
}

// readState takes a missing state for an empty one.
func readState(data map[string]string) (s state, err error) {
	if value := data[stateKey]; value != "" {
		err = json.Unmarshal([]byte(value), &s)
	}
	return s, err
}

// switches returns each part of a brake under its key.
func switches(brake *policy.Brake) map[string]*bool {
	return map[string]*bool{stopKey: &brake.Stop, gcKey: &brake.GC, capKey: &brake.Cap}
}

// readBrake lifts a pause only for a plain false. A key that is missing changes nothing:
// a ConfigMap that was replaced or deleted is nobody's word to resume.
func readBrake(data map[string]string, brake policy.Brake) policy.Brake {
	for key, paused := range switches(&brake) {
		if value, given := data[key]; given {
			on, err := strconv.ParseBool(strings.TrimSpace(value))
			*paused = on || err != nil
		}
	}
	return brake
}
