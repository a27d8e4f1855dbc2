package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// standingGone is the last state that a watch shows of a pod.
const standingGone cleanup.Standing = "Gone"

type statusPrinter struct {
	*kubectlOptions
	stdout, stderr io.Writer
	// states are those to print. None means all.
	states []cleanup.Standing
	// table is nil until the first row.
	table *table

	// What a watch has printed so far.
	shown map[types.UID]cleanup.PodStatus
	notes []string
}

func (p *statusPrinter) wants(pod cleanup.PodStatus) bool {
	return len(p.states) == 0 || slices.Contains(p.states, pod.State)
}

// all prints a table, below it each of its reasons once in words, and last the totals.
func (p *statusPrinter) all(status cleanup.Status) error {
	pods := slices.DeleteFunc(slices.Clone(status.Pods), func(pod cleanup.PodStatus) bool { return !p.wants(pod) })
	if p.output == asJSON || p.output == asYAML {
		return encodeList(p.stdout, p.kubectlOptions, pods, status.Notes...)
	}
	defer p.printTotals(status)
	defer p.printNotes(status.Notes)
	if strings.HasPrefix(string(p.output), jsonPath) {
		return encodeList(p.stdout, p.kubectlOptions, pods, status.Notes...)
	}
	if err := p.rows(pods, p.output == wide, false); err != nil || len(pods) == 0 || p.output != "" || p.noHeaders {
		return err
	}
	_, err := io.WriteString(p.stdout, "\n"+p.explanations(pods))
	return err
}

func (p *statusPrinter) explanations(pods []cleanup.PodStatus) string {
	type finding struct {
		reason policy.Reason
		detail string
	}
	var reasons []policy.Reason
	findings, names, overdue := map[policy.Reason][]string{}, map[finding][]string{}, false
	for _, pod := range pods {
		if overdue = overdue || pod.State == cleanup.Overdue; !slices.Contains(reasons, pod.Reason) {
			reasons = append(reasons, pod.Reason)
		}
		// The cause of a pause is the same for all, and is a note.
		if pod.Reason == policy.DeletionPaused {
			continue
		}
		for _, detail := range details(pod) {
			f := finding{pod.Reason, detail}
			if names[f] = append(names[f], p.podLabel(pod.Namespace, pod.Name)); len(names[f]) == 1 {
				findings[pod.Reason] = append(findings[pod.Reason], detail)
			}
		}
	}

	var text strings.Builder
	screen := terminalOf(p.stdout)
	for _, reason := range reasons {
		text.WriteString(screen.wrap("", 4, string(reason)+": "+reason.Message()))
		for _, detail := range findings[reason] {
			who := names[finding{reason, detail}]
			if more := len(who) - 1; more > 0 {
				who[0] += fmt.Sprintf(" and %d more", more)
			}
			// The terminal's own wrapping leaves a command fit to be copied.
			on := screen
			if strings.Contains(detail, ": kubectl ") {
				on = terminal{}
			}
			text.WriteString(on.wrap("  ", 4, who[0]+": "+detail))
		}
	}
	if overdue {
		text.WriteString(screen.wrap("", 4, "Overdue: The action has long been due: check that podsweep is running, serves the pod and has no backlog."))
	}
	return text.String()
}

// changes prints the pods that look different from when they were last printed.
func (p *statusPrinter) changes(status cleanup.Status) error {
	var changed, gone []cleanup.PodStatus
	present := sets.New[types.UID]()
	if p.shown == nil {
		p.shown = map[types.UID]cleanup.PodStatus{}
	}
	for _, pod := range status.Pods {
		present.Insert(pod.UID)
		// A pod that leaves the states asked for is printed once more, so that its last row is not left to stand.
		if before, seen := p.shown[pod.UID]; (!seen && p.wants(pod)) || (seen && p.look(before) != p.look(pod)) {
			changed, p.shown[pod.UID] = append(changed, pod), pod
		}
		if !p.wants(pod) {
			delete(p.shown, pod.UID)
		}
	}
	for _, pod := range slices.SortedFunc(maps.Values(p.shown), func(a, b cleanup.PodStatus) int { return cmp.Compare(a.Name, b.Name) }) {
		if !present.Has(pod.UID) {
			delete(p.shown, pod.UID)
			gone = append(gone, cleanup.PodStatus{
				Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Workflow: pod.Workflow, Node: pod.Node, Phase: pod.Phase, State: standingGone,
			})
		}
	}
	// Among the rows, notes would break up the table.
	p.printNotes(status.Notes)
	// A pod goes before its successor of the same name comes.
	return p.rows(append(gone, changed...), true, true)
}

// rows prints pods one by one, in any format.
func (p *statusPrinter) rows(pods []cleanup.PodStatus, withMessage, watching bool) error {
	if t, columns := p.columnTable(p.stdout); t != nil {
		p.table = cmp.Or(p.table, t)
		return printColumns(p.table, columns, pods)
	}
	var rows [][]string
	for _, pod := range pods {
		if p.output == asYAML {
			fmt.Fprintln(p.stdout, "---")
		}
		switch {
		case p.output == asName:
			say(p.stdout, "%s", p.podLabel(pod.Namespace, pod.Name))
		case p.output.structured():
			if err := encode(p.stdout, p.output, pod); err != nil {
				return err
			}
		default:
			columns, cells := p.row(pod, withMessage, watching, time.Now())
			if p.table == nil {
				p.table = p.newTable(columns)
			}
			rows = append(rows, cells)
		}
	}
	return p.table.print(rows)
}

func (p *statusPrinter) printNotes(notes []string) {
	for _, note := range notes {
		if !slices.Contains(p.notes, note) {
			fmt.Fprint(p.stderr, terminalOf(p.stderr).wrap("Note: ", len("Note: "), note))
		}
	}
	p.notes = notes
}

// printTotals counts every pod, whichever states were printed.
func (p *statusPrinter) printTotals(status cleanup.Status) {
	if len(status.Pods) == 0 {
		return
	}
	byState, held := map[cleanup.Standing]int{}, sets.New[types.NamespacedName]()
	for _, pod := range status.Pods {
		if byState[pod.State]++; pod.HoldsUp {
			held.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Workflow})
		}
	}
	var parts []string
	for _, state := range cleanup.Standings() {
		if byState[state] > 0 {
			parts = append(parts, fmt.Sprint(byState[state], " ", state))
		}
	}
	line := fmt.Sprintf("%s: %s. Waiting on them: %s.", count(len(status.Pods), "pod"), strings.Join(parts, ", "), count(len(held), "workflow"))
	if len(status.Installs) > 0 {
		line += " Settings are from " + strings.Join(status.Installs, ", ") + "."
	}
	fmt.Fprint(p.stderr, terminalOf(p.stderr).wrap("", 0, line))
}
