package owned

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/text"
)

const longestTitle = 128

type workflowDocument struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     specDocument      `json:"spec"`
	Status   struct {
		Nodes           json.RawMessage          `json:"nodes"`
		CompressedNodes string                   `json:"compressedNodes"`
		Offloaded       string                   `json:"offloadNodeStatusVersion"`
		StoredSpec      *specDocument            `json:"storedWorkflowTemplateSpec"`
		StoredTemplates map[string]wfv1.Template `json:"storedTemplates"`
	} `json:"status"`
}

type specDocument struct {
	Shutdown    wfv1.ShutdownStrategy `json:"shutdown"`
	Templates   []wfv1.Template       `json:"templates"`
	Arguments   parameters            `json:"arguments"`
	PodMetadata wfv1.Metadata         `json:"podMetadata"`
}

type parameters struct {
	Parameters []wfv1.Parameter `json:"parameters"`
}

type nodeDocument struct {
	Name          string            `json:"name"`
	DisplayName   string            `json:"displayName"`
	Type          wfv1.NodeType     `json:"type"`
	Phase         wfv1.NodePhase    `json:"phase"`
	Message       string            `json:"message"`
	TemplateName  string            `json:"templateName"`
	TemplateScope string            `json:"templateScope"`
	TemplateRef   *wfv1.TemplateRef `json:"templateRef"`
	StartedAt     metav1.Time       `json:"startedAt"`
	FinishedAt    metav1.Time       `json:"finishedAt"`
	Inputs        parameters        `json:"inputs"`
}

func (n *nodeDocument) metFailure() bool { return strings.Contains(n.Message, "failure condition '") }

// ReadSteps finds the resource steps in a Workflow's JSON. cut is when it was shut down or reached its deadline, or zero.
func ReadSteps(data json.RawMessage, cut time.Time) (steps []*Step, _ error) {
	var document workflowDocument
	if err := kjson.Unmarshal(data, &document); err != nil {
		return nil, fmt.Errorf("the workflow cannot be read: %w", err)
	}
	status, spec := &document.Status, cmp.Or(document.Status.StoredSpec, &document.Spec)
	if status.Offloaded != "" {
		return nil, errors.New("its nodes are offloaded to a database")
	}
	templates, manifests := indexTemplates(spec.Templates, status.StoredTemplates), newManifestReader(&document.Metadata, spec.Arguments)
	err := nodes.Each(nodes.Text{Plain: string(status.Nodes), Compressed: status.CompressedNodes}, func(node *nodeDocument) {
		template := templates.of(node)
		if node.Type != wfv1.NodeTypePod || template == nil {
			return
		}
		step := &Step{
			Title: text.Clip(node.DisplayName, longestTitle), Ending: endingOf(node, cut, document.Spec.Shutdown), Started: node.StartedAt.Time, Finished: node.FinishedAt.Time,
			Team: podSettings(spec.PodMetadata, template.Metadata), metFailure: node.metFailure(),
		}
		if manifests.read(step, template.Resource, node.Inputs) {
			steps = append(steps, step)
		}
	})
	if err != nil {
		return nil, err
	}
	return steps, nil
}

func podSettings(all, own wfv1.Metadata) *team.Settings {
	meta := metav1.ObjectMeta{Labels: labels.Merge(all.Labels, own.Labels), Annotations: labels.Merge(all.Annotations, own.Annotations)}
	return team.Read(&meta)
}

// templates holds the resource templates of a workflow.
type templates struct {
	// named is by the keys of status.storedTemplates, and the workflow's own by their names. inline is by the name of the step.
	named, inline map[string]*wfv1.Template
}

func indexTemplates(own []wfv1.Template, stored map[string]wfv1.Template) templates {
	x, all := templates{map[string]*wfv1.Template{}, map[string]*wfv1.Template{}}, map[string]wfv1.Template{}
	for _, template := range own {
		all[template.Name] = template
	}
	maps.Copy(all, stored)
	addInline := func(name string, template *wfv1.Template) {
		if template == nil || template.Resource == nil {
			return
		}
		// With workflowTemplateRef, Argo stores the same template twice.
		if other := x.inline[name]; other != nil && !reflect.DeepEqual(other.Resource, template.Resource) {
			// A node does not say which of the two it has run.
			template = &wfv1.Template{Resource: &wfv1.ResourceTemplate{Action: create}}
		}
		x.inline[name] = template
	}
	for key, template := range all {
		if template.Resource != nil {
			x.named[key] = &template
		}
		for _, group := range template.Steps {
			for _, step := range group.Steps {
				addInline(step.Name, step.Inline)
			}
		}
		if template.DAG != nil {
			for _, task := range template.DAG.Tasks {
				addInline(task.Name, task.Inline)
			}
		}
	}
	return x
}

func (x templates) of(node *nodeDocument) *wfv1.Template {
	scope, _, _ := strings.Cut(node.TemplateScope, "/")
	switch ref := node.TemplateRef; {
	case ref != nil && ref.ClusterScope:
		return x.named[string(wfv1.ResourceScopeCluster)+"/"+ref.Name+"/"+ref.Template]
	case ref != nil:
		return x.named[string(wfv1.ResourceScopeNamespaced)+"/"+ref.Name+"/"+ref.Template]
	case node.TemplateName == "":
		// What follows the name is an item or an attempt.
		name, _, _ := strings.Cut(node.DisplayName, "(")
		return x.inline[name]
	case scope == "" || scope == string(wfv1.ResourceScopeLocal):
		return x.named[node.TemplateName]
	}
	return x.named[node.TemplateScope+"/"+node.TemplateName]
}
