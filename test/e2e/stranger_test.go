//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// These tests are about sidecars that have no shell, and that no recipe names.

const listeningProxy = `{name: proxy, image: "` + cluster.SidecarImage + `", ports: [{containerPort: 9000}]}`

func awaitLearned(e *testenv.Env, habit string) {
	e.Await("podsweep to store "+habit, func() bool {
		return strings.Contains(e.Kubectl("get", "configmaps", "--selector=podsweep/state", "--output=jsonpath={.items[*].data.sidecars}"), habit)
	})
}

// make e2e-wide has the same in real minutes.
func TestACollectorWithNoShellReportsHoweverLongItTakes(t *testing.T) {
	e := parallel(t)
	loadCollectorImage(t)
	startRealArgo(e, false)
	podsweep := e.StartPodsweep()
	submit := func(name string, changes ...func(*wfv1.Workflow)) string {
		return e.Submit(meshed, append(changes, testenv.Named(name), withSidecars(collector("collector", collectorImage)))...)
	}
	reports := func(name string) {
		stopOpenGateOf(e, name, "collector")
		assert.Zero(t, argo.StopRecordOf(e.AwaitPod(name, stopPodEnded), "collector").KubeletStop, name)
		assert.Contains(t, e.Logs(name, "collector"), "reported", name)
	}
	first, sharing := submit("first", withGrace(1)), submit("sharing", withPodSpec("shareProcessNamespace: true"))
	for _, name := range []string{first, sharing} {
		e.Outlive(name, "collector", 100*time.Second)
	}
	e.Consistently("the collectors are left alone", 3*time.Second, func() bool { return len(podsweep.Proxy.Requests(imagePatches)) == 0 })
	assert.Contains(t, newCLIUser(t, e, cliRules()).run(3, "stop", first).Stderr, "may still be at work (collector)")
	reports(first)
	reports(sharing)

	awaitLearned(e, `"finishes":true`)
	podsweep.Kill()
	podsweep = e.StartPodsweep("--log-level=debug")
	slow := submit("slow")
	e.Outlive(slow, "collector", 2*time.Hour)
	podsweep.AwaitOutput(`"pod":"slow"`, "LeftToFinish")
	assert.Contains(t, asOperator(t, e, "report"), `- {container: "collector", image: "`+collectorImage+`", stop: never}`)
	reports(slow)
}

func TestOnlyTheFirstProxyWithNoShellWaits(t *testing.T) {
	e := parallel(t)
	other := testenv.New(t, shared)
	account := e.NewAccount(testenv.PodsweepRules())
	account.Grant(other.Namespace, testenv.PodsweepRules())
	startRealArgo(e, false)
	other.StartArgo()
	podsweep := e.StartPodsweepWith(testenv.Options{Account: account, Args: []string{"--namespace", other.Namespace}})
	// No step here may wait for its grace, which is longer than the test.
	proxied := []func(*wfv1.Workflow){withSidecars(listeningProxy), withGrace(599)}
	first := e.Submit(meshed, proxied...)

	const until = `proxy may run until 20\S+Z; the recipe \{container: proxy, stop: kubelet\} ends this wait`
	assert.Regexp(t, until, awaitWorkflowEvent(e, first, "Wait").Message)
	status := asOperator(t, e, "status", first, "--output=wide")
	assert.Regexp(t, `Planned +KubeletStop +in (9m|10m)`, status)
	assert.Regexp(t, until, status)
	e.Outlive(first, "proxy", 10*time.Minute)
	e.AwaitPod(first, stopPodEnded)

	awaitLearned(e, `"outlivedSeconds":600`)
	podsweep.Restart()
	second, foreign := e.Submit(meshed, proxied...), other.Submit(meshed, proxied...)
	assert.NotZero(t, argo.StopRecordOf(meshedSucceeds(t, e, second), "proxy").KubeletStop)
	assert.Equal(t, 1, terms(e, second, "proxy"))
	recipes := regexp.MustCompile(`(?m)^  - .*`).FindAllString(asOperator(t, e, "report"), -1)
	assert.Equal(t, []string{`  - {container: "proxy", image: "` + cluster.SidecarImage + `", stop: kubelet}`}, recipes)

	assert.Regexp(t, until, awaitWorkflowEvent(other, foreign, "Wait").Message, "one namespace teaches nothing about another")
	other.Shutdown(foreign, wfv1.ShutdownStrategyTerminate)
	other.AwaitPod(foreign, stopPodEnded)
}

const restrictedContext = `{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`

func underKueue(w *wfv1.Workflow) {
	w.Spec.Templates[0].Metadata.Labels = map[string]string{"kueue.x-k8s.io/managed": "true"}
}

// make e2e-wide has the same with the real Kueue.
func TestAProxyWithNoShellGetsTERMWhereItsImageMayNotBePatched(t *testing.T) {
	e := parallel(t)
	if !testenv.Initless() {
		// What stands in for an image volume on this cluster is not restricted.
		e.Kubectl("label", "namespace", e.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	}
	refuseImagePatches(e, "only signed images")
	e.StartArgoWith(testenv.ArgoOptions{
		Options: testenv.Options{Env: []string{testenv.RealPace}}, Config: map[string]string{"executor": "{securityContext: " + restrictedContext + "}"},
	})
	podsweep := e.StartPodsweep()
	restricted := []func(*wfv1.Workflow){
		withPodSpec("securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}\ncontainers: [{name: main, securityContext: " + restrictedContext + "}]"),
		withSidecars(`{name: proxy, image: "` + cluster.SidecarImage + `", ports: [{containerPort: 9000}],
			securityContext: {runAsUser: 2000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}`),
	}
	queued, policed := e.Submit(meshed, append(restricted, underKueue)...), e.Submit(meshed, restricted...)
	e.Outlive(queued, "proxy", 10*time.Minute)

	for _, name := range []string{queued, policed} {
		pod := meshedSucceeds(t, e, name)
		assert.Len(t, pod.Spec.EphemeralContainers, 1, name)
		assert.Equal(t, 1, terms(e, name, "proxy"), name)
		awaitWorkflowEvent(e, name, "EphemeralTerm")
	}
	assert.Empty(t, podsweep.Proxy.Requests(imagePatches))
}

func TestAnEphemeralContainerThatFailsIsReportedAndNotAddedAgain(t *testing.T) {
	const image = "podsweep.test/odd-user:1"
	e := parallel(t)
	require.NoError(t, shared.LoadImage(t.Context(), cluster.Image{
		Name: image, Files: map[string]string{"/sidecar": shared.Programs.Built + "/sidecar"}, Entrypoint: []string{"/sidecar"}, User: "4321",
	}))
	e.StartArgo()
	podsweep := e.StartPodsweep("--unknown-sidecar-wait=0s", "--kubelet-stop=false")
	// Only the image says who runs these, and containerd 1 does not tell. Root may signal anyone, and no other user can.
	asRoot := e.Submit(meshed, withSidecars(`{name: proxy, image: "`+image+`"}`))
	name := e.Submit(meshed, withSidecars(`{name: proxy, image: "`+image+`", securityContext: {runAsNonRoot: true}}`))

	assert.Regexp(t, "no ephemeral container could send TERM: it exited with 64.*not permitted", e.AwaitEvent(name, "KubeletStopDisabled").Message)
	meshedSucceeds(t, e, asRoot)
	added := apiproxy.Is("patch", "pods/ephemeralcontainers").Named(name)
	before := len(podsweep.Proxy.Requests(added))
	require.Positive(t, before)
	podsweep.Restart()
	e.Await("the pod to be found stuck again", func() bool { return podsweep.Metric("podsweep_stuck_pods") == 1 })
	assert.Len(t, podsweep.Proxy.Requests(added), before)
	assert.Equal(t, ptr.To[int64](65532), e.AwaitPod(name, func(pod *corev1.Pod) bool { return !claimed("proxy")(pod) }).Spec.EphemeralContainers[0].SecurityContext.RunAsUser)
}
