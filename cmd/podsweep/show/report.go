package show

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// So many of each fit a screen of 24 lines.
const (
	shownWorkflows  = 3
	shownHangs      = 6
	shownNamespaces = 6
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
	return reportPrinter{out: o.Stdout, terminal: terminalOf(o.Stdout), whole: o.Format == wide, headless: o.NoHeaders}.print(summary)
}

type reportPrinter struct {
	out      io.Writer
	terminal terminal
	// whole leaves out no workflow, cause or namespace.
	whole, headless bool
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
	line("Held up", red, total.HeldWorkflows > 0, p.held(s.HeldWorkflows))
	line("Leftovers", yellow, total.LeftoverPods > 0, leftovers(total))
	line("Overdue", yellow, total.OverduePods > 0, fmt.Sprintf("%s, of %s in all", Count(total.OverduePods, "finished pod"), Count(total.Pods, "pod")))
	line("Hangs", red, total.HungPods > 0, p.hangs(total.Hangs))
	line("Argo's cleanup", red, s.ArgoCleanup.Health == status.Frozen, s.ArgoCleanup.Message)
	line("podsweep would", "", false, wouldDo(total.WouldDo))
	if len(s.Namespaces) > 0 {
		text.WriteString("\n")
	}
	if _, err := io.WriteString(p.out, text.String()); err != nil {
		return err
	}
	if err := p.namespaces(s.Namespaces); err != nil {
		return err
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

func (p reportPrinter) held(workflows []status.HeldWorkflow) string {
	if len(workflows) == 0 {
		return "No workflow waits for cleanup"
	}
	var names []string
	for _, w := range workflows[:p.limit(len(workflows), shownWorkflows)] {
		names = append(names, fmt.Sprintf("%s/%s (%s)", w.Namespace, w.Name, duration.HumanDuration(time.Since(w.Since))))
	}
	if more := len(workflows) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return Count(len(workflows), "workflow") + ": " + strings.Join(names, ", ")
}

func leftovers(f status.Figures) string {
	if f.LeftoverPods == 0 {
		return "No container outlives its step"
	}
	amounts := func(r argo.Resources, unit string) string {
		return fmt.Sprintf("%[1]s CPU%[4]s, %[2]s GiB%[4]s and %[3]s GPU%[4]s", figure(r.CPU), figure(r.MemoryBytes/gibibyte), figure(r.GPU), unit)
	}
	return fmt.Sprintf("%s, reserving %s; so far %s", Count(f.LeftoverPods, "pod"), amounts(f.Reserved, ""), amounts(f.ReservedHours, "-hours"))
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
		{title: "NAMESPACE"}, {title: "HUNG"}, {title: "HELD UP"}, {title: "LONGEST", spare: 2}, {title: "OVERDUE"},
		{title: "CPU", spare: 1}, {title: "GIB", spare: 3}, {title: "GPU", spare: 1},
	}}
	// The bars show hung pods, or overdue ones where nothing hangs.
	size := func(f status.Figures) int { return f.OverduePods }
	if slices.ContainsFunc(all, func(f status.Figures) bool { return f.HungPods > 0 }) {
		size = func(f status.Figures) int { return f.HungPods }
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
		longest := ""
		if f.HeldWorkflows > 0 {
			longest = duration.HumanDuration(time.Duration(f.LongestHeldSeconds) * time.Second)
		}
		cells := []string{
			f.Namespace, strconv.Itoa(f.HungPods), strconv.Itoa(f.HeldWorkflows), longest, strconv.Itoa(f.OverduePods),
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
