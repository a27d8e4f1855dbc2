package state

import (
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/policy"
)

// Keys returns the key of each part of a pause.
func Keys(pause policy.Pause) []string {
	keys := sets.New[string]()
	for key, paused := range map[string]bool{StopKey: pause.Stop, GCKey: pause.GC, CapKey: pause.Cap} {
		if paused {
			keys.Insert(key)
		}
	}
	for namespace := range pause.Teams {
		keys.Insert(teamCapPrefix + namespace)
	}
	return sets.List(keys)
}

// PauseOf is the reverse. It passes over any other key.
func PauseOf(keys []string) policy.Pause {
	has, teams := sets.New(keys...), sets.New[string]()
	for _, key := range keys {
		if namespace, found := strings.CutPrefix(key, teamCapPrefix); found {
			teams.Insert(namespace)
		}
	}
	return policy.Pause{Stop: has.Has(StopKey), GC: has.Has(GCKey), Cap: has.Has(CapKey)}.And(policy.Pause{Teams: teams})
}

// Set returns the data that turns the parts of a pause on, or off.
func Set(parts policy.Pause, paused bool) map[string]string {
	data := map[string]string{}
	for _, key := range Keys(parts) {
		data[key] = strconv.FormatBool(paused)
	}
	return data
}

// ReadPause lifts a pause only for a plain false. A key that is missing changes nothing:
// a ConfigMap that was replaced or deleted is nobody's word to resume.
func ReadPause(data map[string]string, pause policy.Pause) policy.Pause {
	lifted := Lifted(data)
	return pause.And(PauseOf(sets.List(sets.KeySet(data)))).Without(lifted)
}

// Lifted returns the parts whose keys say false.
func Lifted(data map[string]string) policy.Pause {
	data = maps.Clone(data)
	maps.DeleteFunc(data, func(_, value string) bool {
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		return on || err != nil
	})
	return PauseOf(sets.List(sets.KeySet(data)))
}
