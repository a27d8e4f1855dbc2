package policy

import (
	"cmp"

	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/settings"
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

// withTeamModes lets a team make a mode milder than the operator's, and never stronger.
func (s situation) withTeamModes() situation {
	if !s.setup.TeamSettings {
		return s
	}
	var stop, gc string
	for _, asked := range s.teams() {
		if asked != nil {
			stop, gc = cmp.Or(asked.Stop, stop), cmp.Or(asked.GC, gc)
		}
	}
	s.setup.Stop, s.setup.GC = s.setup.Stop.AtMost(settings.Mode(stop)), s.setup.GC.AtMost(settings.Mode(gc))
	return s
}

func (s situation) kept() bool {
	return s.Pod.Keep || (s.Workflow != nil && s.Workflow.Keep) || (s.Namespace != nil && s.Namespace.Team.Keeps())
}
