package show

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/policy"
)

var stateColours = map[string]colour{
	string(status.Stuck): red, string(status.Overdue): yellow, string(status.Paused): yellow,
	string(status.Due): green, string(status.Stopping): green,
}

// newTable leaves -o wide whole, however narrow the terminal.
func (p *Status) newTable(columns []column) *table {
	t := &table{out: p.Stdout, terminal: terminalOf(p.Stdout), columns: columns, headless: p.NoHeaders}
	if p.Format == wide {
		t.terminal.width = 0
	}
	return t
}

// row returns the columns of the table, and a pod's cell in each.
func (p *Status) row(pod status.Pod, withMessage, watching bool, now time.Time) (columns []column, cells []string) {
	add := func(wanted bool, c column, cell string) {
		if !watching {
			c.least = 0
		}
		if wanted {
			columns, cells = append(columns, c), append(cells, cell)
		}
	}
	// The names of a workflow's later pods are its own, a template's and ten digits.
	const laterName = len("-template-1234567890")
	add(p.AllNamespaces, column{title: "NAMESPACE"}, pod.Namespace)
	add(true, column{title: "NAME", least: len(pod.Workflow) + laterName}, pod.Name)
	add(true, column{title: "STATE", least: len(status.Stopping), colours: stateColours}, string(pod.State))
	add(true, column{title: "NEXT", least: len(policy.KubeletStop), spare: 1}, string(pod.Action))
	add(true, column{title: "WHEN", least: len("9m59s ago"), spare: 3}, when(pod, now))
	add(true, column{title: "CONTAINERS", spare: 4}, strings.Join(pod.Containers, ","))
	add(true, column{title: "REASON", least: len(policy.AwaitingWorkflowEnd)}, string(pod.Reason))
	add(p.holds && !withMessage, column{title: "HOLD"}, string(pod.Hold))
	add(p.Format == wide, column{title: "WORKFLOW"}, pod.Workflow)
	add(p.Format == wide, column{title: "PHASE", least: len("Succeeded")}, string(pod.Phase))
	add(p.Format == wide, column{title: "NODE"}, pod.Node)
	add(withMessage, column{title: "MESSAGE", least: 24, spare: 2, clipped: true}, p.message(pod))
	return columns, cells
}

// message puts the cause first where the end may be cut off.
func (p *Status) message(pod status.Pod) string {
	if p.Format != wide && terminalOf(p.Stdout).width > 0 {
		return cmp.Or(pod.Hold.Message(), pod.Detail, pod.Message)
	}
	message := pod.Message
	for _, detail := range details(pod) {
		message += " (" + detail + ")"
	}
	return strings.TrimSpace(message + " " + pod.Hold.Message())
}

// look is what a watch shows of a pod, less what changes with time alone, and the kubelet's many ways to word one cause.
func (p *Status) look(pod status.Pod) string {
	switch {
	case p.Format == AsName:
		return pod.Name
	case p.Format.Structured():
		text, _ := safeJSON(pod)
		return text
	case p.Format == wide:
		return fmt.Sprint(pod.State, pod.Action, pod.Containers, pod.Reason, pod.Hold, pod.Phase, pod.Node, details(pod))
	}
	pod.At, pod.Detail, pod.Remedy = time.Time{}, cmp.Or(pod.Cause, pod.Detail), ""
	_, cells := p.row(pod, true, true, time.Time{})
	return p.table.line(cells)
}

func details(pod status.Pod) []string {
	return slices.DeleteFunc(append([]string{pod.Detail, pod.Remedy}, pod.Warnings...), func(detail string) bool { return detail == "" })
}

func when(pod status.Pod, now time.Time) string {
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
