package cleanup

import (
	"slices"
	"time"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/executor"
)

// Config says which pods a Controller serves, and how.
type Config struct {
	// Namespaces are watched one by one, so that a Role in each is enough. None means all.
	Namespaces        []string
	ExcludeNamespaces []string
	// Selector is a label selector on pods.
	Selector string
	// Workflow, if set, confines the controller to the workflow of that name.
	Workflow string
	// Filter, if set, confines it to the pods for which it is true.
	Filter func(*argo.Pod) bool

	Argo ArgoConfig
	// Policy's Argo and Paused are filled in by the controller.
	Policy policy.Settings

	Exec executor.Options
	// Recipes are tried before the built-in ones.
	Recipes []executor.Recipe
	// Workers is the number in each lane of the pool.
	Workers int
	// QPS and Burst limit requests and execs together. A QPS of zero lifts the limit.
	QPS   float32
	Burst int
}

// ArgoConfig says where the settings of Argo's controller come from. The
// fields that are set win over its ConfigMap.
type ArgoConfig struct {
	Namespace string
	// ConfigMap is found by its name's ending if this is empty.
	ConfigMap string

	InstanceID  *string
	DeleteDelay *time.Duration
	DeleteGrace *time.Duration
}

// DefaultConfig serves every namespace, and enforces both stops and GC.
func DefaultConfig() Config {
	return Config{
		Argo:    ArgoConfig{Namespace: "argo"},
		Policy:  policy.Settings{Stop: policy.Enforce, GC: policy.Enforce, KubeletStop: true},
		Exec:    executor.Options{Timeout: 10 * time.Second, Protocol: executor.Auto},
		Workers: 32,
		QPS:     50,
		Burst:   100,
	}
}

// scopes returns the namespaces to watch, where "" stands for all.
func (c *Config) scopes() []string {
	if len(c.Namespaces) == 0 {
		return []string{""}
	}
	return slices.DeleteFunc(sorted(c.Namespaces), func(n string) bool { return slices.Contains(c.ExcludeNamespaces, n) })
}

func (c *Config) podScope(namespace string) kube.Scope {
	labels := argo.WorkflowLabel
	if c.Workflow != "" {
		labels += "=" + c.Workflow
	}
	if c.Selector != "" {
		labels += "," + c.Selector
	}
	return kube.Scope{Namespace: namespace, Labels: labels}.Without(c.ExcludeNamespaces)
}

// workflowScope has no label selector, so a change of labels never looks like a deletion.
func (c *Config) workflowScope(namespace string) kube.Scope {
	scope := kube.Scope{Namespace: namespace}
	if c.Workflow != "" {
		scope = kube.Named(namespace, c.Workflow)
	}
	return scope.Without(c.ExcludeNamespaces)
}

func sorted(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
