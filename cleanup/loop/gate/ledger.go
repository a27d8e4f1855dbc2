package gate

import (
	"maps"
	"time"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// The cap's period is counted in this many slots, and its deletes are reserved in as many blocks.
const parts = 20

// ledger counts the deletes of a sliding period. A delete is stored before it is made, so that no
// restart forgets it. They are stored a block at a time, and a restart counts what was left of its block as made.
type ledger struct {
	cap  settings.Cap
	made state.Counts
	// reserve is what has been asked for ahead of made, and stored what the ConfigMap is known to have.
	reserve, stored state.Counts
}

type verdict int

const (
	granted verdict = iota
	// unstored means to ask again once toStore has been written.
	unstored
	exceeded
)

func newLedger(limit settings.Cap, stored state.Counts) *ledger {
	l := &ledger{cap: limit, made: state.Counts{}, stored: stored}
	maps.Copy(l.made, stored)
	return l
}

// take counts one delete, and returns its slot.
func (l *ledger) take(now time.Time) (verdict, int64) {
	left := l.cap.Deletes
	for end, n := range l.made {
		if now.Sub(time.Unix(end, 0)) >= l.cap.Per {
			delete(l.made, end)
		} else {
			left -= max(n, 0)
		}
	}
	length := max(int64(l.cap.Per.Seconds())/parts, 1)
	slot := (now.Unix()/length + 1) * length
	switch {
	case left <= 0:
		return exceeded, slot
	case l.made[slot] < l.stored[slot]:
		l.made[slot]++
		return granted, slot
	}
	l.reserve = state.Counts{slot: l.made[slot] + min(left, max(l.cap.Deletes/parts, 1))}
	return unstored, slot
}

func (l *ledger) giveBack(slot int64) {
	if l.made[slot] > 0 {
		l.made[slot]--
	}
}

func (l *ledger) toStore() state.Counts {
	all := maps.Clone(l.made)
	for slot, n := range l.reserve {
		all[slot] = max(all[slot], n)
	}
	return all
}
