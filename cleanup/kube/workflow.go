package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/nodes"
)

const acceptMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// Workflow is a workflow as it arrives: if it is large, without its nodes.
type Workflow struct {
	*argo.Workflow
	// Text is the nodes of a large one, until whoever holds it drops them. Sum tells whether two have the same.
	Text *nodes.Text
	Sum  uint64
}

// Large is true if the workflow came without its nodes.
func (w *Workflow) Large() bool { return w.Sum != 0 }

// A seed that nobody knows keeps anyone from crafting other nodes with the same sum.
var sumSeed = maphash.MakeSeed()

// ReadWorkflow decodes a workflow's JSON.
func ReadWorkflow(data json.RawMessage) (*Workflow, error) {
	head, text, err := argo.ReadWorkflow(data)
	if err != nil {
		return nil, err
	}
	w := &Workflow{Workflow: head, Text: text}
	if text != nil {
		w.Sum = maphash.Comparable(sumSeed, *text) | 1
	}
	return w, nil
}

// GetWorkflow reads a workflow live with all of its nodes, and returns nil if there is none of that name.
func (c *Client) GetWorkflow(ctx context.Context, namespace, name string) (*argo.Workflow, error) {
	w, err := c.RefreshWorkflow(ctx, namespace, name, nil)
	switch {
	case w == nil:
		return nil, err
	case w.Large():
		return w.WithNodes(w.Text.Read(nodes.All)), nil
	}
	return w.Workflow, nil
}

// RefreshWorkflow reads a workflow live, and returns nil if there is none of that name.
// If known is still its newest version, only the metadata travels and known is returned.
func (c *Client) RefreshWorkflow(ctx context.Context, namespace, name string, known *Workflow) (*Workflow, error) {
	for _, accept := range []string{acceptMetadata, runtime.ContentTypeJSON} {
		if accept == acceptMetadata && known == nil {
			continue
		}
		result := once(c.argo.Get()).Namespace(namespace).Resource(workflow.WorkflowPlural).Name(name).SetHeader("Accept", accept).Do(ctx)
		if err := result.Error(); absent(err, name) {
			return nil, nil
		} else if err != nil {
			return nil, fmt.Errorf("read workflow %s/%s: %w", namespace, name, err)
		}
		data, _ := result.Raw()
		live, err := ReadWorkflow(data)
		switch {
		case err != nil:
			return nil, fmt.Errorf("read workflow %s/%s: %w", namespace, name, err)
		case live.Name != name:
		case accept != acceptMetadata:
			return live, nil
		case live.UID == known.UID && live.ResourceVersion == known.ResourceVersion:
			return known, nil
		}
	}
	return nil, fmt.Errorf("read workflow %s/%s: the reply is not that workflow", namespace, name)
}

// WorkflowJSON reads a workflow live, and leaves the decoding to the caller.
func (c *Client) WorkflowJSON(ctx context.Context, namespace, name string) (json.RawMessage, error) {
	data, err := once(c.argo.Get()).Namespace(namespace).Resource(workflow.WorkflowPlural).Name(name).DoRaw(ctx)
	if err != nil {
		return nil, fmt.Errorf("read workflow %s/%s: %w", namespace, name, err)
	}
	return data, nil
}

// Workflows is the source of the workflows that a query selects.
func (c *Client) Workflows(query Query) Source[*Workflow] {
	return customSource(c, query, workflow.WorkflowPlural, ReadWorkflow, func(w *Workflow) string { return w.ResourceVersion })
}

// Crons is the same for CronWorkflows.
func (c *Client) Crons(query Query) Source[*argo.Cron] {
	return customSource(c, query, workflow.CronWorkflowPlural, argo.ReadCron, func(cron *argo.Cron) string { return cron.ResourceVersion })
}
