//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const chartNotArgos = "only pods that Argo made"

// confinedPods waits until the policy holds for one of the release's accounts, and returns that account's client.
func confinedPods(t *testing.T, e *testenv.Env, account string) coreclient.PodInterface {
	t.Helper()
	pods := asChartAccount(t, e, account).CoreV1().Pods(e.Namespace)
	other := finishedPod(e, "not-for-"+account).Name
	e.Await("the policy to take effect", func() bool {
		err := pods.Delete(t.Context(), other, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), chartNotArgos)
	})
	return pods
}

func TestChartCleansUpUnderItsAdmissionPolicy(t *testing.T) {
	e := parallel(t)
	startArgoWithFinalizer(e)
	installChart(t, e, "singleNamespace=true", "admissionPolicy.enabled=true")
	confinedPods(t, e, chartRelease)

	name := e.Submit("testdata/chart/deaf-sidecar.yaml")
	e.AwaitPhase(name, wfv1.WorkflowSucceeded)
	e.AwaitPodGone(name)
	log := e.Logs(chartPod(t, e, "controller"), "podsweep")
	assert.Contains(t, log, "action=KubeletStop")
	assert.NotContains(t, log, "ValidatingAdmissionPolicy")

	plain := e.CreatePod("testdata/cli/wrapped-pod.yaml")
	e.AwaitPod(plain, testenv.Running("main"))
	assert.Regexp(t, `PASS +Kubelet stop +podsweep's own admission policy keeps it from pod`,
		asOperator(t, e, "doctor", plain, "--argo-namespace", e.Namespace, "--as", "system:serviceaccount:"+e.Namespace+":"+chartRelease))
}

func TestChartAdmissionPolicyConfinesTheAccounts(t *testing.T) {
	e := parallel(t)
	installChart(t, e, "singleNamespace=true", "replicas=0", "admissionPolicy.enabled=true",
		"plugin.enabled=true", "plugin.allowDelete=true", "plugin.namespaces={"+e.Namespace+"}")
	confinedPods(t, e, "podsweep-executor-plugin")
	pods := confinedPods(t, e, chartRelease)
	patch := func(pod, body string) error {
		_, err := pods.Patch(t.Context(), pod, types.StrategicMergePatchType, []byte(body), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}

	t.Run("to the changes that podsweep makes", func(t *testing.T) {
		pod := e.CreateSteps(testenv.StepOptions{Pod: func(_ int, pod *corev1.Pod) {
			pod.Finalizers = []string{argo.StatusFinalizer, "example.com/other"}
		}}).Pods[0].Name
		image := func(list, container, image string) string {
			return fmt.Sprintf(`{"spec": {%q: [{"name": %q, "image": %q}]}}`, list, container, image)
		}
		stopped := argo.StoppedImages(cluster.BusyboxImage)
		for _, allowed := range []string{
			`{"metadata": {"labels": {"workflows.argoproj.io/completed": "true"}}}`,
			`{"metadata": {"annotations": {"stop.podsweep/main": "{}"}}}`,
			`{"metadata": {"$deleteFromPrimitiveList/finalizers": ["workflows.argoproj.io/status"]}}`,
			`{"spec": {"activeDeadlineSeconds": 1}}`,
			image("containers", "main", stopped[0]),
			image("containers", "main", stopped[1]),
		} {
			assert.NoError(t, patch(pod, allowed), allowed)
		}
		for refused, cause := range map[string]string{
			`{"metadata": {"labels": {"app": "web"}}}`:                                          "of the labels",
			`{"metadata": {"labels": {"workflows.argoproj.io/completed": "no"}}}`:               "of the labels",
			`{"metadata": {"labels": {"workflows.argoproj.io/workflow": null}}}`:                "of the labels",
			`{"metadata": {"annotations": {"workflows.argoproj.io/kill-cmd-main": "[]"}}}`:      "of the annotations",
			`{"metadata": {"annotations": {"workflows.argoproj.io/node-name": null}}}`:          "of the annotations",
			`{"metadata": {"$deleteFromPrimitiveList/finalizers": ["example.com/other"]}}`:      "of the finalizers",
			`{"metadata": {"finalizers": ["example.com/new"]}}`:                                 "of the finalizers",
			`{"metadata": {"ownerReferences": null}}`:                                           "pod's metadata",
			`{"spec": {"activeDeadlineSeconds": 60}}`:                                           "only to 1",
			image("containers", "main", cluster.SidecarImage):                                   "can never start",
			image("containers", "main", argo.StoppedImages(cluster.SidecarImage)[0]):            "can never start",
			image("containers", "main", argo.StoppedImages(cluster.SidecarImage)[1]):            "can never start",
			image("containers", "main", strings.Replace(stopped[1], "sha256:0", "sha256:1", 1)): "can never start",
			image("initContainers", "init", cluster.SidecarImage):                               "pod's spec",
		} {
			assert.ErrorContains(t, patch(pod, refused), cause, refused)
		}
	})

	t.Run("to a claim and its return", func(t *testing.T) {
		const command, claim = `["stop"]`, "claimed by podsweep"
		pod := e.CreateSteps(testenv.StepOptions{Small: true, Pod: func(_ int, pod *corev1.Pod) {
			maps.Copy(pod.Annotations, map[string]string{killCmd + "own": command, killCmd + "bare": claim, killCmd + "held": claim + "; was " + command})
		}}).Pods[0].Name
		set := func(container, value string) error {
			return patch(pod, fmt.Sprintf(`{"metadata": {"annotations": {%q: %s}}}`, killCmd+container, value))
		}
		for container, value := range map[string]string{
			"new": strconv.Quote(claim), "own": strconv.Quote("claimed late by podsweep; was " + command), "bare": "null", "held": strconv.Quote(command),
		} {
			assert.NoError(t, set(container, value), container)
		}
		for container, values := range map[string][]string{
			"new":  {strconv.Quote(claim + `; was ["rm"]`)},
			"own":  {"null", strconv.Quote(claim), strconv.Quote(claim + `; was ["rm"]`)},
			"bare": {strconv.Quote(`["rm"]`)},
			"held": {"null", strconv.Quote(`["rm"]`), strconv.Quote(claim + `; was ["rm"]`)},
		} {
			for _, value := range values {
				assert.ErrorContains(t, set(container, value), "of the annotations", "%s: %s", container, value)
			}
		}
	})

	t.Run("to the ephemeral container that sends TERM", func(t *testing.T) {
		pod := e.CreateSteps(testenv.StepOptions{}).Pods[0]
		add := func(change func(*corev1.EphemeralContainer)) error {
			sender, err := argo.EphemeralTerm(pod, "main")
			require.NoError(t, err)
			change(sender)
			body, err := json.Marshal(sender)
			require.NoError(t, err)
			_, err = pods.Patch(t.Context(), pod.Name, types.StrategicMergePatchType, fmt.Appendf(nil, `{"spec": {"ephemeralContainers": [%s]}}`, body),
				metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "ephemeralcontainers")
			return err
		}
		require.NoError(t, add(func(*corev1.EphemeralContainer) {}))
		for name, change := range map[string]func(*corev1.EphemeralContainer){
			"image":   func(c *corev1.EphemeralContainer) { c.Image = cluster.BusyboxImage },
			"command": func(c *corev1.EphemeralContainer) { c.Command = []string{"argoexec", "emissary", "sh"} },
			"args":    func(c *corev1.EphemeralContainer) { c.Args = []string{"--help"} },
			"env":     func(c *corev1.EphemeralContainer) { c.Env = []corev1.EnvVar{{Name: "PATH", Value: "/tmp"}} },
			"mount":   func(c *corev1.EphemeralContainer) { c.VolumeMounts = pod.Spec.Containers[0].VolumeMounts },
			"capability": func(c *corev1.EphemeralContainer) {
				c.SecurityContext.Capabilities.Add = []corev1.Capability{"SYS_PTRACE"}
			},
			"no context": func(c *corev1.EphemeralContainer) { c.SecurityContext = nil },
		} {
			assert.ErrorContains(t, add(change), "only the ephemeral container that sends TERM", name)
		}
	})

	t.Run("to the pods that podsweep takes for Argo's", func(t *testing.T) {
		component := func(name string) func(*corev1.Pod) {
			return func(pod *corev1.Pod) { pod.Labels[common.LabelKeyComponent] = name }
		}
		cases := []struct {
			name   string
			ours   bool
			change func(*corev1.Pod)
		}{
			{"step", true, func(*corev1.Pod) {}},
			{"orphaned-step", true, func(pod *corev1.Pod) { pod.OwnerReferences = nil }},
			{"real-agent", true, component("agent")},
			{"agent-by-label-alone", false, component("agent")},
			{"artifact-gc-by-label-alone", false, component("artifact-gc")},
			{"artifact-gc", true, func(pod *corev1.Pod) {
				component("artifact-gc")(pod)
				pod.OwnerReferences[0].Kind = "WorkflowArtifactGCTask"
				// This keeps the garbage collector from removing the pod, whose task does not exist.
				pod.Finalizers = []string{"example.com/hold"}
			}},
			{"no-labels", false, func(pod *corev1.Pod) { pod.Labels = nil }},
			{"no-node", false, func(pod *corev1.Pod) { pod.Annotations = nil }},
			{"label-of-another", false, func(pod *corev1.Pod) { pod.Labels[argo.WorkflowLabel] = "another" }},
			{"not-controlled", false, func(pod *corev1.Pod) { pod.OwnerReferences[0].Controller = ptr.To(false) }},
		}
		steps := e.CreateSteps(testenv.StepOptions{Count: len(cases), Small: true, Pod: func(i int, pod *corev1.Pod) {
			pod.Name = cases[i].name
			cases[i].change(pod)
		}})
		for i, c := range cases {
			require.Equal(t, c.ours, argo.ReadPod(steps.Pods[i], nil).Kind != argo.Foreign, c.name)
			for _, err := range []error{
				patch(c.name, `{"metadata": {"annotations": {"stop.podsweep/main": "{}"}}}`),
				pods.Delete(t.Context(), c.name, metav1.DeleteOptions{}),
			} {
				if c.ours {
					assert.NoError(t, err, c.name)
				} else {
					assert.ErrorContains(t, err, chartNotArgos, c.name)
				}
			}
		}
	})
}
