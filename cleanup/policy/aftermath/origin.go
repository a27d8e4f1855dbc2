package aftermath

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// mostLoose is how many steps get a note.
const mostLoose = 5

// Origin is why an object outlives its workflow.
type Origin string

// The origins.
const (
	// CutOff means that a step was waiting for it, and did not see its end.
	CutOff Origin = "CutOff"
	// OnPurpose means that a step meant to leave it running.
	OnPurpose Origin = "OnPurpose"
	Unclear   Origin = "Unclear"
)

// stepIndex holds steps by their aims. A fan-out of thousands has one aim, or one for each name.
type stepIndex struct {
	steps map[owned.Aim][]*owned.Step
	// literal holds the aims by their name or their generateName, if that is known.
	literal map[string][]owned.Aim
	others  []owned.Aim
}

func indexSteps(steps []*owned.Step) stepIndex {
	x := stepIndex{steps: map[owned.Aim][]*owned.Step{}, literal: map[string][]owned.Aim{}}
	for _, step := range slices.SortedFunc(slices.Values(steps), (*owned.Step).Compare) {
		switch name := step.Literal(); {
		case x.steps[step.Aim] != nil:
		case name != "":
			x.literal[name] = append(x.literal[name], step.Aim)
		default:
			x.others = append(x.others, step.Aim)
		}
		x.steps[step.Aim] = append(x.steps[step.Aim], step)
	}
	return x
}

// fitting returns the aims that fit the object.
func (x stepIndex) fitting(o *owned.Object) (aims []owned.Aim) {
	for _, some := range [][]owned.Aim{x.literal[o.Name], x.literal[o.GenerateName], x.others} {
		for _, aim := range some {
			if aim.Fits(o) {
				aims = append(aims, aim)
			}
		}
	}
	return aims
}

// makers sums up the steps that may have made an object.
type makers struct {
	first *owned.Step
	count int
	// applies and teams hold what any of them says.
	applies bool
	teams   []*team.Settings
}

// match needs no more than that all the steps which may have made the object have ended alike.
func (x stepIndex) match(o *owned.Object) Plan {
	var m makers
	for _, aim := range x.fitting(o) {
		for _, step := range x.steps[aim] {
			switch {
			case !step.MayHaveMade(o):
				continue
			case step.Unreadable():
				return unclear(o, fmt.Sprintf("step %s may have made it, and its manifest cannot be read", step.Title))
			case m.first != nil && reasonOf(step) != reasonOf(m.first):
				return unclear(o, fmt.Sprintf("step %s or step %s may have made it, and they ended differently", m.first.Title, step.Title))
			}
			m.first, m.count, m.applies = cmp.Or(m.first, step), m.count+1, m.applies || step.Applies
			if step.Team != nil && !slices.ContainsFunc(m.teams, func(known *team.Settings) bool { return *known == *step.Team }) {
				m.teams = append(m.teams, step.Team)
			}
		}
	}
	if m.first == nil {
		return unclear(o, "no resource step fits its kind, its name and its age")
	}
	p := Plan{Object: o, Origin: CutOff, Reason: reasonOf(m.first), makers: m}
	if p.Reason == policy.LeftOnPurpose {
		p.Origin = OnPurpose
	}
	return p
}

func unclear(o *owned.Object, detail string) Plan {
	return Plan{Object: o, Origin: Unclear, Reason: policy.StepUnknown, Detail: detail}
}

func reasonOf(step *owned.Step) policy.Reason {
	switch {
	case step.Ending == owned.Succeeded || !step.Waits:
		return policy.LeftOnPurpose
	case step.Ending == owned.Failed:
		return policy.StepFailed
	}
	return policy.StepCutShort
}

// doubtSurplus undoes the matches of a manifest that fits more objects than it had steps. Something else has then made one of them.
func (x stepIndex) doubtSurplus(plans []Plan) {
	surplus := map[owned.Aim]int{}
	for aim, steps := range x.steps {
		for _, step := range steps {
			if reasonOf(step) == policy.StepCutShort {
				surplus[aim]--
			}
		}
	}
	for _, p := range plans {
		if p.Reason == policy.StepCutShort {
			surplus[p.makers.first.Aim]++
		}
	}
	for i, p := range plans {
		if p.Reason == policy.StepCutShort && surplus[p.makers.first.Aim] > 0 {
			plans[i] = unclear(p.Object, fmt.Sprintf("more objects fit the manifest of step %s than it has made", p.makers.first.Title))
		}
	}
}

// Loose tells of the steps that were cut short, and whose objects no owner reference leads to.
func (c Case) Loose() (notes []string) {
	told := map[owned.Aim]bool{}
	for _, step := range c.Steps {
		var words string
		switch {
		case step.Ending != owned.CutShort || !step.Waits || told[step.Aim]:
			continue
		case step.Unreadable():
			words = "and its manifest cannot be read"
		case !step.Reaches(c.Parent.Namespace):
			words = fmt.Sprintf("but its %s is in namespace %s, where the workflow can own nothing", step.Kind.Kind, step.Namespace)
		case !step.Owns:
			words = fmt.Sprintf("but the workflow does not own its %s: the template needs setOwnerReference", step.Kind.Kind)
		default:
			continue
		}
		told[step.Aim] = true
		notes = append(notes, fmt.Sprintf("What step %s of workflow %s has made may still run. It was cut short, %s.", step.Title, c.Parent.Name, words))
	}
	slices.Sort(notes)
	return notes[:min(len(notes), mostLoose)]
}
