package gate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const (
	// The cap's period is counted in this many slots, and its deletes are reserved in as many blocks.
	parts = 20
	// mostNamed is how many of the namespaces that have used up a cap are named.
	mostNamed = 5
)

// ledger counts the deletes of a sliding period. A delete is stored before it is made, so that no
// restart forgets it. They are stored a block at a time, and a restart counts what was left of its block as made.
type ledger struct {
	cap  settings.Cap
	made state.Counts
	// reserve is what has been asked for ahead of made, and stored what the ConfigMap is known to have.
	reserve, stored state.Counts
	// users has made again, by namespace. storedUsers changes only with the reserve, so that it costs no write.
	users       map[string]state.Counts
	storedUsers []string

	// open counts the deletes in made that have had no answer yet. answered is closed at the next.
	open     int
	answered chan struct{}
}

type verdict int

const (
	granted verdict = iota
	// unstored means to ask again once toStore has been written.
	unstored
	// unanswered means to ask again after an answer, since that may be a refusal.
	unanswered
	exceeded
)

func newLedger(limit settings.Cap, stored state.Counts, users ...string) *ledger {
	l := &ledger{cap: limit, made: state.Counts{}, stored: stored, users: map[string]state.Counts{}, storedUsers: users, answered: make(chan struct{})}
	maps.Copy(l.made, stored)
	for i, namespace := range users {
		// Only their order was stored.
		l.users[namespace] = state.Counts{slices.Max(append(slices.Collect(maps.Keys(stored)), 0)): len(users) - i}
	}
	return l
}

// take counts one delete, and returns its slot. answer must follow if it is granted.
func (l *ledger) take(now time.Time, namespace string) (verdict, int64) {
	left := l.cap.Deletes - l.inPeriod(l.made, now)
	length := max(int64(l.cap.Per.Seconds())/parts, 1)
	slot := (now.Unix()/length + 1) * length
	switch {
	case left <= 0 && l.open > 0:
		return unanswered, slot
	case left <= 0:
		return exceeded, slot
	case l.made[slot] < l.stored[slot]:
		if l.users[namespace] == nil {
			l.users[namespace] = state.Counts{}
		}
		l.made[slot]++
		l.users[namespace][slot]++
		l.open++
		return granted, slot
	}
	l.reserve, l.storedUsers = state.Counts{slot: l.made[slot] + min(left, max(l.cap.Deletes/parts, 1))}, l.topUsers(now)
	return unstored, slot
}

// inPeriod sums the slots that still count, and drops the others.
func (l *ledger) inPeriod(counts state.Counts, now time.Time) int {
	start := now.Add(-l.cap.Per)
	maps.DeleteFunc(counts, func(end int64, _ int) bool { return !time.Unix(end, 0).After(start) })
	return counts.Since(start)
}

func (l *ledger) topUsers(now time.Time) []string {
	used := map[string]int{}
	for namespace, counts := range l.users {
		if used[namespace] = l.inPeriod(counts, now); used[namespace] == 0 {
			delete(used, namespace)
			delete(l.users, namespace)
		}
	}
	names := slices.SortedFunc(maps.Keys(used), func(a, b string) int { return cmp.Or(used[b]-used[a], cmp.Compare(a, b)) })
	return names[:min(len(names), mostNamed)]
}

func (l *ledger) answer() {
	l.open--
	close(l.answered)
	l.answered = make(chan struct{})
}

func (l *ledger) giveBack(slot int64, namespace string) {
	for _, counts := range []state.Counts{l.made, l.users[namespace]} {
		if counts[slot] > 1 {
			counts[slot]--
		} else {
			delete(counts, slot)
		}
	}
}

// idle is true once nothing in it counts any more.
func (l *ledger) idle(now time.Time) bool {
	return l.open+l.inPeriod(l.made, now)+l.inPeriod(l.reserve, now) == 0
}

func (l *ledger) toStore() state.Counts {
	all := maps.Clone(l.made)
	for slot, n := range l.reserve {
		all[slot] = max(all[slot], n)
	}
	return all
}
