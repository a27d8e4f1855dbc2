package sidecar

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/executor"
)

// known is a recipe, with what podsweep has learnt from the sidecar's source.
type known struct {
	executor.Recipe
	onTerm Exit
	mesh   bool
	// native, if set, says whether it is safe as a native sidecar in this pod.
	native func(*corev1.Pod, *corev1.Container) bool
	// only, if set, narrows the match.
	only func(*corev1.Container) bool
}

func (k known) matches(container *corev1.Container) bool {
	return k.Matches(container) && (k.only == nil || k.only(container))
}

const (
	byExec    = executor.StopByExec
	byKubelet = executor.StopByKubelet
	never     = executor.StopNever

	cloudSQLImage = "*/cloud-sql-connectors/cloud-sql-proxy"
)

// builtIn is tried in order. docs/sidecars.md names the source of each, and executor.DefaultRecipes has the commands.
var builtIn = []known{
	{Recipe: executor.Recipe{Container: "istio-proxy", Stop: byExec, Network: true}, onTerm: ExitsZero, mesh: true, native: always},
	// With its shutdown endpoint off, Linkerd's command succeeds and does nothing.
	{Recipe: executor.Recipe{Container: "linkerd-proxy", Stop: byKubelet, Network: true}, onTerm: ExitsZero, mesh: true, native: withoutLinkerdCNI,
		only: withEnv("LINKERD2_PROXY_SHUTDOWN_ENDPOINT_ENABLED", "false")},
	{Recipe: executor.Recipe{Container: "linkerd-proxy", Stop: byExec, Network: true}, onTerm: ExitsZero, mesh: true, native: withoutLinkerdCNI},

	// It revokes its token in preStop, if at all, and an exec would skip that.
	{Recipe: executor.Recipe{Container: "vault-agent", Stop: byKubelet}, onTerm: ExitsZero, native: withInjectorsConfig, only: hasPreStop},
	{Recipe: executor.Recipe{Container: "vault-agent", Stop: byExec}, onTerm: ExitsZero, native: withInjectorsConfig},

	// Version 1 of the Cloud SQL proxy exits 0 once its clients have gone. Version 2 exits 143 unless told otherwise.
	{Recipe: executor.Recipe{Image: "*/cloudsql-docker/gce-proxy", Stop: byKubelet, Network: true}, onTerm: ExitsZero, native: always},
	{Recipe: executor.Recipe{Image: cloudSQLImage, Stop: byKubelet, Network: true}, onTerm: ExitsZero, native: notOperators, only: exitsZeroOnSigterm},
	{Recipe: executor.Recipe{Image: cloudSQLImage, Stop: byKubelet, Network: true}, onTerm: ExitsNonZero, native: notOperators},
	{Recipe: executor.Recipe{Container: "cloud-sql-proxy", Stop: byKubelet, Network: true}},

	// These exit 1 on a second TERM. The kubelet sends just one.
	{Recipe: executor.Recipe{Container: "daprd", Stop: byKubelet, Network: true}, onTerm: ExitsZero},
	{Recipe: executor.Recipe{Container: "azwi-proxy", Stop: byKubelet, Network: true}, onTerm: ExitsZero},

	// These drain for 30 s, which is all of the usual grace period, so they may be killed.
	{Recipe: executor.Recipe{Container: "kuma-sidecar", Stop: byKubelet, Network: true}, onTerm: ExitsNonZero, mesh: true, native: always},
	{Recipe: executor.Recipe{Container: "consul-dataplane", Stop: byKubelet, Network: true}, onTerm: ExitsNonZero, mesh: true, native: always},
	{Recipe: executor.Recipe{Image: "*/consul-dataplane", Stop: byKubelet, Network: true}, onTerm: ExitsNonZero, mesh: true, native: always},

	// These flush through the network as they stop.
	{Recipe: executor.Recipe{Image: "*/fluent-bit", Stop: byKubelet}, onTerm: ExitsZero},
	{Recipe: executor.Recipe{Container: "otc-container", Stop: byKubelet}, onTerm: ExitsZero, native: always},
	{Recipe: executor.Recipe{Image: "*/opentelemetry-collector", Stop: byKubelet}, onTerm: ExitsZero},
	{Recipe: executor.Recipe{Image: "*/opentelemetry-collector-contrib", Stop: byKubelet}, onTerm: ExitsZero},
	{Recipe: executor.Recipe{Image: "*/opentelemetry-collector-k8s", Stop: byKubelet}, onTerm: ExitsZero},

	// These end once every other container has. Network puts them beside the proxies, which would otherwise wait for them in turn.
	{Recipe: executor.Recipe{Container: "gke-gcsfuse-sidecar", Stop: never, Network: true}},
	{Recipe: executor.Recipe{Container: "metrics-logger-and-collector", Stop: never, Network: true}},
	{Recipe: executor.Recipe{Image: "*/file-metrics-collector", Stop: never, Network: true}},
	{Recipe: executor.Recipe{Image: "*/tfevent-metrics-collector", Stop: never, Network: true}},
}

func withEnv(name, value string) func(*corev1.Container) bool {
	return func(c *corev1.Container) bool {
		return slices.ContainsFunc(c.Env, func(env corev1.EnvVar) bool { return env.Name == name && env.Value == value })
	}
}

func hasPreStop(c *corev1.Container) bool { return c.Lifecycle != nil && c.Lifecycle.PreStop != nil }

func exitsZeroOnSigterm(c *corev1.Container) bool {
	words := slices.Concat(c.Command, c.Args)
	return slices.Contains(words, "--exit-zero-on-sigterm") || slices.Contains(words, "--exit-zero-on-sigterm=true") ||
		withEnv("CSQL_PROXY_EXIT_ZERO_ON_SIGTERM", "true")(c)
}

func always(*corev1.Pod, *corev1.Container) bool { return true }

// withoutLinkerdCNI holds back where Linkerd's CNI plugin sets up the pod. Before 1.5 that misses a native proxy, and traffic bypasses the mesh.
func withoutLinkerdCNI(pod *corev1.Pod, _ *corev1.Container) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == "linkerd-init" })
}

// withInjectorsConfig holds back where Vault's agent has a config of its own, which may say exit_after_auth.
func withInjectorsConfig(_ *corev1.Pod, c *corev1.Container) bool {
	return slices.ContainsFunc(c.Env, func(env corev1.EnvVar) bool { return env.Name == "VAULT_CONFIG" })
}

// notOperators holds back a proxy of the Cloud SQL operator. One that does not inject it as native deletes failing pods in which it misses it.
func notOperators(_ *corev1.Pod, c *corev1.Container) bool {
	return !strings.HasPrefix(c.Name, "csql-")
}
