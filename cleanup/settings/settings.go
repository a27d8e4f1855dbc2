// Package settings has the operator's choices: as flags, in the config file, and as one podsweep publishes them for others to adopt.
// All of those follow from the table in this file.
package settings

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/settings/value"
	"github.com/podsweep/podsweep/cleanup/text"
	"github.com/podsweep/podsweep/executor"
)

// Settings are those of podsweep run. The table says what each means.
type Settings struct {
	Kubeconfig, Context string

	// Namespaces are watched one by one, so that a Role in each is enough.
	Namespaces, ExcludeNamespaces []string
	NamespaceSelector, Selector   string

	DryRun bool
	Policy
	MaxDeletes Cap
	// State is the state ConfigMap. One that is named must exist, and nothing is done until it has been read.
	// Without a name, one is made and read as far as the account may. Without a namespace there is none.
	State types.NamespacedName
	Argo  Argo

	Exec    executor.Options
	Workers int
	QPS     float32
	Burst   int

	LeaderElect bool
	Lease       types.NamespacedName

	Listen              string
	LogLevel, LogFormat string

	// Recipes are tried before the built-in ones. Only the config file has them.
	Recipes []executor.Recipe
}

// Policy is the settings that the rules read. A nil duration turns its feature off.
type Policy struct {
	Stop, GC     Mode
	TeamSettings bool
	StopOwned    bool

	KubeletStop        bool
	Claims             bool
	UnknownSidecarWait *time.Duration
	WaitTimeout        *time.Duration

	FailUnstartableAfter *time.Duration
	RetainSucceeded      *time.Duration
	RetainFailed         *time.Duration
	ForceDeleteLostAfter *time.Duration
}

// Argo says where the settings of Argo's controller come from. The pointers that are set win over its ConfigMap.
type Argo struct {
	Namespace, ConfigMap string

	InstanceID  *string
	DeleteDelay *time.Duration
	DeleteGrace *time.Duration
}

// Default serves every namespace, and enforces both stops and GC.
func Default() Settings {
	return Settings{
		Policy:  Policy{Stop: Enforce, GC: Enforce, TeamSettings: true, KubeletStop: true, Claims: true, UnknownSidecarWait: ptr.To(time.Hour)},
		Argo:    Argo{Namespace: "argo"},
		Exec:    executor.Options{Timeout: 10 * time.Second, Protocol: executor.Auto},
		Workers: 32, QPS: 50, Burst: 100,
		Listen: ":9477", LogLevel: "info", LogFormat: "text",
	}
}

// Group is a kind of setting. A command offers the flags of the groups that bear on it.
type Group int

// The groups. Those from ScopeGroup to ArgoGroup bear on decisions, and so are published.
const (
	ClusterGroup Group = iota
	ScopeGroup
	ModeGroup
	// StopGroup is also adopted by podsweep stop and the plugin.
	StopGroup
	// DeleteGroup is what makes podsweep delete or fail a pod that Argo would not.
	DeleteGroup
	CapGroup
	ArgoGroup
	ExecGroup
	PaceGroup
	// ProcessGroup is how one podsweep run goes about its work.
	ProcessGroup
	LogGroup
)

// setting is one flag, and the config key that is derived from it.
type setting struct {
	group Group
	// flag is the name, and after a space any shorthand.
	flag  string
	value value.Value
	help  string
}

// table is in the order of podsweep run --help. Its values read and write s.
func (s *Settings) table() []setting {
	return []setting{
		{ClusterGroup, "kubeconfig", value.String(&s.Kubeconfig),
			"kubeconfig `file`; else $KUBECONFIG, ~/.kube/config, or the pod's service account"},
		{ClusterGroup, "context", value.String(&s.Context),
			"kubeconfig context to use"},

		{ScopeGroup, "namespace n", value.Namespaces(&s.Namespaces),
			"serve only these namespaces (repeatable); all by default"},
		{ScopeGroup, "exclude-namespace", value.Namespaces(&s.ExcludeNamespaces),
			"leave these namespaces alone (repeatable)"},
		{ScopeGroup, "namespace-selector", value.Selector(&s.NamespaceSelector),
			"serve only namespaces whose labels match"},
		{ScopeGroup, "selector l", value.Selector(&s.Selector),
			"serve only pods whose labels match"},

		{ProcessGroup, "dry-run", value.Bool(&s.DryRun),
			"only log what would be done, and end with a report; needs only read rights"},
		{ModeGroup, "stop", value.OneOf(&s.Stop, Enforce, Observe, Off),
			"stop leftover containers; observe only logs what would be done"},
		{ModeGroup, "gc", value.OneOf(&s.GC, Enforce, Observe, Off),
			"label and delete finished pods; observe only logs what would be done"},
		{ModeGroup, "team-settings", value.Bool(&s.TeamSettings),
			"let annotations lower a mode to observe or off, set retention periods, fail steps that cannot start and set --stop-owned"},
		{ModeGroup, "stop-owned", value.Bool(&s.StopOwned),
			"suspend the Jobs and shut down the child workflows that a workflow was waiting for when it was stopped, terminated or past its deadline"},

		{StopGroup, "kubelet-stop", value.Bool(&s.KubeletStop),
			"when TERM fails, have the kubelet stop the container by patching its image"},
		{StopGroup, "claims", value.Bool(&s.Claims),
			"keep Argo from signalling the containers that podsweep stops, by their kill-cmd annotation, so that each gets one TERM"},
		{StopGroup, "unknown-sidecar-wait", value.OrOff(&s.UnknownSidecarWait, text.ParsePeriod),
			"how long a sidecar with no shell and no recipe may run after its step, or off for no limit; 1h by default"},
		{StopGroup, "wait-container-timeout", value.OrOff(&s.WaitTimeout, value.ParseTimeout),
			"stop a wait or supervisor container that still runs this long after its TERM, even during an upload; off by default"},

		{DeleteGroup, "fail-unstartable-after", value.OrOff(&s.FailUnstartableAfter, text.ParsePeriod),
			"fail a step that the kubelet has been unable to start for this long, so that retries and exit handlers run; off by default"},
		{DeleteGroup, "retain-succeeded", value.OrOff(&s.RetainSucceeded, text.ParsePeriod),
			"delete the pods that podGC keeps this long after their workflow succeeded, as in 7d, or at once with 0s; off by default"},
		{DeleteGroup, "retain-failed", value.OrOff(&s.RetainFailed, text.ParsePeriod),
			"delete the pods that podGC keeps this long after their workflow failed or errored; off by default"},
		{DeleteGroup, "force-delete-lost-after", value.OrOff(&s.ForceDeleteLostAfter, text.ParsePeriod),
			"force-delete a Terminating pod this long past its deadline, if its node is gone or not Ready; off by default"},
		{CapGroup, "max-deletes", value.Parsed("N/duration", &s.MaxDeletes, parseCap).NoDefault(),
			"allow this many deletes that Argo would not make, as in 500/1h, and then wait for podsweep resume; off by default"},
		{ProcessGroup, "state-configmap", value.ConfigMap(&s.State),
			"existing ConfigMap that holds the pause; by default podsweep makes one, if it may"},

		{ArgoGroup, "argo-namespace", value.Namespace(&s.Argo.Namespace),
			"namespace of the ConfigMap of Argo's controller"},
		{ArgoGroup, "argo-configmap", value.Name(&s.Argo.ConfigMap),
			"name of that ConfigMap; by default it is found by its usual name or labels"},
		{ArgoGroup, "instance-id", value.InstanceID(&s.Argo.InstanceID),
			"serve this Argo instance, or with '' the one with no ID; by default the ConfigMap's instanceID"},
		{ArgoGroup, "gc-delete-delay", value.OptionalDuration(&s.Argo.DeleteDelay),
			"delay for a podGC that names none; by default the ConfigMap's podGCDeleteDelayDuration, or 5s"},
		{ArgoGroup, "gc-grace-period", value.OptionalDuration(&s.Argo.DeleteGrace),
			"grace period of GC's deletes; by default the ConfigMap's podGCGracePeriodSeconds, or the pod's own"},

		{ExecGroup, "exec-timeout", value.Timeout(&s.Exec.Timeout),
			"time limit of one exec, from dial to close"},
		{ExecGroup, "exec-protocol", value.OneOf(&s.Exec.Protocol, executor.Auto, executor.SPDY, executor.WebSocket),
			"protocol for exec; auto tries SPDY, then WebSocket if that is refused or hangs"},
		{PaceGroup, "workers", value.Count(&s.Workers),
			"workers for execs, and 1.5 times as many for API requests"},
		{PaceGroup, "qps", value.Rate(&s.QPS),
			"requests per second to the API server, execs included; 0 means no limit"},
		{PaceGroup, "burst", value.Count(&s.Burst),
			"requests that may go at once, above --qps, after a quiet time"},

		{ProcessGroup, "leader-elect", value.Bool(&s.LeaderElect),
			"act only while holding a Lease, so that replicas can stand by"},
		{ProcessGroup, "leader-elect-namespace", value.Namespace(&s.Lease.Namespace),
			"namespace of the Lease; by default that of podsweep's pod, or of the context"},
		{ProcessGroup, "leader-elect-name", value.Name(&s.Lease.Name),
			"name of the Lease; derived from the scope and the modes by default"},
		{ProcessGroup, "listen", value.String(&s.Listen),
			"`address` of /metrics, /healthz and /readyz; '' turns them off"},
		{LogGroup, "log-level", value.OneOf(&s.LogLevel, "debug", "info", "warn", "error"),
			"lowest level to log; debug also says why a pod is left alone"},
		{LogGroup, "log-format", value.OneOf(&s.LogFormat, "text", "json"),
			"format of log lines"},
	}
}
