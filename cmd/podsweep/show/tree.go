package show

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/podsweep/podsweep/cleanup/policy/why"
	"github.com/podsweep/podsweep/cleanup/text"
)

// sentence says how a workflow stands.
func (p *Status) sentence(v why.Verdict) string {
	name := "Workflow " + v.Name
	if p.AllNamespaces {
		name = "Workflow " + v.Namespace + "/" + v.Name
	}
	if v.Cause == nil {
		line := name + " has finished as " + cmp.Or(string(v.Phase), "far as Argo is concerned")
		if !v.Since.IsZero() {
			line += ", " + age(v.Since) + " ago"
		}
		return line + "."
	}
	line := name + " is " + strings.ToLower(string(v.State))
	if v.State != why.Working && !v.Since.IsZero() {
		line = fmt.Sprintf("%s has been %s for %s", name, strings.ToLower(string(v.State)), age(v.Since))
	}
	switch line += ": " + v.Cause.Says; {
	case v.Root == v.Cause:
	case v.Root.Kind == why.KindDeadlock:
		line += ", and " + v.Root.Says
	case v.Root.Kind == why.KindWorkflow:
		line += ", and at the root is workflow " + v.Root.Name + ", where " + v.Root.Says
	default:
		line += ", and at the root " + v.Root.Says
	}
	if v.Cron != "" {
		line += ", so cron " + v.Cron + " skips its runs"
	}
	return line + "."
}

func linksOf(v why.Verdict) (links []why.Link) {
	for _, branch := range v.Chain {
		links = append(links, branch.Link)
	}
	return links
}

// tree is the sentence, the chain and the remedies.
func (p *Status) tree(v why.Verdict) string {
	screen := terminalOf(p.Stdout)
	if len(v.Chain) == 0 {
		return screen.wrap("", 0, p.sentence(v))
	}
	var chain, remedies strings.Builder
	chain.WriteString(screen.wrap("", 0, "wf/"+v.Name))
	for i, branch := range v.Chain {
		// The chain goes on from the last branch at each depth, so no line passes a deeper one.
		fork, below := "└─ ", "   "
		if i+1 < len(v.Chain) && v.Chain[i+1].Depth == branch.Depth {
			fork, below = "├─ ", "│  "
		}
		indent := strings.Repeat("   ", branch.Depth)
		chain.WriteString(screen.hanging(indent+fork, indent+below, linkLine(branch.Link), branch.State))
		if branch.Detail != "" {
			chain.WriteString(screen.hanging(indent+below+"  ", indent+below+"  ", branch.Detail, ""))
		}
		again := slices.ContainsFunc(v.Chain[:i], func(earlier why.Branch) bool {
			return earlier.Remedy == branch.Remedy && earlier.Command == branch.Command
		})
		if branch.Remedy != "" && !again {
			remedies.WriteString(screen.wrap("", 0, branch.Remedy))
			if branch.Command != "" {
				// The terminal's own wrapping leaves a command fit to be copied.
				remedies.WriteString("  " + text.Printable(branch.Command) + "\n")
			}
		}
	}
	return paragraphs(screen.wrap("", 0, p.sentence(v)), chain.String(), remedies.String())
}

func linkLine(link why.Link) string {
	if link.Reason == "" {
		return link.Says
	}
	return fmt.Sprintf("%s (%s)", link.Says, strings.TrimSuffix(fmt.Sprintf("%s, %s", link.Reason, age(link.Since)), ", "))
}

// hanging wraps words behind the lines of a tree, and paints those of a link that is stuck.
func (t terminal) hanging(first, rest, words string, state why.State) string {
	room := terminal{width: max(t.width-len([]rune(first)), 0)}
	var out strings.Builder
	lead := first
	for line := range strings.Lines(room.wrap("", 0, words)) {
		out.WriteString(lead + t.paint(stateColours[string(state)], strings.TrimSuffix(line, "\n")) + "\n")
		lead = rest
	}
	return out.String()
}
