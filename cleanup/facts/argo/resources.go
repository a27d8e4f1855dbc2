package argo

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
)

// Resources are requests, as the scheduler counts them.
type Resources struct {
	CPU         float64 `json:"cpu"`
	MemoryBytes float64 `json:"memoryBytes"`
	GPU         float64 `json:"gpu"`
}

// Plus returns the sum with a multiple of other, which may be nil.
func (r Resources) Plus(other *Resources, times float64) Resources {
	if other == nil {
		return r
	}
	return Resources{r.CPU + times*other.CPU, r.MemoryBytes + times*other.MemoryBytes, r.GPU + times*other.GPU}
}

// reserved is that of all containers: the scheduler frees nothing, not even the GPU of a main that has exited, until the pod has ended.
func reserved(pod *corev1.Pod) *Resources {
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
	r := &Resources{CPU: requests.Cpu().AsApproximateFloat64(), MemoryBytes: requests.Memory().AsApproximateFloat64()}
	for name, quantity := range requests {
		if isGPU(string(name)) {
			r.GPU += quantity.AsApproximateFloat64()
		}
	}
	return r
}

// isGPU counts a slice of a GPU as one, and leaves out resources such as nvidia.com/gpumem.
func isGPU(name string) bool {
	return strings.HasSuffix(name, "/gpu") || strings.HasSuffix(name, "/gpu.shared") || strings.HasPrefix(name, "nvidia.com/mig-") ||
		name == "gpu.intel.com/i915" || name == "gpu.intel.com/xe"
}
