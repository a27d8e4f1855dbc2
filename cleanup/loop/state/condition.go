package state

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/text"
)

// Condition is what an install is doing.
type Condition string

// The conditions. Where several fit, the later one counts.
const (
	Running   Condition = "Running"
	Observing Condition = "Observing"
	AtCap     Condition = "AtCap"
	Paused    Condition = "Paused"
	Silent    Condition = "Silent"
)

// Standing is an install in one line.
type Standing struct {
	// Install is the state ConfigMap, as NAMESPACE/NAME.
	Install string    `json:"install"`
	State   Condition `json:"state"`
	// Message may hold text from the cluster.
	Message string `json:"message"`
}

// Standing goes by what the controller has confirmed.
func (i Install) Standing() Standing {
	condition, words := i.condition()
	if i.Outdated() {
		words += "; a rollout is under way"
	}
	switch pause := i.Pause(); {
	case i.Asked.Without(pause).Any() && i.Acts():
		words += "; a pause is stored, and not confirmed"
	case i.Asked.Without(pause).Any() || (pause.Any() && !i.Acts()):
		words += "; a controller that enforces will start paused"
	case pause.Without(i.Asked).Any():
		words += "; a resume is stored, and not confirmed"
	}
	return Standing{i.Name.String(), condition, fmt.Sprintf("podsweep %s is %s.", i.Name, words)}
}

func (i Install) condition() (Condition, string) {
	own, _ := i.Own()
	ago := duration.HumanDuration(i.quiet) + " ago"
	switch pause := i.Pause(); {
	case i.DryRun:
		return Observing, "observing: it is a dry run, and changes nothing"
	case i.Controller.Ended:
		return Silent, "silent: its controller ended " + ago
	case i.Controller.Beat.IsZero():
		return Silent, "silent: no controller has given a sign of life, as none does with --dry-run or in an older version"
	case !i.Acts():
		return Silent, "silent: its controller last wrote " + ago
	case pause.Stop || pause.GC:
		words := strings.TrimSuffix("paused ("+halves(pause.Stop, pause.GC)+"): "+strings.TrimSuffix(i.Reason, "."), ": ")
		if pause.AnyCap() {
			words += "; it is also " + i.capWords(pause)
		}
		return Paused, words
	case pause.AnyCap():
		return AtCap, i.capWords(pause)
	case own.Stop == settings.Observe || own.GC == settings.Observe:
		return Observing, "observing (" + halves(own.Stop == settings.Observe, own.GC == settings.Observe) + ")"
	}
	return Running, "running"
}

func (i Install) capWords(pause policy.Pause) string {
	var which []string
	if pause.Cap {
		which = append(which, strings.TrimSuffix("for all, used up by "+text.Some(i.UsedBy), ", used up by "))
	}
	if len(pause.Teams) > 0 {
		which = append(which, "for what was asked for in "+text.Some(i.NamespacesAtCap))
	}
	return text.Clip("at its cap on deletes "+strings.Join(which, ", and "), MaxReasonBytes)
}

func halves(stop, gc bool) string {
	switch {
	case stop && gc:
		return "stopping and GC"
	case stop:
		return "stopping"
	}
	return "GC"
}
