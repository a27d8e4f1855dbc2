package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// GetNamespace reads one live.
func (c *Client) GetNamespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	var namespace corev1.Namespace
	if err := once(c.core.Get()).Resource("namespaces").Name(name).Do(ctx).Into(&namespace); err != nil {
		return nil, fmt.Errorf("read namespace %s: %w", name, err)
	}
	return &namespace, nil
}

// Namespaces is the source of the Namespace of that name, or of all if the name is empty.
func Namespaces[T any](c *Client, name string, reduce func(*corev1.Namespace) T) Source[T] {
	if name == "" {
		return builtinSource(c, c.core, Query{}, "namespaces", reduce, func(result rest.Result) ([]corev1.Namespace, metav1.ListMeta, error) {
			var list corev1.NamespaceList
			err := result.Into(&list)
			return list.Items, list.ListMeta, err
		})
	}
	// A Role can grant a Namespace only to requests that have its name in their path, which a list with a field selector has not.
	return Source[T]{
		name: "namespaces", turns: c.pageTurns,
		page: func(ctx context.Context, _ metav1.ListOptions, add func(T)) (metav1.ListMeta, error) {
			namespace, err := c.GetNamespace(ctx, name)
			if absent(err, name) {
				return metav1.ListMeta{}, nil
			}
			if err != nil {
				return metav1.ListMeta{}, err
			}
			add(reduce(namespace))
			return metav1.ListMeta{ResourceVersion: namespace.ResourceVersion}, nil
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			// The object's own version may be too old to watch from. With none, the watch begins with the object as it is.
			options.ResourceVersion = ""
			return reducedWatch(ctx, Query{}.request(c.core, "namespaces", options).Prefix("watch").Name(name), reduce)
		},
	}
}
