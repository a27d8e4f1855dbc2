package kube

import (
	"context"
	"fmt"
	"slices"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
)

const parallelLookups = 16

// Named is the query for whichever object has that name.
func Named(namespace, name string) Query {
	return Query{Namespace: namespace, Fields: fields.OneTermEqualSelector("metadata.name", name).String()}
}

// FindPods turns names into pods, read live, in the order of their names. It lists
// rather than gets, so that an account that may only watch pods can use it.
func FindPods[T any](ctx context.Context, c *Client, namespace string, names []string, reduce func(*corev1.Pod) T) (pods []T, missing []string, err error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var queries []Query
	for _, name := range names {
		queries = append(queries, Named(namespace, name))
	}
	found, err := listEach(ctx, queries, func(query Query) Source[T] { return Pods(c, query, reduce) })
	if err != nil {
		return nil, nil, err
	}
	for i, name := range names {
		if len(found[i]) == 0 {
			missing = append(missing, name)
		}
	}
	return slices.Concat(found...), missing, nil
}

// Gather lists the objects of some names live, and perhaps others: one by one if they are few, and else by namespace or all at once.
// An empty name stands for the whole of its namespace.
func Gather[T any](ctx context.Context, names []types.NamespacedName, source func(Query) Source[T]) ([]T, error) {
	named, whole := sets.New[Query](), sets.New[Query]()
	for _, name := range names {
		if whole.Insert(Query{Namespace: name.Namespace}); name.Name == "" {
			named.Insert(Query{Namespace: name.Namespace})
		} else {
			named.Insert(Named(name.Namespace, name.Name))
		}
	}
	queries := []Query{{}}
	if len(named) <= parallelLookups {
		queries = named.UnsortedList()
	} else if len(whole) <= parallelLookups {
		queries = whole.UnsortedList()
	}
	found, err := listEach(ctx, queries, source)
	return slices.Concat(found...), err
}

func listEach[T any](ctx context.Context, queries []Query, source func(Query) Source[T]) ([][]T, error) {
	found := make([][]T, len(queries))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLookups)
	for i, query := range queries {
		group.Go(func() (err error) {
			found[i], _, err = source(query).List(ctx)
			return err
		})
	}
	return found, group.Wait()
}

// PodWarnings is the source of the Warning Events about pods. One that is not wanted comes as nil.
func PodWarnings(c *Client, namespace string, wanted func(*corev1.Event) bool) Source[*corev1.Event] {
	return events(c, Query{Namespace: namespace, Fields: fields.Set{"type": corev1.EventTypeWarning, "involvedObject.kind": "Pod"}.String()}, wanted)
}

func events(c *Client, query Query, wanted func(*corev1.Event) bool) Source[*corev1.Event] {
	keep := func(event *corev1.Event) *corev1.Event {
		if !wanted(event) {
			return nil
		}
		// The original would keep its whole page in memory.
		kept := *event
		kept.ManagedFields = nil
		return &kept
	}
	return builtinSource(c, c.core, query, "events", keep, func(result rest.Result) ([]corev1.Event, metav1.ListMeta, error) {
		var list corev1.EventList
		err := result.Into(&list)
		return list.Items, list.ListMeta, err
	})
}

// ServesWorkflows asks discovery, which needs no permission, whether Argo's CRD is installed.
func (c *Client) ServesWorkflows(ctx context.Context) (bool, error) {
	var list metav1.APIResourceList
	err := once(c.core.Get()).AbsPath("apis", wfv1.SchemeGroupVersion.String()).Do(ctx).Into(&list)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("discover %s: %w", wfv1.SchemeGroupVersion, err)
	}
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == workflow.WorkflowPlural }), nil
}
