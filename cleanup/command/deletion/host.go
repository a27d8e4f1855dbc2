package deletion

import (
	"context"
	"sync"

	"github.com/podsweep/podsweep/cleanup/kube"
)

// host is a Kubernetes node. Its pods share one, so that it is read once.
type host struct {
	name   string
	read   sync.Once
	isLost bool
}

func (h *host) lost(ctx context.Context, client *kube.Client) bool {
	h.read.Do(func() {
		// Many accounts may not read nodes, so an error only costs the short cut.
		h.isLost, _ = client.HostLost(ctx, h.name)
	})
	return h.isLost
}
