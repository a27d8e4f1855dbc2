package kube

import (
	"context"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// Query selects objects. An empty namespace means all of them.
type Query struct {
	Namespace string
	Labels    string
	Fields    string
}

// Without leaves out the objects of some namespaces.
func (q Query) Without(namespaces []string) Query {
	for _, namespace := range namespaces {
		q.Fields = strings.TrimPrefix(q.Fields+","+fields.OneTermNotEqualSelector("metadata.namespace", namespace).String(), ",")
	}
	return q
}

func (q Query) request(client rest.Interface, resource string, options metav1.ListOptions) *rest.Request {
	options.LabelSelector, options.FieldSelector = q.Labels, q.Fields
	return client.Get().MaxRetries(0).NamespaceIfScoped(q.Namespace, q.Namespace != "").Resource(resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// Source lists and watches one resource, reducing each object to a T as it arrives.
type Source[T any] struct {
	name     string
	turns    pageTurns
	optional bool
	page     func(ctx context.Context, options metav1.ListOptions, add func(T)) (metav1.ListMeta, error)
	// watch yields events whose objects are *item[T], or *metav1.Status for errors.
	watch func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Pods is the source of a scope's pods.
func Pods[T any](c *Client, query Query, reduce func(*corev1.Pod) T) Source[T] {
	return builtinSource(c, c.core, query, "pods", reduce, func(result rest.Result) ([]corev1.Pod, metav1.ListMeta, error) {
		var list corev1.PodList
		err := result.Into(&list)
		return list.Items, list.ListMeta, err
	})
}

// ConfigMaps is the source of a scope's ConfigMaps.
func ConfigMaps[T any](c *Client, query Query, reduce func(*corev1.ConfigMap) T) Source[T] {
	return builtinSource(c, c.core, query, "configmaps", reduce, func(result rest.Result) ([]corev1.ConfigMap, metav1.ListMeta, error) {
		var list corev1.ConfigMapList
		err := result.Into(&list)
		return list.Items, list.ListMeta, err
	})
}

// builtinSource is that of one of Kubernetes' own resources.
func builtinSource[T, O any, P interface {
	*O
	metav1.Object
}](c *Client, client rest.Interface, query Query, resource string, reduce func(P) T, decode func(rest.Result) ([]O, metav1.ListMeta, error)) Source[T] {
	return Source[T]{
		name: resource, turns: c.pageTurns,
		page: func(ctx context.Context, options metav1.ListOptions, add func(T)) (metav1.ListMeta, error) {
			objects, meta, err := decode(query.request(client, resource, options).Do(ctx))
			for i := range objects {
				add(reduce(&objects[i]))
			}
			return meta, err
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return reducedWatch(ctx, query.request(client, resource, options), reduce)
		},
	}
}

func reducedWatch[T any, P metav1.Object](ctx context.Context, request *rest.Request, reduce func(P) T) (watch.Interface, error) {
	events, err := request.Watch(ctx)
	if err != nil {
		return nil, err
	}
	return mapWatch(ctx, events, func(event watch.Event) watch.Event {
		if object, ok := event.Object.(P); ok {
			event.Object = newItem(reduce(object), object.GetResourceVersion())
		}
		return event
	}), nil
}

// mapWatch is watch.Filter without its leak: that one blocks for good on an event
// that arrives as the reader leaves. This one ends with ctx.
func mapWatch(ctx context.Context, in watch.Interface, change func(watch.Event) watch.Event) watch.Interface {
	events := make(chan watch.Event)
	out := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer in.Stop()
		for event := range in.ResultChan() {
			select {
			case events <- change(event):
			case <-ctx.Done():
				return
			}
		}
	}()
	return out
}

// Trimming has each listed object passed to trim as it arrives, long before the list is whole.
func (s Source[T]) Trimming(trim func(T)) Source[T] {
	page := s.page
	s.page = func(ctx context.Context, options metav1.ListOptions, add func(T)) (metav1.ListMeta, error) {
		return page(ctx, options, func(object T) {
			trim(object)
			add(object)
		})
	}
	return s
}

// Optional is for a source that podsweep can do without. Follow then asks far less often while it has only ever been forbidden.
func (s Source[T]) Optional() Source[T] {
	s.optional = true
	return s
}

// Probe tries a list and a watch, and returns the verb that failed.
func (s Source[T]) Probe(ctx context.Context) (verb string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	meta, err := s.page(ctx, metav1.ListOptions{Limit: 1}, func(T) {})
	if err != nil {
		return "list", err
	}
	// A proxy such as nginx holds back the headers of a quiet watch until it ends.
	events, err := s.watch(ctx, metav1.ListOptions{Watch: true, ResourceVersion: meta.ResourceVersion, TimeoutSeconds: ptr.To[int64](1)})
	if err != nil {
		return "watch", err
	}
	events.Stop()
	return "", nil
}

// item carries a reduced object through client-go's reflector, which needs only its version.
type item[T any] struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	value T
}

func newItem[T any](value T, resourceVersion string) *item[T] {
	return &item[T]{ObjectMeta: metav1.ObjectMeta{ResourceVersion: resourceVersion}, value: value}
}

// DeepCopyObject shares the value, which is never changed.
func (i *item[T]) DeepCopyObject() runtime.Object { return newItem(i.value, i.ResourceVersion) }

func errorReporter() watch.Reporter {
	return apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
}
