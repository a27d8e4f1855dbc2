package kube

import (
	"context"
	"fmt"
)

// NodeExists is false only if the API server says that there is no node of this name.
func (c *Client) NodeExists(ctx context.Context, name string) (bool, error) {
	err := once(c.core.Get()).Resource("nodes").Name(name).Do(ctx).Error()
	if absent(err, name) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read node %s: %w", name, err)
	}
	return true, nil
}
