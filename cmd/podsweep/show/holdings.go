package show

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podsweep/podsweep/cleanup/command/holdings"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
	"github.com/podsweep/podsweep/cleanup/text"
)

const (
	shownHoldings = 2
	claimsRemark  = "argo retry needs a workflow's volume claims. A claim that is deleted stays until the pods that name it are gone."
)

// holdingsPrinter lists what ended workflows hold, each thing with the command that ends it.
type holdingsPrinter struct {
	terminal      terminal
	allNamespaces bool
	// named is the workflow that was asked about. Its name is then left out, and each reason is added in words.
	named string
	limit func(n, most int) int
}

// entry is a row, and the lines below it.
type entry struct {
	holdings.Held
	cells   []string
	remarks []string
}

func (p holdingsPrinter) print(h *holdings.Holdings) string {
	if h == nil {
		return ""
	}
	var blocks []string
	for _, group := range []struct {
		origin aftermath.Origin
		title  string
	}{{aftermath.CutOff, "CUT OFF"}, {aftermath.OnPurpose, "LEFT ON PURPOSE"}, {aftermath.Unclear, "LEFT, CAUSE UNCLEAR"}} {
		var entries []entry
		for _, w := range h.Work {
			if w.Origin == group.origin {
				cells := []string{strconv.Itoa(len(w.Pods)), figure(w.Reserved.CPU), figure(w.Reserved.MemoryBytes / gibibyte), figure(w.Reserved.GPU), string(w.Reason)}
				entries = append(entries, entry{w.Held, cells, remarksOn(w)})
			}
		}
		columns := []column{{title: "PODS", spare: 2}, {title: "CPU", spare: 1}, {title: "GIB", spare: 3}, {title: "GPU", spare: 1}, {title: "REASON", spare: 4}}
		blocks = append(blocks, p.table(group.title, columns, entries))
	}
	if p.named != "" {
		blocks = append(blocks, p.reasons(h.Work))
	}

	var entries []entry
	for _, claim := range h.Claims {
		claim.Label = "pvc/" + claim.Name
		e := entry{Held: claim.Held, cells: []string{size(claim.Bytes)}}
		if claim.UsedBy != "" {
			e.remarks = []string{"Pod " + claim.UsedBy + " still uses it, so end that first."}
		}
		entries = append(entries, e)
	}
	if len(entries) > 0 {
		blocks = append(blocks, p.table("VOLUME CLAIM", []column{{title: "SIZE"}}, entries)+p.terminal.wrap("", 0, claimsRemark))
	}
	return paragraphs(blocks...)
}

func (p holdingsPrinter) table(title string, more []column, all []entry) string {
	columns := slices.Concat([]column{{title: "NAMESPACE"}, {title: title}, {title: "WORKFLOW"}, {title: "HOURS"}}, more)
	others := slices.ContainsFunc(all, func(e entry) bool { return e.Workflow != p.named })
	keep := func(i int) bool { return (i != 0 || p.allNamespaces) && (i != 2 || others) }
	shown := all[:p.limit(len(all), shownHoldings)]
	var rows [][]string
	for _, e := range shown {
		rows = append(rows, only(slices.Concat([]string{e.Namespace, e.Label, "wf/" + e.Workflow, figure(e.Hours)}, e.cells), keep))
	}
	var laidOut, out strings.Builder
	// A strings.Builder takes every write.
	_ = (&table{out: &laidOut, terminal: p.terminal, columns: only(columns, keep)}).print(rows)
	for i, line := range slices.Collect(strings.Lines(laidOut.String())) {
		if out.WriteString(line); i == 0 {
			continue
		}
		for _, remark := range shown[i-1].remarks {
			out.WriteString(p.terminal.wrap("  ", 2, remark))
		}
		// The terminal's own wrapping leaves a command fit to be copied.
		out.WriteString("  " + text.Printable(shown[i-1].Command) + "\n")
	}
	if left := len(all) - len(shown); left > 0 {
		Say(&out, "and %d more: podsweep report -o wide shows all", left)
	}
	return out.String()
}

func only[T any](all []T, keep func(i int) bool) (kept []T) {
	for i, item := range all {
		if keep(i) {
			kept = append(kept, item)
		}
	}
	return kept
}

func remarksOn(w holdings.Work) (remarks []string) {
	if w.Detail != "" {
		remarks = append(remarks, "Cause: "+w.Detail+".")
	}
	deed := map[policy.Action]string{aftermath.SuspendJob: "suspend it", aftermath.ShutDownChild: "shut it down"}[w.Action]
	switch {
	case deed == "":
	case w.Observed:
		remarks = append(remarks, "podsweep would "+deed+", but only observes.")
	case w.Hold != "":
		remarks = append(remarks, "podsweep is to "+deed+". "+w.Hold.Message())
	default:
		remarks = append(remarks, "podsweep is to "+deed+". If it does not, the workflow's Events say why.")
	}
	return remarks
}

func (p holdingsPrinter) reasons(work []holdings.Work) string {
	var out strings.Builder
	told := map[policy.Reason]bool{}
	for _, w := range work {
		if !told[w.Reason] {
			out.WriteString(p.terminal.wrap("", 4, string(w.Reason)+": "+w.Message))
		}
		if !told[w.Reason] && w.Reason == policy.StopOwnedOff {
			Say(&out, "    To stop it once: podsweep stop -n %s wf/%s --owned", w.Namespace, w.Workflow)
		}
		told[w.Reason] = true
	}
	return out.String()
}

// size is exact for one claim, as its manifest has it.
func size(bytes int64) string {
	binary, decimal := resource.NewQuantity(bytes, resource.BinarySI).String(), resource.NewQuantity(bytes, resource.DecimalSI).String()
	if len(decimal) < len(binary) {
		return decimal
	}
	return binary
}

// leftRunning is the line of a report.
func leftRunning(h *holdings.Holdings) string {
	var parts []string
	if h.Pods > 0 {
		parts = append(parts, Count(h.Pods, "pod")+reserving(h.Reserved, h.ReservedHours))
	}
	if len(h.Claims) > 0 {
		parts = append(parts, fmt.Sprintf("%s of %s GiB", Count(len(h.Claims), "volume claim"), figure(float64(h.ClaimBytes)/gibibyte)))
	}
	if len(parts) == 0 {
		parts = append(parts, "No ended workflow owns a running pod or a volume claim")
	}
	if h.Incomplete {
		parts = append(parts, "There may be more: see the notes")
	}
	return strings.Join(parts, ". ")
}
