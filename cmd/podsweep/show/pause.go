package show

import (
	"strconv"
	"strings"

	"github.com/podsweep/podsweep/cleanup/command/pause"
	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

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
	}
	if answer.CapReached {
		Say(o.Stdout, "Deletes have reached the cap, and wait for podsweep resume --cap.")
	}
	if len(answer.NamespacesAtCap) > 0 {
		Say(o.Stdout, "At their own cap, until podsweep resume --cap -n NAMESPACE: %s.", text.Some(answer.NamespacesAtCap))
	}
	if answer.DryRun {
		Say(o.Stdout, "This install is a dry run, so it confirms nothing. The request holds once it enforces.")
	}
	return nil
}

// Resume is Pause, followed by what goes ahead at once, or would.
func Resume(o Output, answer pause.Answer, dryRun bool) error {
	preview := answer.Preview
	if o.Format.Structured() || preview == nil {
		return Pause(o, answer)
	}
	defer (&Status{Output: o}).printNotes(preview.Notes)
	if o.Format == AsName {
		for _, batch := range preview.Due {
			for _, pod := range batch.Pods {
				Say(o.Stdout, "%s/%s", batch.Namespace, pod)
			}
		}
		return nil
	}
	if o.NoHeaders {
		return batches(o, preview.Due)
	}

	_ = Pause(o, answer)
	totals, lead := map[policy.Action]int{}, "At once"
	for _, batch := range preview.Due {
		totals[batch.Action] += len(batch.Pods)
	}
	if dryRun {
		lead = "On resume"
	}
	Say(o.Stdout, "%s: %s.", lead, wouldDo(totals))
	if len(preview.Due) > 0 {
		Say(o.Stdout, "")
	}
	if err := batches(o, preview.Due); err != nil || !dryRun || answer.Settings == "" {
		return err
	}
	Say(o.Stderr, "Nothing was changed. To resume only with the settings shown, add --settings %s.", answer.Settings)
	return nil
}

// batches names a few pods of each, and with -o wide all.
func batches(o Output, due []status.Batch) error {
	const named = 2
	t := &table{out: o.Stdout, terminal: terminalOf(o.Stdout), headless: o.NoHeaders, columns: []column{
		{title: "NAMESPACE"}, {title: "ACTION"}, {title: "REASON"}, {title: "PODS"}, {title: "DETAIL", spare: 1}, {title: "NAMES", spare: 2},
	}}
	if o.Format == wide {
		t.terminal.width = 0
	}
	var rows [][]string
	for _, batch := range due {
		names := strings.Join(batch.Pods, ",")
		if len(batch.Pods) > named && o.Format != wide {
			names = strings.Join(batch.Pods[:named], ",") + ",..."
		}
		rows = append(rows, []string{batch.Namespace, string(batch.Action), string(batch.Reason), strconv.Itoa(len(batch.Pods)), batch.Detail, names})
	}
	return t.print(rows)
}
