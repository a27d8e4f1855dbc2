//go:build e2e

package main

import (
	"maps"
	"math/rand/v2"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	createdPods = 500
	// createGap lets the cluster finish with one pod before the next is timed.
	createGap = 10 * time.Millisecond

	movedKey   = "podsweep/moved"
	reviewTime = "podsweep_webhook_review_duration_seconds"
)

// podCreation times the create request for a step's pod, in a namespace without the webhook and in one with it, in random turns.
func (b *bench) podCreation() {
	envs := []*testenv.Env{b.env(), b.env()}
	webhook := envs[1].StartWebhook()
	for _, kind := range []struct {
		name        string
		annotations map[string]string
		moved       string
	}{
		{"a pod with a sidecar to move", map[string]string{"podsweep/native": "proxy", cluster.InjectAnnotation: `{name: proxy, image: "` + cluster.SidecarImage + `"}`}, "proxy"},
		{"a pod with no sidecar", nil, ""},
	} {
		models, took := []*corev1.Pod{modelStep(envs[0], kind.annotations), modelStep(envs[1], kind.annotations)}, make([]durations, 2)
		calls, own := webhook.Metric(reviewTime), webhook.Seconds(reviewTime)
		for range createdPods {
			for _, i := range rand.Perm(len(envs)) {
				time.Sleep(createGap)
				began := time.Now()
				pod, err := envs[i].Pods.Create(b.Context(), models[i], metav1.CreateOptions{})
				took[i] = append(took[i], time.Since(began))
				if b.must(err); i == 1 && pod.Annotations[movedKey] != kind.moved {
					b.Fatalf("the webhook moved %q in %s", pod.Annotations[movedKey], kind.name)
				}
			}
		}
		calls, own = webhook.Metric(reviewTime)-calls, webhook.Seconds(reviewTime)-own
		without, with := took[0].median(), took[1].median()
		b.note("Median time to create "+kind.name, "%.1f ms without the webhook, %.1f ms with it, in %.1f calls", 1e3*without.Seconds(), 1e3*with.Seconds(), calls/createdPods)
		b.atMost("podsweep's own time for a call, on average, for "+kind.name, 1e3*own/calls, 1, " ms")
	}
}

// modelStep is a pod as Argo submits it, which no scheduler takes.
func modelStep(e *testenv.Env, annotations map[string]string) (model *corev1.Pod) {
	e.CreateSteps(testenv.StepOptions{Pod: func(_ int, pod *corev1.Pod) { model = pod.DeepCopy() }})
	model.GenerateName, model.Name, model.Status, model.Spec.SchedulerName = model.Name+"-", "", corev1.PodStatus{}, "none"
	maps.Copy(model.Annotations, annotations)
	return model
}

// nativeSteps times whole workflows, as the kubelet starts and stops a native sidecar in rounds of its own.
func (b *bench) nativeSteps() {
	envs, took := []*testenv.Env{b.env(), b.env()}, make([]durations, 2)
	envs[0].StartArgo()
	envs[1].StartArgo()
	envs[1].StartWebhook()
	for range b.workflows {
		for _, i := range rand.Perm(len(envs)) {
			began := time.Now()
			name := envs[i].Submit(b.testdata("meshed.yaml"))
			envs[i].AwaitPhase(name, wfv1.WorkflowSucceeded)
			took[i] = append(took[i], time.Since(began))
			if moved := envs[i].Pod(name).Annotations[movedKey] != ""; moved != (i == 1) {
				b.Fatalf("the sidecar of %s was moved: %t", name, moved)
			}
		}
	}
	b.note("Median time of a one-step workflow with a sidecar", "%s under stock Argo, %s with the webhook: %.2fx",
		brief(took[0].median()), brief(took[1].median()), ratio(took[1].median(), took[0].median()))
}
