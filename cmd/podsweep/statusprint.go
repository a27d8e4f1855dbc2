package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/liggitt/tabwriter"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// standingGone is the last state that a watch shows of a pod.
const standingGone cleanup.Standing = "Gone"

type statusPrinter struct {
	*kubectlOptions
	stdout, stderr io.Writer
	// table keeps its widths from one flush to the next, for the rows that a watch adds. It is nil until the first row.
	table  *tabwriter.Writer
	buffer *bufio.Writer

	// What a watch has printed so far.
	shown map[types.UID]cleanup.PodStatus
	notes []string
}

// all prints a table, and below it each of its reasons once, in words.
func (p *statusPrinter) all(status cleanup.Status) error {
	if p.output.structured() {
		return encodeList(p.stdout, p.output, status.Pods, status.Notes...)
	}
	defer p.printNotes(status.Notes)
	if len(status.Pods) == 0 {
		return nil
	}
	var reasons []policy.Reason
	for _, pod := range status.Pods {
		p.addRow(pod, p.output == wide)
		if !slices.Contains(reasons, pod.Reason) {
			reasons = append(reasons, pod.Reason)
		}
	}
	if err := p.flushTable(); err != nil || p.output == wide {
		return err
	}

	out := bufio.NewWriter(p.stdout)
	fmt.Fprintln(out)
	for _, reason := range reasons {
		say(out, "%s: %s", reason, reason.Message())
		for _, pod := range status.Pods {
			// The cause of a pause is the same for all, and is a note.
			if pod.Reason == reason && reason != policy.DeletionPaused {
				for _, detail := range details(pod) {
					say(out, "  %s: %s", p.podLabel(pod.Namespace, pod.Name), detail)
				}
			}
		}
	}
	if slices.ContainsFunc(status.Pods, func(pod cleanup.PodStatus) bool { return pod.State == cleanup.Overdue }) {
		say(out, "%s: The action has long been due: check that podsweep is running, serves the pod and has these settings.", cleanup.Overdue)
	}
	return out.Flush()
}

// changes prints the pods whose state differs from what was last printed.
func (p *statusPrinter) changes(status cleanup.Status) error {
	var changed []cleanup.PodStatus
	present := map[types.UID]cleanup.PodStatus{}
	for _, pod := range status.Pods {
		present[pod.UID] = pod
		if before, seen := p.shown[pod.UID]; !seen || fmt.Sprint(before) != fmt.Sprint(pod) {
			changed = append(changed, pod)
		}
		delete(p.shown, pod.UID)
	}
	var gone []cleanup.PodStatus
	for _, pod := range slices.SortedFunc(maps.Values(p.shown), func(a, b cleanup.PodStatus) int { return cmp.Compare(a.Name, b.Name) }) {
		gone = append(gone, cleanup.PodStatus{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Workflow: pod.Workflow, Node: pod.Node, Phase: pod.Phase, State: standingGone,
		})
	}
	p.shown = present
	defer p.printNotes(status.Notes)

	// A pod goes before its successor of the same name comes.
	for _, pod := range append(gone, changed...) {
		if !p.output.structured() {
			p.addRow(pod, true)
			continue
		}
		if p.output == asYAML {
			fmt.Fprintln(p.stdout, "---")
		}
		if err := encode(p.stdout, p.output, pod); err != nil {
			return err
		}
	}
	return p.flushTable()
}

func (p *statusPrinter) flushTable() error {
	if p.table == nil {
		return nil
	}
	return cmp.Or(p.table.Flush(), p.buffer.Flush())
}

func (p *statusPrinter) printNotes(notes []string) {
	for _, note := range notes {
		if !slices.Contains(p.notes, note) {
			say(p.stderr, "Note: %s", note)
		}
	}
	p.notes = notes
}

func (p *statusPrinter) addRow(pod cleanup.PodStatus, withMessage bool) {
	var header, cells []string
	column := func(wanted bool, title, cell string) {
		if wanted {
			header, cells = append(header, title), append(cells, cmp.Or(cleanup.Printable(cell), "-"))
		}
	}
	column(p.allNamespaces, "NAMESPACE", pod.Namespace)
	column(true, "NAME", pod.Name)
	column(true, "STATE", string(pod.State))
	column(true, "NEXT", string(pod.Action))
	column(true, "WHEN", when(pod, time.Now()))
	column(true, "CONTAINERS", strings.Join(pod.Containers, ","))
	column(true, "REASON", string(pod.Reason))
	column(p.output == wide, "WORKFLOW", pod.Workflow)
	column(p.output == wide, "PHASE", string(pod.Phase))
	column(p.output == wide, "NODE", pod.Node)
	message := pod.Message
	for _, detail := range details(pod) {
		message += " (" + detail + ")"
	}
	column(withMessage, "MESSAGE", message)
	if p.table == nil {
		p.buffer = bufio.NewWriter(p.stdout)
		p.table = printers.GetNewTabWriter(p.buffer)
		fmt.Fprintln(p.table, strings.Join(header, "\t"))
	}
	fmt.Fprintln(p.table, strings.Join(cells, "\t"))
}

func details(pod cleanup.PodStatus) []string {
	return slices.DeleteFunc(append([]string{pod.Detail, pod.Remedy}, pod.Warnings...), func(detail string) bool { return detail == "" })
}

func when(pod cleanup.PodStatus, now time.Time) string {
	left := pod.At.Sub(now).Round(time.Second)
	switch {
	case pod.Action == policy.None:
		return ""
	case pod.At.IsZero() || left == 0:
		return "now"
	case left > 0:
		return "in " + duration.HumanDuration(left)
	}
	return duration.HumanDuration(-left) + " ago"
}
