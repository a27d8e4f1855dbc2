package main

import (
	"github.com/spf13/pflag"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/executor"
)

// Each group of flags is bound by one function, so that every command that takes it spells it alike.

func bindScope(flags *pflag.FlagSet, c *cleanup.Config) {
	flags.VarP(namespaces(&c.Namespaces), "namespace", "n", "serve only these namespaces (repeatable); all by default")
	bindExcluded(flags, &c.ExcludeNamespaces)
	flags.Var(parsed("selector", &c.NamespaceSelector, parseSelector), "namespace-selector", "serve only namespaces whose labels match")
	flags.VarP(parsed("selector", &c.Selector, parseSelector), "selector", "l", "serve only pods whose labels match")
}

func bindExcluded(flags *pflag.FlagSet, excluded *[]string) {
	flags.Var(namespaces(excluded), "exclude-namespace", "leave these namespaces alone (repeatable)")
}

func bindArgo(flags *pflag.FlagSet, c *cleanup.ArgoConfig) {
	flags.Var(parsed("namespace", &c.Namespace, parseNamespace), "argo-namespace", "namespace of the ConfigMap of Argo's controller")
	flags.Var(parsed("name", &c.ConfigMap, parseObjectName), "argo-configmap", "name of that ConfigMap; by default it is found by its usual name or labels")
	flags.Var(optional("id", &c.InstanceID, parseLabelValue), "instance-id", "serve this Argo instance, or with '' the one with no ID; by default the ConfigMap's instanceID")
	flags.Var(optional("duration", &c.DeleteDelay, cleanup.ParseDuration), "gc-delete-delay", "delay for a podGC that names none; by default the ConfigMap's podGCDeleteDelayDuration, or 5s")
	flags.Var(optional("duration", &c.DeleteGrace, cleanup.ParseDuration), "gc-grace-period", "grace period of GC's deletes; by default the ConfigMap's podGCGracePeriodSeconds, or the pod's own")
}

func bindModes(flags *pflag.FlagSet, s *policy.Settings) {
	flags.Var(oneOf(&s.Stop, policy.Enforce, policy.Observe, policy.Off), "stop", "stop leftover containers; observe only logs what would be done")
	flags.Var(oneOf(&s.GC, policy.Enforce, policy.Observe, policy.Off), "gc", "label and delete finished pods; observe only logs what would be done")
	flags.BoolVar(&s.TeamSettings, "team-settings", s.TeamSettings, "let annotations lower a mode to observe or off, set retention periods and fail steps that cannot start")
}

func bindStopping(flags *pflag.FlagSet, s *policy.Settings) {
	flags.BoolVar(&s.KubeletStop, "kubelet-stop", s.KubeletStop, "when TERM fails, have the kubelet stop the container by patching its image")
	flags.BoolVar(&s.Claims, "claims", s.Claims, "keep Argo from signalling the containers that podsweep stops, by their kill-cmd annotation, so that each gets one TERM")
	flags.Var(orOff(&s.UnknownSidecarWait, cleanup.ParseDuration), "unknown-sidecar-wait", "how long a sidecar with no shell and no recipe may run after its step, or off for no limit; 1h by default")
	flags.Var(orOff(&s.WaitTimeout, parseTimeout), "wait-container-timeout", "stop a wait or supervisor container that still runs this long after its TERM, even during an upload; off by default")
}

func bindUnstartable(flags *pflag.FlagSet, s *policy.Settings) {
	flags.Var(orOff(&s.FailUnstartableAfter, cleanup.ParseDuration), "fail-unstartable-after", "fail a step that the kubelet has been unable to start for this long, so that retries and exit handlers run; off by default")
}

func bindRetention(flags *pflag.FlagSet, s *policy.Settings) {
	flags.Var(orOff(&s.RetainSucceeded, cleanup.ParseDuration), "retain-succeeded", "delete the pods that podGC keeps this long after their workflow succeeded, as in 7d, or at once with 0s; off by default")
	flags.Var(orOff(&s.RetainFailed, cleanup.ParseDuration), "retain-failed", "delete the pods that podGC keeps this long after their workflow failed or errored; off by default")
	flags.Var(orOff(&s.ForceDeleteLostAfter, cleanup.ParseDuration), "force-delete-lost-after", "force-delete a Terminating pod this long past its deadline, if its node is gone or not Ready; off by default")
}

func bindControl(flags *pflag.FlagSet, c *cleanup.Config) {
	flags.Var(unshown("N/duration", &c.MaxDeletes, parseCap), "max-deletes", "allow this many deletes that Argo would not make, as in 500/1h, and then wait for podsweep resume; off by default")
	flags.Var(unshown("[namespace/]name", &c.State, parseConfigMap), "state-configmap", "existing ConfigMap that holds the pause; by default podsweep makes one, if it may")
}

func bindExec(flags *pflag.FlagSet, o *executor.Options) {
	flags.Var(parsed("duration", &o.Timeout, parseTimeout), "exec-timeout", "time limit of one exec, from dial to close")
	flags.Var(oneOf(&o.Protocol, executor.Auto, executor.SPDY, executor.WebSocket), "exec-protocol", "protocol for exec; auto tries SPDY, then WebSocket if that is refused or hangs")
}

func bindPace(flags *pflag.FlagSet, c *cleanup.Config) {
	flags.Var(parsed("int", &c.Workers, parseCount), "workers", "workers for execs, and as many again for API requests")
	flags.Var(parsed("rate", &c.QPS, parseRate), "qps", "requests per second to the API server, execs included; 0 means no limit")
	flags.Var(parsed("int", &c.Burst, parseCount), "burst", "requests that may go at once, above --qps, after a quiet time")
}
