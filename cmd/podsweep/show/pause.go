package show

import "github.com/podsweep/podsweep/cleanup/command/pause"

// Pause prints the state of an install that has confirmed a pause or a resume.
func Pause(o Output, answer pause.Answer) error {
	if o.Format.Structured() {
		return List(o, []pause.Answer{answer})
	}
	states := map[bool]string{true: "paused", false: "not paused"}
	Say(o.Stdout, "%s: stopping is %s, and GC is %s.", answer.Install, states[answer.StopPaused], states[answer.GCPaused])
	if answer.Reason != "" {
		Say(o.Stdout, "Reason: %s", answer.Reason)
	}
	if answer.CapLifted {
		Say(o.Stdout, "Deletes had reached the cap. They go on, with a new count.")
	} else if answer.CapReached {
		Say(o.Stdout, "Deletes have reached the cap, and wait for podsweep resume --gc.")
	}
	if answer.DryRun {
		Say(o.Stdout, "This install is a dry run, so it confirms nothing. The request holds once it enforces.")
	}
	return nil
}
