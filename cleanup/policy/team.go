package policy

import (
	"cmp"
	"slices"

	"github.com/podsweep/podsweep/cleanup/facts/team"
)

// teams returns the settings of the Namespace, the Workflow and the pod: from the weakest to the strongest. Each may be nil.
func (s situation) teams() (all [3]*team.Settings) {
	if s.Namespace != nil {
		all[0] = s.Namespace.Team
	}
	if s.Workflow != nil {
		all[1] = s.Workflow.Team
	}
	all[2] = s.Pod.Team
	return all
}

// teamsCount is false for a demand, which is itself the word of a person or a workflow.
func (s situation) teamsCount() bool { return s.settings.TeamSettings && s.settings.Demand == nil }

// withTeamModes lets a team make a mode milder than the operator's, and never stronger.
func (s situation) withTeamModes() situation {
	if !s.teamsCount() {
		return s
	}
	var stop, gc string
	for _, asked := range s.teams() {
		if asked != nil {
			stop, gc = cmp.Or(asked.Stop, stop), cmp.Or(asked.GC, gc)
		}
	}
	s.settings.Stop, s.settings.GC = s.settings.Stop.softened(Mode(stop)), s.settings.GC.softened(Mode(gc))
	return s
}

func (m Mode) softened(to Mode) Mode {
	order := []Mode{Off, Observe, Enforce}
	if to != "" && slices.Index(order, to) < slices.Index(order, m) {
		return to
	}
	return m
}

func (s situation) kept() bool {
	return s.Pod.Keep || (s.Workflow != nil && s.Workflow.Keep) || (s.Namespace != nil && s.Namespace.Team.Keeps())
}
