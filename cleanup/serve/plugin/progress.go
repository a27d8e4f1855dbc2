package plugin

import (
	"errors"
	"fmt"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/podsweep/podsweep/cleanup/text"
)

// maxMessageBytes keeps a node's message from swelling its workflow.
const maxMessageBytes = 1024

// progress is how far a step has come, in pods.
type progress struct {
	done, skipped, remaining int
	// whySkipped is about one of the skipped pods. waiting completes "waiting for".
	whySkipped, waiting string

	ended bool
	err   error
}

// after returns p for a step whose work has stopped. A shutdown does not end the step:
// the agent then asks the next process, which starts it again.
func (p progress) after(err error) progress {
	p.ended, p.err = !errors.Is(err, errClosed), err
	return p
}

func (p progress) node(a action) *wfv1.NodeResult {
	node := &wfv1.NodeResult{Phase: wfv1.NodeRunning, Message: message(p.summary(a))}
	if !p.ended {
		return node
	}
	node.Phase = wfv1.NodeSucceeded
	if p.err != nil {
		node.Phase = wfv1.NodeFailed
	}
	count := func(name string, n int) wfv1.Parameter {
		return wfv1.Parameter{Name: name, Value: wfv1.AnyStringPtr(n)}
	}
	node.Outputs = &wfv1.Outputs{Parameters: []wfv1.Parameter{count(a.past(), p.done), count("skipped", p.skipped), count("remaining", p.remaining)}}
	return node
}

func (p progress) summary(a action) string {
	line := fmt.Sprintf("%s %d, skipped %d, remaining %d", a.past(), p.done, p.skipped, p.remaining)
	if p.err != nil {
		line = "podsweep: " + p.err.Error() + "; " + line
	}
	if p.waiting != "" {
		line += "; waiting for " + p.waiting
	} else if p.whySkipped != "" {
		line += "; skipped " + p.whySkipped
	}
	return line
}

func (a action) past() string {
	if a == deleteAction {
		return "deleted"
	}
	return "stopped"
}

// message makes text from a template or the cluster safe to show and to store.
func message(raw string) string { return text.Clip(text.Printable(raw), maxMessageBytes) }
