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
	flags.Var(parsed("name", &c.ConfigMap, parseObjectName), "argo-configmap", "name of that ConfigMap; found by its ending by default")
	flags.Var(optional("id", &c.InstanceID, parseLabelValue), "instance-id", "Argo instance to serve, in place of the ConfigMap's instanceID; '' for the one with no ID")
	flags.Var(optional("duration", &c.DeleteDelay, parseDuration), "gc-delete-delay", "default delay of podGC, in place of the ConfigMap's podGCDeleteDelayDuration")
	flags.Var(optional("duration", &c.DeleteGrace, parseDuration), "gc-grace-period", "grace period of GC's deletes, in place of the ConfigMap's podGCGracePeriodSeconds")
}

func bindModes(flags *pflag.FlagSet, s *policy.Settings) {
	flags.Var(oneOf(&s.Stop, policy.Enforce, policy.Observe, policy.Off), "stop", "whether to stop leftover containers, or only log what would be stopped")
	flags.Var(oneOf(&s.GC, policy.Enforce, policy.Observe, policy.Off), "gc", "whether to label and delete finished pods, or only log what would be")
	flags.BoolVar(&s.TeamSettings, "team-settings", s.TeamSettings, "let podsweep/* annotations make a mode milder, and set retention periods")
}

func bindStopping(flags *pflag.FlagSet, s *policy.Settings) {
	flags.BoolVar(&s.KubeletStop, "kubelet-stop", s.KubeletStop, "when TERM fails, have the kubelet stop the container by patching its image")
	flags.Var(orOff(&s.WaitTimeout, parseTimeout), "wait-container-timeout", "stop a wait or supervisor container that runs this long after its TERM, even in an upload; off by default")
}

func bindUnstartable(flags *pflag.FlagSet, s *policy.Settings) {
	flags.Var(orOff(&s.FailUnstartableAfter, parseDuration), "fail-unstartable-after", "fail a step that the kubelet has been unable to start for this long, so that retries and exit handlers run; off by default")
}

func bindRetention(flags *pflag.FlagSet, s *policy.Settings) {
	flags.Var(orOff(&s.RetainSucceeded, parseDuration), "retain-succeeded", "delete the pods that podGC keeps this long after their workflow succeeded, as in 7d, or at once with 0s; off by default")
	flags.Var(orOff(&s.RetainFailed, parseDuration), "retain-failed", "the same, after it failed or errored; off by default")
	flags.Var(orOff(&s.ForceDeleteLostAfter, parseDuration), "force-delete-lost-after", "force a Terminating pod this long past its deadline if its node is gone or not Ready; off by default")
}

func bindControl(flags *pflag.FlagSet, c *cleanup.Config) {
	flags.Var(unshown("N/duration", &c.MaxDeletes, parseCap), "max-deletes", "pause deletes by retention, by force and of leftovers, and --fail-unstartable-after, after this many in this time, as in 500/1h; off by default")
	flags.Var(unshown("[namespace/]name", &c.State, parseConfigMap), "state-configmap", "ConfigMap for the pause, which must exist; by default one is made, if the account may")
}

func bindExec(flags *pflag.FlagSet, o *executor.Options) {
	flags.Var(parsed("duration", &o.Timeout, parseTimeout), "exec-timeout", "time limit of one exec, from dial to close")
	flags.Var(oneOf(&o.Protocol, executor.Auto, executor.SPDY, executor.WebSocket), "exec-protocol", "auto is SPDY, then WebSocket if that is refused or stalls")
}

func bindPace(flags *pflag.FlagSet, c *cleanup.Config) {
	flags.Var(parsed("int", &c.Workers, parseCount), "workers", "workers for execs, and as many again for API requests")
	flags.Var(parsed("rate", &c.QPS, parseRate), "qps", "requests a second to the API server, execs included; 0 lifts the limit")
	flags.Var(parsed("int", &c.Burst, parseCount), "burst", "requests that may go at once after a lull")
}
