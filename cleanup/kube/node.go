package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// GetNode returns nil only if the API server says that there is no node of this name.
func (c *Client) GetNode(ctx context.Context, name string) (*corev1.Node, error) {
	var node corev1.Node
	err := once(c.core.Get()).Resource("nodes").Name(name).Do(ctx).Into(&node)
	if absent(err, name) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read node %s: %w", name, err)
	}
	return &node, nil
}

// Hosts is the source of the cluster nodes that a query selects.
func (c *Client) Hosts(query Query) Source[*argo.Host] {
	return builtinSource(c, c.core, query, "nodes", argo.ReadHost, func(result rest.Result) ([]corev1.Node, metav1.ListMeta, error) {
		var list corev1.NodeList
		err := result.Into(&list)
		return list.Items, list.ListMeta, err
	})
}

// HostLost reports whether a Kubernetes node is gone or says that it is not Ready.
func (c *Client) HostLost(ctx context.Context, name string) (bool, error) {
	node, err := c.GetNode(ctx, name)
	if node == nil {
		return err == nil, err
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status != corev1.ConditionTrue, nil
		}
	}
	return false, nil
}
