package team

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file knows how people spell podsweep's keys.

const (
	owner = "podsweep"
	// recordPrefix begins the annotations in which podsweep keeps the progress of its stops.
	recordPrefix = "stop." + owner + "/"
)

// entry is a label or an annotation that looks meant for podsweep.
type entry struct {
	key, value string
	// name is what the key asks for, as nameOf gives it. It is empty if the key is only like one of podsweep's.
	name string
}

var separators = strings.NewReplacer("-", "", "_", "", ".", "")

// squash makes retain-failed, retain_failed and retainFailed the same.
func squash(text string) string { return separators.Replace(strings.ToLower(text)) }

// nameOf takes a key as the manual spells it.
func nameOf(key string) string { return squash(strings.TrimPrefix(key, owner+"/")) }

// entries are in the order of their keys. ignored are labels that the operator selects by, and so has given a meaning.
func entries(meta *metav1.ObjectMeta, ignored []string) (found []entry) {
	add := func(key, value string) {
		if name, meant := classify(key); meant && (key != owner || !isYes(value)) {
			found = append(found, entry{key: key, value: value, name: name})
		}
	}
	for key, value := range meta.Annotations {
		add(key, value)
	}
	for key, value := range meta.Labels {
		if !slices.Contains(ignored, key) || slices.Contains(settingKeys, key) {
			add(key, value)
		}
	}
	slices.SortFunc(found, func(a, b entry) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.value, b.value)) })
	return slices.Compact(found)
}

// classify reads podsweep/NAME, podsweep.io/NAME and podsweep-NAME, in any case. A key under some other domain
// is its owner's, unless both of its parts look like podsweep's.
func classify(key string) (name string, meant bool) {
	// This runs for every key of every pod, and nearly all end here.
	if lower := strings.ToLower(key); strings.HasPrefix(key, recordPrefix) || (!strings.HasPrefix(lower, "p") && !strings.Contains(lower, "sweep")) {
		return "", false
	}
	prefix, rest, prefixed := strings.Cut(key, "/")
	if !prefixed {
		name, meant = strings.CutPrefix(squash(key), owner)
		return name, meant
	}
	prefix, name = strings.TrimSuffix(squash(prefix), "io"), squash(rest)
	switch typos := levenshtein.ComputeDistance(prefix, owner); {
	case typos == 0:
		return name, true
	case typos == 1:
		return "", true
	case typos == 2 || strings.Contains(prefix, owner):
		return "", resemblesAny(name)
	}
	name, meant = strings.CutPrefix(name, owner)
	return "", meant && resemblesAny(name)
}

func resemblesAny(name string) bool {
	return strings.Contains(name, "keep") || strings.HasPrefix(name, "ret") || resembles(name, settingKeys...) || resembles(name, letFinishName)
}

// resembles allows for two typos, and for a name that is cut short or drawn out.
func resembles(name string, keys ...string) bool {
	return len(name) > 1 && slices.ContainsFunc(keys, func(key string) bool {
		known := nameOf(key)
		return strings.HasPrefix(name, known) || strings.HasPrefix(known, name) || levenshtein.ComputeDistance(name, known) <= 2
	})
}

func plain(value string) string { return strings.ToLower(strings.TrimSpace(value)) }

func isYes(value string) bool {
	return slices.Contains([]string{"true", "yes", "y", "on", "1", "enabled"}, plain(value))
}

// Values returns those of a key, as a label and as an annotation, however the key is spelt.
func Values(meta *metav1.ObjectMeta, key string) (values []string) {
	for _, e := range entries(meta, nil) {
		if e.name == nameOf(key) {
			values = append(values, e.value)
		}
	}
	return values
}
