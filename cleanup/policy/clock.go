package policy

import (
	"cmp"
	"slices"
	"time"
)

// Ahead returns the times that the objects give as past, and that are after now. Some clock is wrong.
func (f Facts) Ahead(now time.Time) (ahead []time.Time) {
	f.eachPastTime(func(t *time.Time) {
		if t.After(now) {
			ahead = append(ahead, *t)
		}
	})
	return ahead
}

// believed returns the facts with each time that is ahead moved back to when it was first seen.
func (f Facts) believed(now time.Time) Facts {
	if len(f.Ahead(now)) == 0 {
		return f
	}
	f.Pod, f.Workflow = clone(f.Pod), clone(f.Workflow)
	f.Pod.Containers, f.Pod.HeldBy = slices.Clone(f.Pod.Containers), clone(f.Pod.HeldBy)
	for i, c := range f.Pod.Containers {
		f.Pod.Containers[i].Stop = clone(c.Stop)
	}
	f.eachPastTime(func(t *time.Time) {
		if t.After(now) {
			*t = latest(f.Seen, f.AheadSeen)
		}
	})
	return f
}

func (f Facts) eachPastTime(visit func(*time.Time)) {
	each := func(times ...*time.Time) {
		for _, t := range times {
			visit(t)
		}
	}
	each(&f.Pod.LastExit, &f.Pod.StatusWritten)
	if held := f.Pod.HeldBy; held != nil {
		each(&held.Since)
	}
	if w := f.Workflow; w != nil {
		each(&w.Finished, &w.StatusWritten, &w.ShutdownSet)
	}
	for i := range f.Pod.Containers {
		c := &f.Pod.Containers[i]
		each(&c.ExitedAt)
		if r := c.Stop; r != nil {
			each(&r.Term, &r.Retried, &r.KubeletStop, &r.Refused, &r.Ephemeral, &r.Deadline)
		}
	}
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	copied := *p
	return &copied
}

// podEnd is when the pod's delays begin. A node's clock may be behind, so it is never before the API server heard of the end.
func (s situation) podEnd() time.Time { return latest(s.Pod.LastExit, s.Pod.StatusWritten) }

// workflowEnd is the same for the workflow, whose end is noted by the clock of Argo's controller.
func (s situation) workflowEnd() time.Time {
	return latest(s.Workflow.Finished, s.Workflow.StatusWritten)
}

// dueSince is when a stop fell due, as far as the objects say. Unlike Seen, that is the same for status as for the controller.
func (s situation) dueSince(given time.Time) time.Time {
	if s.nodeEnded() {
		given = latest(given, s.nodeEnd())
	}
	return cmp.Or(given, s.Seen)
}

// nodeEnd is when the pod's node ended, or else the workflow's end or last change, which cannot have been earlier.
func (s situation) nodeEnd() time.Time {
	w := s.Workflow
	return earliest(earliest(w.NodesEnded[s.Pod.NodeID], w.Finished), w.StatusWritten)
}

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
