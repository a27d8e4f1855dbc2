package node

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// podCache holds the node's pods in one namespace, or in all.
type podCache struct {
	mu sync.Mutex
	// pods is nil until they have been listed.
	pods map[types.UID]*pod
}

func (c *podCache) replace(listed []*pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pods := make(map[types.UID]*pod, len(listed))
	for _, p := range listed {
		pods[p.uid] = p.following(c.pods[p.uid])
	}
	c.pods = pods
}

func (c *podCache) put(p *pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pods[p.uid] = p.following(c.pods[p.uid])
}

func (c *podCache) remove(uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pods, uid)
}

func (c *podCache) get(uid types.UID) (p *pod, listed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pods[uid], c.pods != nil
}
