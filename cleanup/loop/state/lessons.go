package state

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
)

// Lessons is what a controller has learned: what the ConfigMap has, and what it has yet to show.
type Lessons struct {
	unpatchable unpatchable
	kinds       kindList
}

// Unpatchable returns the workflows whose pods get no image patch.
func (l *Lessons) Unpatchable() sets.Set[types.UID] { return setOf(l.unpatchable.all()) }

// Kinds returns what is known of sidecars.
func (l *Lessons) Kinds() sidecar.Kinds { return l.kinds.all().byKind() }

// AddUnpatchable reports whether the workflow is news.
func (l *Lessons) AddUnpatchable(workflow types.UID) (news bool) {
	u := &l.unpatchable
	if news = !slices.Contains(u.all(), string(workflow)); news {
		u.added = newest(append(u.added, string(workflow)))
	}
	return news
}

// AddKind reports whether the kind fits in the list.
func (l *Lessons) AddKind(kind sidecar.Kind, habits sidecar.Habits) (fits bool) {
	if fits = len(kind.Image) <= maxImageBytes; fits {
		l.kinds.added = l.kinds.added.with(kindLine{kind, habits})
	}
	return fits
}

// Read takes in a version of the ConfigMap, and says which lists someone else has changed.
func (l *Lessons) Read(data map[string]string) (unpatchable, kinds bool) {
	before := l.unpatchable.all()
	l.unpatchable.read(data)
	return !slices.Equal(before, l.unpatchable.all()), l.kinds.read(data)
}

// LackedBy returns the keys to write, where data lacks something.
func (l *Lessons) LackedBy(data map[string]string) (_ map[string]string, err error) {
	lacked := map[string]string{}
	if value, lacking := l.unpatchable.toWrite(data); lacking {
		lacked[UnpatchableKey] = value
	}
	if l.kinds.lackedBy(data) {
		lacked[SidecarsKey], err = l.kinds.all().encode()
	}
	return lacked, err
}
