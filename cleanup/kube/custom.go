package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// customSource is that of one of Argo's resources. It does without Argo's typed client, which fails
// a whole list for one object that does not fit its types, and holds a whole page of them in memory.
func customSource[T any](c *Client, query Query, resource string, read func(json.RawMessage) (T, error), version func(T) string) Source[T] {
	request := func(options metav1.ListOptions) *rest.Request {
		return query.request(c.argo, resource, options)
	}
	return Source[T]{
		name: resource + "." + workflow.Group, turns: c.pageTurns,
		page: func(ctx context.Context, options metav1.ListOptions, add func(T)) (metav1.ListMeta, error) {
			body, err := request(options).Stream(ctx)
			if err != nil {
				return metav1.ListMeta{}, err
			}
			defer body.Close()
			return decodeList(json.NewDecoder(body), read, add)
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			// client-go does not throttle its own watches either.
			body, err := request(options).Throttle(nil).Stream(ctx)
			if err != nil {
				return nil, err
			}
			return watch.NewStreamWatcher(&customEvents[T]{body, json.NewDecoder(body), read, version}, errorReporter()), nil
		},
	}
}

func decodeList[T any](decoder *json.Decoder, read func(json.RawMessage) (T, error), add func(T)) (metav1.ListMeta, error) {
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
			object, err := read(data)
			if err == nil {
				add(object)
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

type customEvents[T any] struct {
	body    io.Closer
	decoder *json.Decoder
	read    func(json.RawMessage) (T, error)
	version func(T) string
}

func (e *customEvents[T]) Close() { _ = e.body.Close() }

func (e *customEvents[T]) Decode() (watch.EventType, runtime.Object, error) {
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
	object, err := e.read(event.Object)
	if err != nil {
		return "", nil, err
	}
	return event.Type, newItem(object, e.version(object)), nil
}
