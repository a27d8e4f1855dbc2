package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Argo hands a step to the agent before it saves the workflow, and nothing but the saved workflow shows
// that a daemon is no longer needed. The update that ends the daemon also adds the step's own node.

const (
	// statusLag is the time that Argo gets to save a workflow that cannot show whether it has.
	statusLag = 2 * time.Second
	// A workflow that plainly lacks the step gets a tenth of the step's timeout, up to longestSave.
	// The wait has to end, since Argo may have ended the step's node without telling the agent.
	longestSave = 30 * time.Second

	firstReread   = 50 * time.Millisecond
	longestReread = time.Second
)

// likeness is all that both a call and a node say of a step. Attempts of a retry have the same, and so may the rounds of a loop.
type likeness [sha256.Size]byte

func likenessOf(workflowUID, template string, inputs wfv1.Inputs) likeness {
	parts := []string{workflowUID, template}
	for _, parameter := range inputs.Parameters {
		parts = append(parts, parameter.Name, parameter.GetValue())
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q", parts))
}

// peers are the steps of one likeness. A call names no node, and the node of a step that has ended stays open until the
// very update that starts the next. So one open node proves nothing: there has to have been one for each step.
//
// A node that no read has found open leaves the count short for good, and its peers then wait for statusLag.
// The count starts anew with the process, so a restart just between two peers lets the second take the first's node.
type peers struct {
	mu    sync.Mutex
	steps int
	nodes sets.Set[string]
}

func (p *peers) join() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps++
}

// allSaved takes note of their open nodes.
func (p *peers) allSaved(open sets.Set[string]) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.nodes = p.nodes.Union(open)
	return len(open) > 0 && len(p.nodes) >= p.steps
}

// saveState is what a workflow shows of the update that started a step.
type saveState string

const (
	saved   saveState = "saved"
	unsaved saveState = "unsaved"
	// unclear may change with the next read, and hidden will not.
	unclear saveState = "unclear"
	hidden  saveState = "hidden"
)

// awaitSave reads the workflow until it shows that update, or until the time for it is up. It returns what the last read showed.
func awaitSave(ctx context.Context, r request, read func(context.Context) (json.RawMessage, error)) saveState {
	began, shown := time.Now(), unclear
	limit := func() time.Time {
		if shown == unsaved {
			return began.Add(max(statusLag, min(r.timeout/10, longestSave)))
		}
		return began.Add(statusLag)
	}
	for gap := firstReread; ctx.Err() == nil && time.Now().Before(limit()); gap = min(2*gap, longestReread) {
		if shown != hidden {
			bounded, cancel := context.WithDeadline(ctx, limit())
			// A read that fails changes nothing. If the fault lasts, the sweep meets it too and reports it.
			if data, err := read(bounded); err == nil {
				shown = saveStateOf(data, r)
			}
			cancel()
		}
		if shown == saved {
			break
		}
		select {
		case <-time.After(min(gap, time.Until(limit()))):
		case <-ctx.Done():
		}
	}
	return shown
}

// savedWorkflow names only the fields in use.
type savedWorkflow struct {
	Metadata metav1.ObjectMeta
	Spec     savedSpec
	Status   struct {
		Phase                      wfv1.WorkflowPhase
		Nodes                      map[string]savedNode
		CompressedNodes            string
		OffloadNodeStatusVersion   string
		StoredTemplates            map[string]savedTemplate
		StoredWorkflowTemplateSpec savedSpec
	}
}

type savedSpec struct {
	Shutdown  wfv1.ShutdownStrategy
	Templates []savedTemplate
}

type savedTemplate struct {
	Name   string
	Plugin map[string]json.RawMessage
}

type savedNode struct {
	Type                  wfv1.NodeType
	Phase                 wfv1.NodePhase
	TemplateName          string
	TemplateRef           *wfv1.TemplateRef
	Inputs                struct{ Parameters []wfv1.Parameter }
	SynchronizationStatus wfv1.NodeSynchronizationStatus
}

func saveStateOf(data json.RawMessage, r request) saveState {
	var w savedWorkflow
	if json.Unmarshal(data, &w) != nil || string(w.Metadata.UID) != r.workflow.UID || w.Status.Phase.Completed() {
		return hidden
	}
	// Offloaded nodes are out of reach, and to unpack compressed ones for each read can take longer than statusLag.
	if w.Status.OffloadNodeStatusVersion != "" || w.Status.CompressedNodes != "" {
		return hidden
	}

	anyOpen, alike := false, sets.New[string]()
	for id, node := range w.Status.Nodes {
		// A step that waits for a lock has its node long before the update that starts it.
		if node.Type != wfv1.NodeTypePlugin || node.Phase.Completed() || node.SynchronizationStatus.Waiting != "" {
			continue
		}
		anyOpen = true
		template := node.TemplateName
		if node.TemplateRef != nil {
			template = node.TemplateRef.Template
		}
		if likenessOf(r.workflow.UID, template, wfv1.Inputs{Parameters: node.Inputs.Parameters}) == r.likeness {
			alike.Insert(id)
		}
	}
	switch {
	case !anyOpen:
		return unsaved
	case w.Spec.Shutdown.Enabled():
		// Argo then makes nodes that it never hands over, which would pass for this step's.
		return unclear
	case r.template == "" || w.otherPluginHas(r.template):
		// So would the nodes of another plugin's template that is inline too, or has the same name.
		return unclear
	case r.peers.allSaved(alike):
		return saved
	}
	return unclear
}

func (w *savedWorkflow) otherPluginHas(name string) bool {
	templates := slices.Concat(w.Spec.Templates, w.Status.StoredWorkflowTemplateSpec.Templates)
	for _, template := range w.Status.StoredTemplates {
		templates = append(templates, template)
	}
	return slices.ContainsFunc(templates, func(t savedTemplate) bool { return t.Name == name && t.Plugin != nil && t.Plugin[pluginName] == nil })
}
