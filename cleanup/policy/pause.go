package policy

import "k8s.io/apimachinery/pkg/util/sets"

// Pause is the work that waits until a person resumes it.
type Pause struct {
	// Stop and GC are each one half of podsweep. GC also covers the delete that stops a Pending pod.
	Stop, GC bool
	// Cap is all the actions that are Capped.
	Cap bool
	// Teams is those that are ByTeam, in some namespaces. It is nil if there are none, and never changed once made.
	Teams sets.Set[string]
}

// Any is false when nothing waits.
func (p Pause) Any() bool { return p.Stop || p.GC || p.AnyCap() }

// AnyCap reports whether the shared cap, or that of a namespace, is reached.
func (p Pause) AnyCap() bool { return p.Cap || len(p.Teams) > 0 }

// Equal compares two.
func (p Pause) Equal(other Pause) bool { return !p.Without(other).Any() && !other.Without(p).Any() }

// And returns what either pauses.
func (p Pause) And(other Pause) Pause {
	return Pause{p.Stop || other.Stop, p.GC || other.GC, p.Cap || other.Cap, orNil(p.Teams.Union(other.Teams))}
}

// Without returns what p pauses and other does not.
func (p Pause) Without(other Pause) Pause {
	return Pause{p.Stop && !other.Stop, p.GC && !other.GC, p.Cap && !other.Cap, orNil(p.Teams.Difference(other.Teams))}
}

func orNil(teams sets.Set[string]) sets.Set[string] {
	if len(teams) == 0 {
		return nil
	}
	return teams
}
