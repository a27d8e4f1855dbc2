package show

import (
	"fmt"
	"strings"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

var rootNouns = map[why.Kind]string{
	why.KindWorkflow: "workflow", why.KindPod: "pod", why.KindSidecar: "sidecar", why.KindLock: "lock", why.KindDeadlock: "deadlock",
	why.KindHost: "cluster node", why.KindQuota: "quota", why.KindFinalizer: "finalizer",
}

// rootCauses names a workflow for each, on which podsweep status has the rest.
func (p reportPrinter) rootCauses(all []status.RootCause) string {
	var text strings.Builder
	t := &table{out: &text, terminal: p.terminal, columns: []column{
		{title: "ROOT CAUSE"}, {title: "STATE", colours: stateColours, spare: 1}, {title: "REASON"}, {title: "FOR EXAMPLE", spare: 2},
	}}
	var rows [][]string
	for _, cause := range all[:p.limit(len(all), shownCauses)] {
		rows = append(rows, []string{holdsUp(cause), string(cause.State), string(cause.Reason), cause.Example})
	}
	// A strings.Builder takes every write.
	_ = t.print(rows)
	if more := len(all) - len(rows); more > 0 {
		Say(&text, "and %s: podsweep report -o wide shows all", Count(more, "more cause"))
	}
	return text.String()
}

func holdsUp(cause status.RootCause) string {
	roots, holds, itself := Count(cause.Count, rootNouns[cause.Kind]), "hold", "themselves"
	if cause.Count == 1 {
		holds, itself = "holds", "itself"
	}
	if cause.Kind == why.KindWorkflow && cause.Workflows == cause.Count && cause.Crons == 0 {
		return fmt.Sprintf("%s %s up only %s", roots, holds, itself)
	}
	var held []string
	if cause.Workflows > 0 {
		held = append(held, Count(cause.Workflows, "workflow"))
	}
	if cause.Crons > 0 {
		held = append(held, Count(cause.Crons, "cron"))
	}
	return fmt.Sprintf("%s %s up %s", roots, holds, strings.Join(held, " and "))
}
