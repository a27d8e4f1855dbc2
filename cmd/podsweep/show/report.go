package show

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
)

// So many of each fit a screen of 24 lines.
const (
	shownCauses     = 6
	shownHangs      = 2
	shownNamespaces = 3
	shownSidecars   = 3
)

const (
	gibibyte = 1 << 30
	// barWidth is what 80 columns leave beside a namespace of 16 letters.
	barWidth = 8
)

// Report prints a summary.
func Report(o Output, summary status.Summary) error {
	if t, columns := o.columnTable(); t != nil {
		return printColumns(t, columns, summary.Namespaces)
	}
	if o.Format.Structured() {
		return encode(o.Stdout, o.Format, summary)
	}
	footer := &Status{Output: o}
	defer footer.printStandings(summary.InstallStates)
	defer footer.printNotes(summary.Notes)
	return reportPrinter{out: o.Stdout, terminal: terminalOf(o.Stdout), whole: o.Format == wide, headless: o.NoHeaders, allNamespaces: o.AllNamespaces}.print(summary)
}

type reportPrinter struct {
	out      io.Writer
	terminal terminal
	// whole leaves out no cause or namespace.
	whole, headless bool
	allNamespaces   bool
}

func (p reportPrinter) print(s status.Summary) error {
	if p.headless {
		return p.namespaces(s.Namespaces)
	}
	total := s.Total
	var text strings.Builder
	line := func(title string, c colour, alarming bool, value string) {
		lead := fmt.Sprintf("%-16s", title)
		wrapped := p.terminal.wrap(lead, len(lead), value)
		if alarming {
			wrapped = p.terminal.paint(c, lead) + wrapped[len(lead):]
		}
		text.WriteString(wrapped)
	}
	line("Workflows", red, total.Workflows.Stuck > 0, workflowCounts(total.Workflows))
	line("Stuck pods", red, len(total.StuckPods) > 0, p.hangs(total.StuckPods))
	line("Leftovers", yellow, total.LeftoverPods > 0, leftovers(total))
	if h := s.LeftRunning; h != nil {
		line("Left running", yellow, h.Pods > 0, leftRunning(h))
	}
	line("Finished pods", yellow, total.OverduePods > 0, fmt.Sprintf("%d to label or delete, of %s in all", total.OverduePods, Count(total.Pods, "pod")))
	line("Argo's cleanup", red, s.ArgoCleanup.Health == status.Frozen, s.ArgoCleanup.Message)
	line("podsweep would", "", false, wouldDo(total.WouldDo))
	if len(s.RootCauses) > 0 {
		text.WriteString("\n" + p.rootCauses(s.RootCauses))
	}
	if len(s.Namespaces) > 0 {
		text.WriteString("\n")
	}
	if _, err := io.WriteString(p.out, text.String()); err != nil {
		return err
	}
	if err := p.namespaces(s.Namespaces); err != nil {
		return err
	}
	if held := (holdingsPrinter{terminal: p.terminal, allNamespaces: p.allNamespaces, limit: p.limit}).print(s.LeftRunning); held != "" {
		fmt.Fprint(p.out, "\n"+held)
	}
	p.sidecars(s.Sidecars)
	return nil
}

// sidecars prints lines that can be pasted under recipes in the config file.
func (p reportPrinter) sidecars(all []status.Sidecar) {
	if len(all) == 0 {
		return
	}
	Say(p.out, "")
	Say(p.out, "Sidecars with no shell and no recipe, as recipes to check and paste:")
	shown := all[:p.limit(len(all), shownSidecars)]
	for _, s := range shown {
		Say(p.out, "  # In %s: %s", s.Namespace, s.Finding)
		Say(p.out, "  - %s", s.Recipe)
	}
	if more := len(all) - len(shown); more > 0 {
		Say(p.out, "and %d more: podsweep report -o wide shows all", more)
	}
}

func (p reportPrinter) limit(n, most int) int {
	if p.whole || p.headless {
		return n
	}
	return min(n, most)
}

func leftovers(f status.Figures) string {
	if f.LeftoverPods == 0 {
		return "No container outlives its step"
	}
	return Count(f.LeftoverPods, "pod") + reserving(f.Reserved, f.ReservedHours)
}

func reserving(now, hours argo.Resources) string {
	amounts := func(r argo.Resources, unit string) string {
		return fmt.Sprintf("%[1]s CPU%[4]s, %[2]s GiB%[4]s and %[3]s GPU%[4]s", figure(r.CPU), figure(r.MemoryBytes/gibibyte), figure(r.GPU), unit)
	}
	return fmt.Sprintf(", reserving %s; so far %s", amounts(now, ""), amounts(hours, "-hours"))
}

// figure keeps a small amount from showing as none.
func figure(amount float64) string {
	switch {
	case amount >= 10:
		amount = math.Round(amount)
	case amount > 0:
		amount = max(math.Round(amount*100)/100, 0.01)
	}
	return strconv.FormatFloat(amount, 'f', -1, 64)
}

func (p reportPrinter) hangs(all []status.Hang) string {
	var parts []string
	for _, hang := range all[:p.limit(len(all), shownHangs)] {
		part := fmt.Sprint(hang.Pods, " ", hang.Reason)
		if hang.Cause != "" {
			part += "/" + hang.Cause
		}
		parts = append(parts, part)
	}
	if more := len(all) - len(parts); more > 0 {
		parts = append(parts, "and "+Count(more, "more cause"))
	}
	return cmp.Or(strings.Join(parts, ", "), "None")
}

func wouldDo(due map[policy.Action]int) string {
	var parts []string
	for _, deed := range []struct {
		action policy.Action
		words  string
	}{
		{policy.Term, "Send TERM in"}, {policy.EphemeralTerm, "Add an ephemeral container to"},
		{policy.KubeletStop, "Have the kubelet stop a container of"}, {policy.Deadline, "Set the deadline of"},
		{aftermath.SuspendJob, "Suspend Jobs with"}, {aftermath.ShutDownChild, "Shut down child workflows with"},
		{policy.Label, "Label"}, {policy.RemoveFinalizer, "Remove Argo's finalizer from"}, {policy.Delete, "Delete"}, {policy.ForceDelete, "Force-delete"},
	} {
		if n := due[deed.action]; n > 0 {
			parts = append(parts, deed.words+" "+Count(n, "pod"))
		}
	}
	return cmp.Or(strings.Join(parts, ". "), "Do nothing now")
}

func (p reportPrinter) namespaces(all []status.Figures) error {
	t := &table{out: p.out, terminal: p.terminal, headless: p.headless, columns: []column{
		{title: "NAMESPACE"}, {title: "STUCK"}, {title: "WAITING"}, {title: "WORKING", spare: 2}, {title: "TO CLEAN", spare: 1},
		{title: "CPU", spare: 3}, {title: "GIB", spare: 4}, {title: "GPU", spare: 1},
	}}
	// The bars show the workflows that are not at work, or finished pods where all are.
	size, held := func(f status.Figures) int { return f.OverduePods }, func(f status.Figures) int { return f.Workflows.Stuck + f.Workflows.Waiting }
	if slices.ContainsFunc(all, func(f status.Figures) bool { return held(f) > 0 }) {
		size = held
	}
	largest := 1
	for _, f := range all {
		largest = max(largest, size(f))
	}
	if p.terminal.width > 0 {
		t.columns = slices.Insert(t.columns, 1, column{})
	}

	var rows [][]string
	for _, f := range all[:p.limit(len(all), shownNamespaces)] {
		cells := []string{
			f.Namespace, strconv.Itoa(f.Workflows.Stuck), strconv.Itoa(f.Workflows.Waiting), strconv.Itoa(f.Workflows.Working), strconv.Itoa(f.OverduePods),
			figure(f.Reserved.CPU), figure(f.Reserved.MemoryBytes / gibibyte), figure(f.Reserved.GPU),
		}
		if p.terminal.width > 0 {
			cells = slices.Insert(cells, 1, cmp.Or(strings.Repeat("█", (size(f)*barWidth+largest-1)/largest), " "))
		}
		rows = append(rows, cells)
	}
	err := t.print(rows)
	if more := len(all) - len(rows); more > 0 {
		Say(p.out, "and %s: podsweep report -o wide shows all", Count(more, "more namespace"))
	}
	return err
}
