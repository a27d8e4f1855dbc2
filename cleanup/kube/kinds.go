package kube

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/podsweep/podsweep/cleanup/facts/owned"
)

// Kinds reads objects of any kind that the cluster serves. It asks once which those are, and only if it has to.
type Kinds struct {
	client *Client
	mapper func() (meta.RESTMapper, error)
}

// Kinds makes no request.
func (c *Client) Kinds() *Kinds {
	return &Kinds{client: c, mapper: sync.OnceValues(func() (meta.RESTMapper, error) {
		config := rest.CopyConfig(c.limited)
		config.Timeout = requestTimeout
		server, err := discovery.NewDiscoveryClientForConfig(config)
		if err != nil {
			return nil, err
		}
		groups, err := restmapper.GetAPIGroupResources(server)
		return restmapper.NewDiscoveryRESTMapper(groups), err
	})}
}

// Source returns what lists a kind. That is nil for one that is in no namespace, as no workflow can own it.
func (k *Kinds) Source(kind schema.GroupKind) (func(Query) Source[*owned.Object], error) {
	switch kind {
	case owned.JobKind:
		return k.client.Jobs, nil
	case owned.WorkflowKind:
		return k.client.WorkflowObjects, nil
	}
	mapper, err := k.mapper()
	if err != nil {
		return nil, fmt.Errorf("discover the cluster's kinds: %w", err)
	}
	mapping, err := mapper.RESTMapping(kind)
	if err != nil || mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return nil, err
	}
	objects, err := metadata.NewForConfig(k.client.limited)
	if err != nil {
		return nil, err
	}
	return func(query Query) Source[*owned.Object] {
		return Source[*owned.Object]{
			name: mapping.Resource.GroupResource().String(),
			page: func(ctx context.Context, options metav1.ListOptions, add func(*owned.Object)) (metav1.ListMeta, error) {
				options.FieldSelector = query.Fields
				list, err := objects.Resource(mapping.Resource).Namespace(query.Namespace).List(ctx, options)
				if err != nil {
					return metav1.ListMeta{}, err
				}
				for i := range list.Items {
					add(owned.Read(kind, &list.Items[i].ObjectMeta))
				}
				return list.ListMeta, nil
			},
		}
	}, nil
}
