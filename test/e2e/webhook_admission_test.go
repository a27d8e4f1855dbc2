//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// These tests put other webhooks around podsweep's. The prefixes say whether they are called before it or after.
const beforeOurs, afterOurs = "aaaa", "zzzzz"

// injector adds a sidecar with its init container and a volume for main, unless it finds the sidecar where it looks.
func injector(name string, looksAtInitContainers bool) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		spec, seen := &pod.Spec, pod.Spec.Containers
		if looksAtInitContainers {
			seen = slices.Concat(seen, spec.InitContainers)
		}
		if !slices.ContainsFunc(seen, func(c corev1.Container) bool { return c.Name == name }) {
			main := &spec.Containers[len(spec.Containers)-1]
			main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/" + name})
			spec.Containers = slices.Insert(spec.Containers, 0, corev1.Container{Name: name, Image: cluster.SidecarImage})
			spec.InitContainers = append(spec.InitContainers, corev1.Container{Name: name + "-init", Image: cluster.SidecarImage})
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		}
	}
}

// stripRestartPolicy is what a webhook does whose types are older than native sidecars.
func stripRestartPolicy(pod *corev1.Pod) {
	for i := range pod.Spec.InitContainers {
		pod.Spec.InitContainers[i].RestartPolicy = nil
	}
}

// admittedStep creates a step's pod in a dry run, and returns it with its layout.
func admittedStep(t *testing.T, e *testenv.Env, change func(*corev1.Pod)) (layout string, pod *corev1.Pod) {
	t.Helper()
	pod = argo.BlankStep("step")
	pod.Annotations[nativeKey] = "logs"
	pod.Spec.Containers = []corev1.Container{{Name: "main", Image: cluster.BusyboxImage}}
	change(pod)
	pod, err := e.Pods.Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)
	return layoutOf(pod), pod
}

// layoutOf describes a pod as "init containers | containers". A native sidecar has a star.
func layoutOf(pod *corev1.Pod) string {
	var words []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, []corev1.Container{{Name: "|"}}, pod.Spec.Containers) {
		if c.RestartPolicy != nil {
			c.Name += "*"
		}
		words = append(words, c.Name)
	}
	return strings.Join(words, " ")
}

func TestWebhookWorksWhicheverInjectorRunsFirst(t *testing.T) {
	t.Parallel()
	for name, register := range map[string]func(*testenv.Env){
		"both before": func(e *testenv.Env) {
			e.OnPodCreate(beforeOurs+"1", injector("logs", true))
			e.OnPodCreate(beforeOurs+"2", injector("istio-proxy", true))
		},
		"both after": func(e *testenv.Env) {
			e.OnPodCreate(afterOurs+"1", injector("logs", true))
			e.OnPodCreate(afterOurs+"2", injector("istio-proxy", true))
		},
		"one on each side": func(e *testenv.Env) {
			e.OnPodCreate(beforeOurs, injector("logs", true))
			e.OnPodCreate(afterOurs, injector("istio-proxy", true))
		},
		"they inject again": func(e *testenv.Env) {
			e.OnPodCreate(beforeOurs+"1", injector("logs", false))
			e.OnPodCreate(beforeOurs+"2", injector("istio-proxy", false))
		},
		"one strips the policy": func(e *testenv.Env) {
			e.OnPodCreate(beforeOurs+"1", injector("logs", true))
			e.OnPodCreate(beforeOurs+"2", injector("istio-proxy", true))
			e.OnPodCreate(beforeOurs+"3", stripRestartPolicy)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.StartWebhook()
			register(e)
			layout, pod := admittedStep(t, e, func(*corev1.Pod) {})
			assert.Equal(t, "logs-init istio-proxy-init istio-proxy* logs* | main", layout)
			assert.Equal(t, "istio-proxy,logs", pod.Annotations[movedKey])
			assert.Len(t, pod.Spec.Volumes, 3, "those of the sidecars, and the token's")
		})
	}
}

func TestWebhookSeesOnlyArgosPodsAndMayOnlyObserve(t *testing.T) {
	e := parallel(t)
	webhook := e.StartWebhook("--mode=observe")
	e.OnPodCreate(beforeOurs, injector("istio-proxy", true))
	layout, pod := admittedStep(t, e, func(*corev1.Pod) {})
	assert.Equal(t, "istio-proxy-init | istio-proxy main", layout)
	assert.Equal(t, "istio-proxy", pod.Annotations["podsweep/would-move"])
	assert.Positive(t, webhook.Metric(webhookReviews, "outcome=observed"))

	calls := webhook.Metric(webhookReviews)
	admittedStep(t, e, func(pod *corev1.Pod) { pod.Labels = nil })
	admittedStep(t, e, func(pod *corev1.Pod) { pod.Labels["workflows.argoproj.io/component"] = "agent" })
	admittedStep(t, testenv.New(t, shared), func(*corev1.Pod) {})
	assert.Equal(t, calls, webhook.Metric(webhookReviews), "the selectors keep other pods away")
	assert.Regexp(t, `WARN +Webhook +it answers .* only observes`, e.Run("podsweep", "doctor", "-n", e.Namespace, "--argo-namespace", e.Namespace).Stdout)
}

func TestWebhookIsCheckedByDoctor(t *testing.T) {
	e := parallel(t)
	doctor := func(code int) string {
		t.Helper()
		result := e.Run("podsweep", "doctor", "-n", e.Namespace, "--argo-namespace", e.Namespace)
		assert.Equal(t, code, result.Code, result.Stdout)
		return result.Stdout
	}
	assert.NotContains(t, doctor(0), "Webhook")
	webhook := e.StartWebhook()
	var strips, injects atomic.Bool
	e.OnPodCreate(afterOurs, func(pod *corev1.Pod) {
		if injects.Load() {
			injector("istio-proxy", false)(pod)
		}
		if strips.Load() {
			stripRestartPolicy(pod)
		}
	})
	e.Kubectl("label", "namespace", e.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	assert.Regexp(t, `PASS +Webhook .*\nSKIP +Native sidecars`, doctor(0))
	e.Kubectl("label", "namespace", e.Namespace, "pod-security.kubernetes.io/enforce-")

	creator := newCLIUser(t, e, append(cliRules(), testenv.Allow("pods", "create")))
	assert.Regexp(t, `PASS +Webhook`, creator.run(0, "doctor").Stdout)
	assert.Empty(t, listPods(t, e, ""))
	reader := newCLIUser(t, e, cliRules())
	reader.account.Grant(metav1.NamespaceAll, testenv.Rules{testenv.Allow("mutatingwebhookconfigurations.admissionregistration.k8s.io", "list")})
	assert.Regexp(t, `SKIP +Webhook +the account may not create pods`, reader.run(0, "doctor").Stdout)

	// This is the one kind of injector that podsweep has no answer to: it has the last word, and injects again.
	injects.Store(true)
	assert.Regexp(t, `FAIL +Webhook .*Duplicate value: "istio-proxy".*\n +remedy: .*sort after`, doctor(1))
	injects.Store(false)

	strips.Store(true)
	e.StartArgo()
	stripped := e.Submit(meshed, withAnnotation(nativeKey, "proxy"))
	e.AwaitPod(stripped, testenv.Running("proxy"))
	assert.Regexp(t, `FAIL +Webhook .*restartPolicy was then removed.*\n +remedy: .*sort after`, doctor(1))
	assert.EqualValues(t, "NativeStripped", reader.status()[stripped].Reason)

	strips.Store(false)
	old := strings.Contains(string(readFile(t, shared.Programs.ArgoSource, "workflow/controller/operator.go")), "init container has non-zero exit code")
	assert.Equal(t, old, strings.Contains(doctor(0), "a native sidecar's exit code fails the step"), "it warns of just the releases that have that check")

	webhook.Kill()
	assert.Regexp(t, `FAIL +Webhook +zzzz-podsweep\S+ left a pod`, doctor(1))
}
