package kube

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// GetLease returns one with only its name if there is none.
func (c *Client) GetLease(ctx context.Context, name types.NamespacedName) (*coordinationv1.Lease, error) {
	var lease coordinationv1.Lease
	err := once(c.coordination.Get()).Namespace(name.Namespace).Resource("leases").Name(name.Name).Do(ctx).Into(&lease)
	if absent(err, name.Name) {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read Lease %s: %w", name, err)
	}
	return &lease, nil
}

// PutLease stores what GetLease has returned, unless someone else has written since.
func (c *Client) PutLease(ctx context.Context, lease *coordinationv1.Lease) error {
	request := c.coordination.Post()
	if lease.ResourceVersion != "" {
		request = c.coordination.Put().Name(lease.Name)
	}
	if err := once(request).Namespace(lease.Namespace).Resource("leases").Body(lease).Do(ctx).Error(); err != nil {
		return fmt.Errorf("write Lease %s/%s: %w", lease.Namespace, lease.Name, err)
	}
	return nil
}
