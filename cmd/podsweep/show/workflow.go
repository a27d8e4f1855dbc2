package show

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

func (p *Status) wantsWorkflow(v why.Verdict) bool {
	return p.Named || len(p.States) == 0 || slices.Contains(p.States, status.Standing(v.State))
}

func workflowCounts(c why.Counts) string {
	return fmt.Sprintf("%d stuck, %d waiting, %d working", c.Stuck, c.Waiting, c.Working)
}

func age(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(time.Since(since), 0))
}

// paragraphs leaves a blank line between the texts that are not empty.
func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n")
}

func (p *Status) workflowTable(workflows []why.Verdict) string {
	var text strings.Builder
	columns := []column{
		{title: "WORKFLOW"}, {title: "STATE", colours: stateColours}, {title: "FOR", spare: 1}, {title: "REASON"},
		{title: "ROOT CAUSE", least: 20, spare: 2, clipped: true},
	}
	if p.AllNamespaces {
		columns = slices.Insert(columns, 0, column{title: "NAMESPACE"})
	}
	t := p.newTable(columns)
	t.out = &text
	var rows [][]string
	for _, v := range workflows {
		root := v.Root.Says
		if v.Root.Kind == why.KindWorkflow && v.Root != v.Cause {
			root = "wf/" + v.Root.Name + ": " + root
		}
		if p.Format == wide && v.Root.Detail != "" {
			root += " (" + v.Root.Detail + ")"
		}
		cells := []string{"wf/" + v.Name, string(v.State), age(v.Since), string(v.Reason), root}
		if p.AllNamespaces {
			cells = slices.Insert(cells, 0, v.Namespace)
		}
		if rows = append(rows, cells); v.Cron != "" {
			cells = slices.Concat(cells[:len(cells)-5], []string{"cronwf/" + v.Cron, string(why.Waiting), "", "(skips runs)", "behind wf/" + v.Name})
			rows = append(rows, cells)
		}
	}
	// A strings.Builder takes every write.
	_ = t.print(rows)
	return text.String()
}

// workflowReasons explains those of the links' reasons that the pods' do not.
func (p *Status) workflowReasons(links []why.Link, pods []status.Pod) string {
	told := sets.New[policy.Reason]("")
	for _, pod := range pods {
		told.Insert(pod.Reason, pod.Hold)
	}
	var text strings.Builder
	screen := terminalOf(p.Stdout)
	if len(links) > 0 && !p.Named {
		text.WriteString(screen.wrap("", 0, "podsweep status wf/NAME shows a workflow's chain of causes, and the way out."))
	}
	for _, link := range links {
		if !told.Has(link.Reason) {
			told.Insert(link.Reason)
			text.WriteString(screen.wrap("", 4, string(link.Reason)+": "+link.Reason.Message()))
		}
	}
	return text.String()
}

// printVerdicts has a watch tell of each workflow again when its state or its cause changes. Of one that only takes its steps, the rows tell enough.
func (p *Status) printVerdicts(verdicts []why.Verdict) {
	before := p.verdicts
	p.verdicts = map[types.UID]string{}
	for _, v := range verdicts {
		gist := string(v.State)
		if v.State == why.Working || (v.State == why.Waiting && v.Cause.ByPod) {
			gist = ""
		} else if v.Root != nil {
			gist = fmt.Sprint(v.State, v.Reason, v.Root.Subject, v.Root.State)
		}
		if p.verdicts[v.UID] = gist; gist != before[v.UID] && p.forPeople() && (p.wantsWorkflow(v) || before[v.UID] != "") {
			fmt.Fprint(p.Stderr, terminalOf(p.Stderr).wrap("", 0, p.sentence(v)))
		}
	}
}
