//go:build e2e

package e2e

import (
	"slices"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// forgetfulInjector looks for its proxy only among the containers. If it is not there, it adds the proxy and makes the other changes.
func forgetfulInjector(image string, others func(*corev1.PodSpec)) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		if !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == "proxy" }) {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy", Image: image})
			others(&pod.Spec)
		}
	}
}

// submitUnmeshed leaves the injection of the proxy to the test's own webhook.
func submitUnmeshed(e *testenv.Env) string {
	return e.Submit(meshed, func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Metadata.Annotations = map[string]string{nativeKey: "proxy"}
	})
}

func TestWebhookLetsAnInjectorInjectOnlyOnce(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	e.StartWebhook()
	port := corev1.EnvVar{Name: "PROXY_PORT", Value: "15001"}
	e.OnPodCreate(beforeOurs, forgetfulInjector(cluster.SidecarImage, func(spec *corev1.PodSpec) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "certs", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: "mesh"})
		for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				list[i].VolumeMounts = append(list[i].VolumeMounts, corev1.VolumeMount{Name: "certs", MountPath: "/certs"})
				list[i].Env = append(list[i].Env, port)
			}
		}
	}))

	name := submitUnmeshed(e)
	e.AwaitPhase(name, wfv1.WorkflowSucceeded)
	pod := e.Pod(name)
	assert.Equal(t, "proxy", pod.Annotations[movedKey])
	assert.Len(t, pod.Spec.ImagePullSecrets, 1)
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		assert.Len(t, slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return v != port }), 1, c.Name)
	}
}

func TestWebhookLetsAnEarlierMirrorRewriteTheSidecar(t *testing.T) {
	const unmirrored = "podsweep.test/unmirrored:1"
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	e.StartWebhook()
	e.OnPodCreate(beforeOurs+"1", func(pod *corev1.Pod) {
		for i := range pod.Spec.Containers {
			if c := &pod.Spec.Containers[i]; c.Image == unmirrored {
				c.Image = cluster.SidecarImage
			}
		}
	})
	e.OnPodCreate(beforeOurs+"2", forgetfulInjector(unmirrored, func(*corev1.PodSpec) {}))

	name := submitUnmeshed(e)
	inits := e.AwaitPod(name).Spec.InitContainers
	require.NotEmpty(t, inits)
	proxy := inits[len(inits)-1]
	require.Equal(t, "proxy", proxy.Name)
	require.Equal(t, cluster.SidecarImage, proxy.Image)
	e.AwaitPhase(name, wfv1.WorkflowSucceeded)
}

func withLogsSidecar(pod *corev1.Pod) {
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "logs", Image: cluster.SidecarImage})
}

func TestWebhookFollowsATeamsWordOnStops(t *testing.T) {
	t.Parallel()
	const left, native = "| main logs", "logs* | main"
	asking := func(t *testing.T, e *testenv.Env, stop string) (layout, noted string) {
		layout, pod := admittedStep(t, e, func(pod *corev1.Pod) {
			withLogsSidecar(pod)
			pod.Annotations["podsweep/stop"] = stop
		})
		return layout, pod.Annotations["podsweep/would-move"]
	}
	t.Run("on a pod", func(t *testing.T) {
		e := parallel(t)
		e.StartWebhook()
		for stop, wantNoted := range map[string]string{"off": "", "observe": "logs", "not understood": ""} {
			layout, noted := asking(t, e, stop)
			assert.Equal(t, left, layout, stop)
			assert.Equal(t, wantNoted, noted, stop)
		}
	})
	t.Run("unless teams have no say", func(t *testing.T) {
		e := parallel(t)
		e.StartWebhook("--config", "testdata/webhook/no-teams.yaml")
		layout, _ := asking(t, e, "off")
		assert.Equal(t, native, layout)
	})
	t.Run("as a label of a namespace", func(t *testing.T) {
		e := parallel(t)
		e.StartWebhook()
		e.Timeout = time.Minute
		e.Kubectl("label", "namespace", e.Namespace, "podsweep/stop=off")
		e.Await("the API server's cache to have the label", func() bool {
			layout, _ := admittedStep(t, e, withLogsSidecar)
			return layout == left
		})
		doctor := e.Run("podsweep", "doctor", "-n", e.Namespace, "--argo-namespace", e.Namespace)
		assert.Zero(t, doctor.Code, doctor.Stdout)
	})
}
