// Package config says which pods are served and how, and follows the part of that which is in Argo's ConfigMap.
package config

import (
	"strconv"
	"time"

	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
	"github.com/podsweep/podsweep/executor"
)

// Config says which pods a controller serves, and how. It is released as
// cleanup.Config, so it has no methods: they would be released with it.
type Config struct {
	// Namespaces are watched one by one, so that a Role in each is enough. None means all.
	Namespaces        []string
	ExcludeNamespaces []string
	// NamespaceSelector is a label selector on Namespaces.
	NamespaceSelector string
	// Selector is a label selector on pods.
	Selector string
	// OtherSelectors are those of the running podsweep that a command goes by. They select nothing here.
	OtherSelectors []string
	// Workflow, if set, confines the controller to the workflow of that name.
	Workflow string
	// Filter, if set, confines it to the pods for which it is true.
	Filter func(*argo.Pod) bool

	Argo Argo
	// Policy's Argo, Paused, Brake, Unpatchable, Kinds and Unclaiming are filled in by the controller.
	Policy policy.Settings
	State  State
	// MaxDeletes needs State.
	MaxDeletes Cap

	Exec executor.Options
	// Recipes are tried before the built-in ones.
	Recipes []executor.Recipe
	// Workers is the number in each lane of the pool.
	Workers int
	// QPS and Burst limit requests and execs together. A QPS of zero lifts the limit.
	QPS   float32
	Burst int
}

// Argo says where the settings of Argo's controller come from. The
// fields that are set win over its ConfigMap.
type Argo struct {
	Namespace string
	// ConfigMap is found by its name's ending if this is empty.
	ConfigMap string

	InstanceID  *string
	DeleteDelay *time.Duration
	DeleteGrace *time.Duration
}

// State says where the ConfigMap is that holds the pause and the count of the cap, and in which the controller publishes its settings.
type State struct {
	// Namespace is empty for a controller that has none.
	Namespace string
	// A ConfigMap that is named must exist, and nothing is done until it has been read.
	// Without a name, one is derived from the scope, and is made and read as far as the account may.
	Name string
}

// Cap limits the deletes that Argo itself would not make. The zero value is no limit.
type Cap struct {
	Deletes int
	Per     time.Duration
}

func (c Cap) String() string {
	if c.Deletes == 0 {
		return "off"
	}
	return strconv.Itoa(c.Deletes) + "/" + text.Duration(&c.Per)
}

// Default serves every namespace, and enforces both stops and GC.
func Default() Config {
	return Config{
		Argo:    Argo{Namespace: "argo"},
		Policy:  policy.Settings{Stop: policy.Enforce, GC: policy.Enforce, KubeletStop: true, Claims: true, UnknownSidecarWait: ptr.To(time.Hour), TeamSettings: true},
		Exec:    executor.Options{Timeout: 10 * time.Second, Protocol: executor.Auto},
		Workers: 32,
		QPS:     50,
		Burst:   100,
	}
}

// Writes is false when everything is only observed or off.
func Writes(c Config) bool { return c.Policy.Stop == policy.Enforce || c.Policy.GC == policy.Enforce }

// ReadsConfigMap is false when Argo's ConfigMap has nothing to add.
func ReadsConfigMap(c Config) bool {
	given := c.Argo
	gcGiven := !c.Policy.GC.On() || (given.DeleteDelay != nil && given.DeleteGrace != nil)
	return c.Policy.Demand == nil && (given.InstanceID == nil || !gcGiven)
}
