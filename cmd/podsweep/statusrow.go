package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/policy"
)

var stateColours = map[string]colour{
	string(cleanup.Stuck): red, string(cleanup.Overdue): yellow, string(cleanup.Paused): yellow,
	string(cleanup.Due): green, string(cleanup.Stopping): green,
}

// newTable leaves -o wide whole, however narrow the terminal.
func (p *statusPrinter) newTable(columns []column) *table {
	t := &table{out: p.stdout, terminal: terminalOf(p.stdout), columns: columns, headless: p.noHeaders}
	if p.output == wide {
		t.terminal.width = 0
	}
	return t
}

// row returns the columns of the table, and a pod's cell in each.
func (p *statusPrinter) row(pod cleanup.PodStatus, withMessage, watching bool, now time.Time) (columns []column, cells []string) {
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
	add(p.allNamespaces, column{title: "NAMESPACE"}, pod.Namespace)
	add(true, column{title: "NAME", least: len(pod.Workflow) + laterName}, pod.Name)
	add(true, column{title: "STATE", least: len(cleanup.Stopping), colours: stateColours}, string(pod.State))
	add(true, column{title: "NEXT", least: len(policy.KubeletStop), spare: 1}, string(pod.Action))
	add(true, column{title: "WHEN", least: len("9m59s ago"), spare: 3}, when(pod, now))
	add(true, column{title: "CONTAINERS", spare: 4}, strings.Join(pod.Containers, ","))
	add(true, column{title: "REASON", least: len(policy.AwaitingWorkflowEnd)}, string(pod.Reason))
	add(p.output == wide, column{title: "WORKFLOW"}, pod.Workflow)
	add(p.output == wide, column{title: "PHASE", least: len("Succeeded")}, string(pod.Phase))
	add(p.output == wide, column{title: "NODE"}, pod.Node)
	add(withMessage, column{title: "MESSAGE", least: 24, spare: 2, clipped: true}, p.message(pod))
	return columns, cells
}

// message puts the cause first where the end may be cut off.
func (p *statusPrinter) message(pod cleanup.PodStatus) string {
	if p.output != wide && terminalOf(p.stdout).width > 0 {
		return cmp.Or(pod.Detail, pod.Message)
	}
	message := pod.Message
	for _, detail := range details(pod) {
		message += " (" + detail + ")"
	}
	return message
}

// look is what a watch shows of a pod, less what changes with time alone, and the kubelet's many ways to word one cause.
func (p *statusPrinter) look(pod cleanup.PodStatus) string {
	switch {
	case p.output == asName:
		return pod.Name
	case p.output.structured():
		text, _ := safeJSON(pod)
		return text
	case p.output == wide:
		return fmt.Sprint(pod.State, pod.Action, pod.Containers, pod.Reason, pod.Phase, pod.Node, details(pod))
	}
	pod.At, pod.Detail, pod.Remedy = time.Time{}, cmp.Or(pod.Cause, pod.Detail), ""
	_, cells := p.row(pod, true, true, time.Time{})
	return p.table.line(cells)
}

func details(pod cleanup.PodStatus) []string {
	return slices.DeleteFunc(append([]string{pod.Detail, pod.Remedy}, pod.Warnings...), func(detail string) bool { return detail == "" })
}

func when(pod cleanup.PodStatus, now time.Time) string {
	left := pod.At.Sub(now).Round(time.Second)
	switch {
	case pod.Action == policy.None || pod.State == cleanup.Paused:
		return ""
	case pod.At.IsZero() || left == 0:
		return "now"
	case left > 0:
		return "in " + duration.HumanDuration(left)
	}
	return duration.HumanDuration(-left) + " ago"
}
