package show

import (
	"fmt"
	"strings"

	"github.com/podsweep/podsweep/cleanup/command/stop"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
)

// StopProgress returns what hears of a stop.
func StopProgress(o Output) stop.Progress { return stopProgress{newProgress(o, "Stopping")} }

type stopProgress struct{ *progress }

func (p stopProgress) Done(result stop.Result) {
	p.finish(p.podLabel(result.Namespace, result.Name), stopText(result)+p.wideSuffix(result.UID, result.Node), result.Outcome != stop.NotStopped)
}

func stopText(result stop.Result) string {
	switch result.Outcome {
	case stop.AlreadyStopped:
		return "already stopped"
	case stop.PodGone:
		return "was deleted before its statuses confirmed the stop"
	case stop.NotStopped:
		return "not stopped: " + result.Detail
	case stop.WouldStop:
		return "would be stopped (dry run): " + result.Detail
	case stop.Stopped, stop.Left:
	}
	steps := map[policy.Action]string{
		policy.None: "by itself", policy.Term: "by TERM", policy.EphemeralTerm: "by TERM from an ephemeral container",
		policy.KubeletStop: "by the kubelet stop", policy.Deadline: "by the pod's deadline",
	}
	parts := make([]string, len(result.Containers))
	for i, c := range result.Containers {
		parts[i] = fmt.Sprintf("%s %s (exit code %d)", c.Name, steps[c.Step], c.ExitCode)
	}
	return strings.TrimSuffix("stopped: "+strings.Join(parts, ", "), ": ")
}

// OwnedProgress returns what hears of a stop of what a workflow owns.
func OwnedProgress(o Output) stop.OwnedProgress { return ownedProgress{o} }

type ownedProgress struct{ Output }

func (p ownedProgress) Note(text string) { Say(p.Stderr, "%s", text) }

func (p ownedProgress) Done(result stop.OwnedResult) {
	switch {
	case result.Outcome == stop.NotStopped:
		Say(p.Stderr, "%s not stopped: %s", result.Label, result.Detail)
	case p.Format == AsName && result.Outcome != stop.Left:
		Say(p.Stdout, "%s", result.Label)
	case p.Format != AsName && !p.Format.Structured():
		Say(p.Stdout, "%s %s%s", result.Label, ownedText(result), p.wideSuffix(result.UID, ""))
	}
}

func ownedText(result stop.OwnedResult) string {
	deed := "shut down"
	if result.Action == aftermath.SuspendJob {
		deed = "suspended"
	}
	return map[stop.Outcome]string{
		stop.Stopped: deed, stop.AlreadyStopped: "already stopped", stop.PodGone: "was deleted",
		stop.WouldStop: "would be " + deed + " (dry run)", stop.Left: "left running: " + result.Detail,
	}[result.Outcome]
}
