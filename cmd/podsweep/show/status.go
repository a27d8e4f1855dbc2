package show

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

	"github.com/podsweep/podsweep/cleanup/command/holdings"
	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

// standingGone is the last state that a watch shows of a pod.
const standingGone status.Standing = "Gone"

// Status prints the state of workflows and pods, once or as it changes.
type Status struct {
	Output
	// States are those to print. None means all.
	States []status.Standing
	// Named is true if one workflow was asked about, which then gets a tree.
	Named bool
	// table is nil until the first row.
	table *table
	// holds adds a column for them.
	holds bool

	// What a watch has printed so far.
	shown      map[types.UID]status.Pod
	verdicts   map[types.UID]string
	notes      []string
	conditions map[string]state.Condition
}

func (p *Status) wants(pod status.Pod) bool {
	return len(p.States) == 0 || slices.ContainsFunc(p.States, pod.Is)
}

type statusDocument struct {
	list[status.Pod]
	Workflows     []why.Verdict      `json:"workflows"`
	LeftRunning   *holdings.Holdings `json:"leftRunning,omitempty"`
	InstallStates []state.Standing   `json:"installStates,omitempty"`
}

// All prints the workflows that are not at work, a table of the pods, below that each reason once in words, and last the totals.
func (p *Status) All(s status.Status) error {
	pods := slices.DeleteFunc(slices.Clone(s.Pods), func(pod status.Pod) bool { return !p.wants(pod) })
	workflows := slices.DeleteFunc(append([]why.Verdict{}, s.Workflows...), func(v why.Verdict) bool { return !p.wantsWorkflow(v) })
	document := statusDocument{list[status.Pod]{Items: append([]status.Pod{}, pods...), Notes: s.Notes}, workflows, s.Holdings, s.Standings}
	if p.Format == asJSON || p.Format == asYAML {
		return encode(p.Stdout, p.Format, document)
	}
	defer p.printStandings(s.Standings)
	defer p.printTotals(s)
	defer p.printNotes(s.Notes)
	if strings.HasPrefix(string(p.Format), jsonPath) {
		return encode(p.Stdout, p.Format, document)
	}
	p.holds = slices.ContainsFunc(pods, func(pod status.Pod) bool { return pod.Hold != "" })
	if !p.forPeople() {
		return p.rows(pods, p.Format == wide, false)
	}
	var told []why.Link
	var blocks []string
	if p.Named {
		held := holdingsPrinter{terminal: terminalOf(p.Stdout), allNamespaces: p.AllNamespaces, limit: func(n, _ int) int { return n }}
		for _, v := range workflows {
			blocks, told, held.named = append(blocks, p.tree(v)), append(told, linksOf(v)...), v.Name
		}
		blocks = append(blocks, held.print(s.Holdings))
	} else {
		workflows = slices.DeleteFunc(workflows, func(v why.Verdict) bool { return v.State == why.Working && v.Cron == "" })
		blocks = append(blocks, p.workflowTable(workflows))
		for _, v := range workflows {
			told = append(told, *v.Cause, *v.Root)
		}
	}
	if text := paragraphs(blocks...); text != "" && len(pods) > 0 {
		fmt.Fprintln(p.Stdout, text)
	} else {
		fmt.Fprint(p.Stdout, text)
	}
	if err := p.rows(pods, p.Format == wide, false); err != nil || p.Format == wide {
		return err
	}
	if words := p.workflowReasons(told, pods) + p.explanations(pods, told); words != "" {
		_, err := io.WriteString(p.Stdout, "\n"+words)
		return err
	}
	return nil
}

// forPeople is false for the formats that scripts read, which have only the pods' rows.
func (p *Status) forPeople() bool { return !p.NoHeaders && (p.Format == "" || p.Format == wide) }

// explanations leaves out the details that a tree has shown.
func (p *Status) explanations(pods []status.Pod, drawn []why.Link) string {
	shown := sets.New[string]()
	for _, link := range drawn {
		if p.Named {
			shown.Insert(link.Detail, strings.TrimSpace(link.Remedy+" "+link.Command))
		}
	}
	type finding struct {
		reason policy.Reason
		detail string
	}
	var reasons []policy.Reason
	findings, names, overdue := map[policy.Reason][]string{}, map[finding][]string{}, false
	for _, pod := range pods {
		overdue = overdue || pod.State == status.Overdue
		for _, reason := range []policy.Reason{pod.Reason, pod.Hold} {
			if reason != "" && !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
		for _, detail := range slices.DeleteFunc(details(pod), shown.Has) {
			f := finding{pod.Reason, detail}
			if names[f] = append(names[f], p.podLabel(pod.Namespace, pod.Name)); len(names[f]) == 1 {
				findings[pod.Reason] = append(findings[pod.Reason], detail)
			}
		}
	}

	var text strings.Builder
	screen := terminalOf(p.Stdout)
	for _, reason := range reasons {
		text.WriteString(screen.wrap("", 4, string(reason)+": "+reason.Message()))
		for _, detail := range findings[reason] {
			who := names[finding{reason, detail}]
			if more := len(who) - 1; more > 0 {
				who[0] += fmt.Sprintf(" and %d more", more)
			}
			text.WriteString(screen.unlessCommand(detail).wrap("  ", 4, who[0]+": "+detail))
		}
	}
	if overdue {
		text.WriteString(screen.wrap("", 4, "Overdue: The action has long been due: check that podsweep is running, serves the pod and has no backlog."))
	}
	return text.String()
}

// Changes prints the pods that look different from when they were last printed.
func (p *Status) Changes(s status.Status) error {
	var changed, gone []status.Pod
	present := sets.New[types.UID]()
	if p.shown == nil {
		p.shown = map[types.UID]status.Pod{}
	}
	for _, pod := range s.Pods {
		present.Insert(pod.UID)
		// A pod that leaves the states asked for is printed once more, so that its last row is not left to stand.
		if before, seen := p.shown[pod.UID]; (!seen && p.wants(pod)) || (seen && p.look(before) != p.look(pod)) {
			changed, p.shown[pod.UID] = append(changed, pod), pod
		}
		if !p.wants(pod) {
			delete(p.shown, pod.UID)
		}
	}
	for _, pod := range slices.SortedFunc(maps.Values(p.shown), func(a, b status.Pod) int { return cmp.Compare(a.Name, b.Name) }) {
		if !present.Has(pod.UID) {
			delete(p.shown, pod.UID)
			gone = append(gone, status.Pod{
				Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Workflow: pod.Workflow, Node: pod.Node, Phase: pod.Phase, State: standingGone,
			})
		}
	}
	// Among the rows, notes would break up the table.
	p.printNotes(s.Notes)
	p.printStandings(s.Standings)
	p.printVerdicts(s.Workflows)
	// A pod goes before its successor of the same name comes.
	return p.rows(append(gone, changed...), true, true)
}

// rows prints pods one by one, in any format.
func (p *Status) rows(pods []status.Pod, withMessage, watching bool) error {
	if t, columns := p.columnTable(); t != nil {
		p.table = cmp.Or(p.table, t)
		return printColumns(p.table, columns, pods)
	}
	var rows [][]string
	for _, pod := range pods {
		if p.Format == asYAML {
			fmt.Fprintln(p.Stdout, "---")
		}
		switch {
		case p.Format == AsName:
			Say(p.Stdout, "%s", p.podLabel(pod.Namespace, pod.Name))
		case p.Format.Structured():
			if err := encode(p.Stdout, p.Format, pod); err != nil {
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

func (p *Status) printNotes(notes []string) {
	for _, note := range notes {
		if !slices.Contains(p.notes, note) {
			fmt.Fprint(p.Stderr, terminalOf(p.Stderr).unlessCommand(note).wrap("Note: ", len("Note: "), note))
		}
	}
	p.notes = notes
}

// printStandings tells of an install again only when it does something else.
func (p *Status) printStandings(standings []state.Standing) {
	now := map[string]state.Condition{}
	for _, standing := range standings {
		if now[standing.Install] = standing.State; p.conditions[standing.Install] != standing.State {
			fmt.Fprint(p.Stderr, terminalOf(p.Stderr).wrap("", 0, standing.Message))
		}
	}
	p.conditions = now
}

// printTotals counts every workflow and pod, whichever states were printed.
func (p *Status) printTotals(s status.Status) {
	var lines []string
	if counts := s.Counts(); counts != (why.Counts{}) && !p.Named {
		lines = append(lines, "Workflows: "+workflowCounts(counts)+".")
	}
	byState := map[status.Standing]int{}
	for _, pod := range s.Pods {
		byState[pod.State]++
	}
	var parts []string
	for _, standing := range status.Standings() {
		if byState[standing] > 0 {
			parts = append(parts, fmt.Sprint(byState[standing], " ", standing))
		}
	}
	if len(parts) > 0 {
		lines = append(lines, fmt.Sprintf("%s: %s.", Count(len(s.Pods), "pod"), strings.Join(parts, ", ")))
	}
	for _, line := range lines {
		fmt.Fprint(p.Stderr, terminalOf(p.Stderr).wrap("", 0, line))
	}
}
