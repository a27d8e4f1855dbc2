package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"io"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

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
//
// It does without Argo's typed client, which fails a whole list for one workflow
// that does not fit its types, and holds a whole page of them in memory.
func (c *Client) Workflows(query Query) Source[*Workflow] {
	request := func(options metav1.ListOptions) *rest.Request {
		return query.request(c.argo, workflow.WorkflowPlural, options)
	}
	return Source[*Workflow]{
		name: workflow.WorkflowFullName, turns: c.pageTurns,
		page: func(ctx context.Context, options metav1.ListOptions, add func(*Workflow)) (metav1.ListMeta, error) {
			body, err := request(options).Stream(ctx)
			if err != nil {
				return metav1.ListMeta{}, err
			}
			defer body.Close()
			return decodeWorkflowList(json.NewDecoder(body), add)
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			// client-go does not throttle its own watches either.
			body, err := request(options).Throttle(nil).Stream(ctx)
			if err != nil {
				return nil, err
			}
			return watch.NewStreamWatcher(&workflowEvents{body: body, decoder: json.NewDecoder(body)}, errorReporter()), nil
		},
	}
}

func decodeWorkflowList(decoder *json.Decoder, add func(*Workflow)) (metav1.ListMeta, error) {
	var meta metav1.ListMeta
	err := within(decoder, '{', func() error {
		key, err := decoder.Token()
		switch {
		case err != nil:
			return err
		case key == "metadata":
			return decoder.Decode(&meta)
		case key != "items":
			return decoder.Decode(&json.RawMessage{})
		}
		var data json.RawMessage
		return within(decoder, '[', func() error {
			if err := decoder.Decode(&data); err != nil {
				return err
			}
			w, err := ReadWorkflow(data)
			if err == nil {
				add(w)
			}
			return err
		})
	})
	if err == nil && meta.ResourceVersion == "" {
		err = errors.New("the reply is not a list")
	}
	return meta, err
}

// within calls each for every member of the object or array that comes next.
func within(decoder *json.Decoder, open json.Delim, each func() error) error {
	if token, err := decoder.Token(); err != nil {
		return err
	} else if token != open {
		return fmt.Errorf("expected %q in the reply", open)
	}
	for decoder.More() {
		if err := each(); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

type workflowEvents struct {
	body    io.Closer
	decoder *json.Decoder
}

func (e *workflowEvents) Close() { _ = e.body.Close() }

func (e *workflowEvents) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	if err := e.decoder.Decode(&event); err != nil {
		return "", nil, err
	}
	if event.Type == watch.Error {
		var status metav1.Status
		return event.Type, &status, json.Unmarshal(event.Object, &status)
	}
	w, err := ReadWorkflow(event.Object)
	if err != nil {
		return "", nil, err
	}
	return event.Type, newItem(w, w.ResourceVersion), nil
}
