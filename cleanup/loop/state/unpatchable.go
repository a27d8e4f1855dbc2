package state

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// mostUnpatchable keeps the list under 50 KiB. The oldest workflows make way, as they have most likely ended.
const mostUnpatchable = 1000

// unpatchable lists the workflows that an image patch has harmed, by UID, from the oldest to the newest.
type unpatchable struct {
	// stored is what the ConfigMap has, and added what it has yet to show.
	stored, added []string
}

func (u *unpatchable) all() []string { return newest(slices.Concat(u.stored, u.added)) }

// read takes a key that is missing for no news, as a pause does.
func (u *unpatchable) read(data map[string]string) {
	if value, given := data[UnpatchableKey]; given {
		u.stored = newest(strings.Fields(value))
		u.added = slices.DeleteFunc(u.added, func(uid string) bool { return slices.Contains(u.stored, uid) })
	}
}

// toWrite returns the value of UnpatchableKey, and whether data lacks any of it.
func (u *unpatchable) toWrite(data map[string]string) (value string, lacking bool) {
	_, there := data[UnpatchableKey]
	return strings.Join(u.all(), "\n"), len(u.added) > 0 || (!there && len(u.stored) > 0)
}

func newest(uids []string) []string { return uids[max(len(uids)-mostUnpatchable, 0):] }

func setOf(uids []string) sets.Set[types.UID] {
	set := sets.New[types.UID]()
	for _, uid := range uids {
		set.Insert(types.UID(uid))
	}
	return set
}
