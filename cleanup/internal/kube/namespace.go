package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// Namespaces is the source of the Namespace of that name, or of all if the name is empty.
func Namespaces[T any](c *Client, name string, reduce func(*corev1.Namespace) T) Source[T] {
	if name == "" {
		return coreSource(c, Scope{}, "namespaces", reduce, func(result rest.Result) ([]corev1.Namespace, metav1.ListMeta, error) {
			var list corev1.NamespaceList
			err := result.Into(&list)
			return list.Items, list.ListMeta, err
		})
	}
	// A Role can grant a Namespace only to requests that have its name in their path, which a list with a field selector has not.
	return Source[T]{
		name: "namespaces", turns: c.pageTurns,
		page: func(ctx context.Context, _ metav1.ListOptions, add func(T)) (metav1.ListMeta, error) {
			var namespace corev1.Namespace
			err := c.core.Get().MaxRetries(0).Resource("namespaces").Name(name).Do(ctx).Into(&namespace)
			if absent(err, name) {
				return metav1.ListMeta{}, nil
			}
			if err == nil {
				add(reduce(&namespace))
			}
			return metav1.ListMeta{ResourceVersion: namespace.ResourceVersion}, err
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			// The object's own version may be too old to watch from. With none, the watch begins with the object as it is.
			options.ResourceVersion = ""
			return reducedWatch(ctx, Scope{}.request(c.core, "namespaces", options).Prefix("watch").Name(name), reduce)
		},
	}
}
