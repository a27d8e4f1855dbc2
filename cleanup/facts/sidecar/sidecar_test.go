package sidecar

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/executor"
)

const killCmd = "workflows.argoproj.io/kill-cmd-"

func traitsOf(container corev1.Container, annotations map[string]string, recipes ...executor.Recipe) Traits {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}
	return Of(pod, &container, recipes)
}

func TestKnownSidecarsAreRecognised(t *testing.T) {
	env := func(name, value string) []corev1.EnvVar { return []corev1.EnvVar{{Name: name, Value: value}} }
	const endpoint, cloudSQL = "LINKERD2_PROXY_SHUTDOWN_ENDPOINT_ENABLED", "example.com/cloud-sql-connectors/cloud-sql-proxy:2.14.1"
	proxy := func(stop executor.StopMode, exit Exit) Traits {
		return Traits{Stop: stop, Network: true, Known: true, OnTerm: exit}
	}
	plain := func(stop executor.StopMode) Traits { return Traits{Stop: stop, Known: true, OnTerm: ExitsZero} }
	for _, c := range []struct {
		container corev1.Container
		want      Traits
	}{
		{corev1.Container{Name: "istio-proxy"}, proxy(byExec, ExitsZero)},
		{corev1.Container{Name: "linkerd-proxy", Env: env(endpoint, "false")}, proxy(byKubelet, ExitsZero)},
		{corev1.Container{Name: "linkerd-proxy", Env: env(endpoint, "true")}, proxy(byExec, ExitsZero)},
		{corev1.Container{Name: "vault-agent"}, plain(byExec)},
		{corev1.Container{Name: "vault-agent", Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{}}}, plain(byKubelet)},
		{corev1.Container{Name: "sql", Image: "example.com/cloudsql-docker/gce-proxy:1.33.2"}, proxy(byKubelet, ExitsZero)},
		{corev1.Container{Name: "cloud-sql-proxy", Image: cloudSQL}, proxy(byKubelet, ExitsNonZero)},
		{corev1.Container{Name: "sql", Image: cloudSQL, Args: []string{"--exit-zero-on-sigterm"}}, proxy(byKubelet, ExitsZero)},
		{corev1.Container{Name: "csql-a", Image: cloudSQL, Env: env("CSQL_PROXY_EXIT_ZERO_ON_SIGTERM", "true")}, proxy(byKubelet, ExitsZero)},
		{corev1.Container{Name: "daprd"}, proxy(byKubelet, ExitsZero)},
		{corev1.Container{Name: "azwi-proxy"}, proxy(byKubelet, ExitsZero)},
		{corev1.Container{Name: "kuma-sidecar"}, proxy(byKubelet, ExitsNonZero)},
		{corev1.Container{Name: "consul-dataplane-web", Image: "hashicorp/consul-dataplane:1.6"}, proxy(byKubelet, ExitsNonZero)},
		{corev1.Container{Name: "logs", Image: "fluent/fluent-bit:3.2"}, plain(byKubelet)},
		{corev1.Container{Name: "traces", Image: "otel/opentelemetry-collector-contrib:0.120.0"}, plain(byKubelet)},
		{corev1.Container{Name: "gke-gcsfuse-sidecar"}, proxy(never, UnknownExit)},
		{corev1.Container{Name: "metrics-logger-and-collector"}, proxy(never, UnknownExit)},
		{corev1.Container{Name: "metrics-collector", Image: "example.com/katib/tfevent-metrics-collector:v0.18"}, proxy(never, UnknownExit)},
		{corev1.Container{Name: "metrics-collector", Image: "example.com/ours:1"}, Traits{}},
	} {
		got := traitsOf(c.container, nil)
		// The tests of policy.Natives cover these.
		got.Mesh, got.Native = false, NotNative
		assert.Equal(t, c.want, got, "%s %s", c.container.Name, c.container.Image)
	}
}

func TestAnnotationsComeFirstAndThenTheOperatorsRecipes(t *testing.T) {
	dapr := corev1.Container{Name: "daprd"}
	own := executor.Recipe{Container: "daprd", Stop: never}
	assert.Equal(t, Traits{Stop: never, Network: true, Known: true, OnTerm: ExitsZero}, traitsOf(dapr, nil, own))
	assert.Equal(t, Traits{Stop: byKubelet, Known: true}, traitsOf(corev1.Container{Name: "a"}, nil, executor.Recipe{Container: "a", Stop: byKubelet}))
	assert.Equal(t, byKubelet, traitsOf(dapr, nil, executor.Recipe{Container: "daprd", Network: true}).Stop, "this recipe does not say how it ends")
	assert.Equal(t, byExec, traitsOf(dapr, map[string]string{killCmd + "daprd": `["/quit"]`}, own).Stop)
	assert.Equal(t, never, traitsOf(dapr, nil, executor.Recipe{Container: "daprd", Command: []string{"true"}}).Stop)
	for list, want := range map[string]executor.StopMode{
		"daprd": never, "a,daprd": never, " a , daprd,\n": never, `["a", "daprd"]`: never, "daprd-2,my-daprd": byKubelet, "": byKubelet,
	} {
		assert.Equal(t, want, traitsOf(dapr, map[string]string{letFinishKey: list}).Stop, list)
	}
}

func TestARecipeThatSaysOnlyNativeChangesNothingElse(t *testing.T) {
	logs := corev1.Container{Name: "logs"}
	for _, native := range []bool{false, true} {
		first := executor.Recipe{Container: "logs", Native: &native}
		assert.False(t, traitsOf(logs, nil, first).Known, "it keeps the wait of a sidecar with no shell")
		assert.Equal(t, Traits{Stop: never, Known: true}, traitsOf(logs, nil, first, executor.Recipe{Container: "logs", Stop: never}))
	}
}

func TestOnlyAnAnnotationOrTheOperatorGivesAContainerItsOwnCommand(t *testing.T) {
	istio := corev1.Container{Name: "istio-proxy"}
	assert.False(t, traitsOf(istio, nil, executor.Recipe{Container: istio.Name, Network: true}).OwnCommand)
	assert.True(t, traitsOf(istio, nil, executor.Recipe{Container: istio.Name, Command: []string{"/quit"}}).OwnCommand)
	assert.True(t, traitsOf(istio, map[string]string{killCmd + istio.Name: `["/quit"]`}).OwnCommand)
}

func TestOnlyAKillCommandThatPlainlyDoesNothingLetsAContainerFinish(t *testing.T) {
	for command, nothing := range map[string]bool{
		`["true"]`: true, `["/bin/true", "%d"]`: true, `["echo", "not stopping"]`: true, `["/bin/busybox", "true"]`: true,
		`["sh", "-c", ":"]`: true, `["/bin/sh", "-c", "exit 0"]`: true, `["bash", "-c", "echo spared; sleep 1 && true"]`: true, `["sh", "-c", ""]`: true,
		`["sh", "-c", "echo quit > /run/control"]`: false, `["sh", "-c", "sleep 5; kill 1"]`: false, `["sh", "-c", "true && kill -%d 1"]`: false,
		`["sh", "-c", "echo $(kill 1)"]`: false, `["sh", "/stop.sh"]`: false, `["touch", "/tmp/done"]`: false, `["env", "A=1", "/quit"]`: false,
		`true`: false, `[]`: false,
	} {
		traits := traitsOf(corev1.Container{Name: "collector"}, map[string]string{killCmd + "collector": command})
		assert.Equal(t, nothing, traits.Stop == never, command)
	}
}
