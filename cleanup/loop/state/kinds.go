package state

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
)

// These keep the list under 256 KiB.
const (
	mostKinds     = 500
	maxImageBytes = 256
)

// kindLine is one line of SidecarsKey.
type kindLine struct {
	sidecar.Kind
	sidecar.Habits
}

// kindLines have one entry for each kind, from the oldest news to the newest.
type kindLines []kindLine

// parseKinds skips a line that it cannot read. That kind is then new again, which only makes podsweep wait.
func parseKinds(value string) (all kindLines) {
	for line := range strings.Lines(value) {
		var l kindLine
		if json.Unmarshal([]byte(line), &l) == nil {
			all = all.with(l)
		}
	}
	return all
}

// with makes room at the cost of the namespace that has the most kinds, so that no team can crowd out another's.
func (all kindLines) with(news kindLine) kindLines {
	if i := slices.IndexFunc(all, func(l kindLine) bool { return l.Kind == news.Kind }); i >= 0 {
		news.Habits = news.And(all[i].Habits)
		all = slices.Delete(all, i, i+1)
	}
	if all = append(all, news); len(all) <= mostKinds {
		return all
	}
	counts, most := map[string]int{}, 0
	for _, l := range all {
		counts[l.Namespace]++
		most = max(most, counts[l.Namespace])
	}
	oldest := slices.IndexFunc(all, func(l kindLine) bool { return counts[l.Namespace] == most })
	return slices.Delete(all, oldest, oldest+1)
}

func (all kindLines) byKind() sidecar.Kinds {
	kinds := sidecar.Kinds{}
	for _, l := range all {
		kinds[l.Kind] = l.Habits
	}
	return kinds
}

func (all kindLines) encode() (string, error) {
	var value strings.Builder
	for _, l := range all {
		if err := json.NewEncoder(&value).Encode(l); err != nil {
			return "", fmt.Errorf("encode the kinds of sidecar: %w", err)
		}
	}
	return value.String(), nil
}

// kindList is what is known of sidecars that no recipe names.
type kindList struct {
	// stored is what the ConfigMap has, as value, and added what it has yet to show.
	value         string
	stored, added kindLines
}

func (k *kindList) all() kindLines {
	all := slices.Clone(k.stored)
	for _, l := range k.added {
		all = all.with(l)
	}
	return all
}

// read takes a key that is missing for no news, as a pause does.
func (k *kindList) read(data map[string]string) (changed bool) {
	value, given := data[SidecarsKey]
	if !given || value == k.value {
		return false
	}
	k.value, k.stored = value, parseKinds(value)
	stored := k.stored.byKind()
	k.added = slices.DeleteFunc(k.added, func(l kindLine) bool { return l.And(stored[l.Kind]) == stored[l.Kind] })
	return true
}

func (k *kindList) lackedBy(data map[string]string) bool {
	_, there := data[SidecarsKey]
	return len(k.added) > 0 || (!there && len(k.stored) > 0)
}
