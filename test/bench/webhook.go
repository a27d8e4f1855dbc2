//go:build e2e

package main

import (
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	createdPods = 500
	// createGap lets the cluster finish with one pod before the next is timed.
	createGap = 10 * time.Millisecond
)

// podCreation times the create request for a step's pod, in a namespace with the webhook and in one without, in random turns.
func (b *bench) podCreation() {
	without, with := b.env(), b.env()
	webhook := with.StartWebhook()
	for _, kind := range []struct {
		name        string
		annotations map[string]string
		moved       string
	}{
		{"a step with a sidecar to move", map[string]string{cluster.InjectAnnotation: `{name: istio-proxy, image: "` + cluster.SidecarImage + `"}`}, "istio-proxy"},
		{"a step with no sidecar", nil, ""},
	} {
		envs, models, took := []*testenv.Env{without, with}, make([]*corev1.Pod, 2), make([]durations, 2)
		for i, e := range envs {
			models[i] = modelStep(e, kind.annotations)
		}
		for range createdPods {
			for _, i := range rand.Perm(len(envs)) {
				time.Sleep(createGap)
				began := time.Now()
				pod, err := envs[i].Pods.Create(b.Context(), models[i], metav1.CreateOptions{})
				took[i] = append(took[i], time.Since(began))
				if b.must(err); envs[i] == with && pod.Annotations["podsweep/moved"] != kind.moved {
					b.Fatalf("the webhook moved %q in %s", pod.Annotations["podsweep/moved"], kind.name)
				}
			}
		}
		b.note("Median time to create "+kind.name, "%s without the webhook, %s with it",
			took[0].median().Round(10*time.Microsecond), took[1].median().Round(10*time.Microsecond))
		b.atMost("What the webhook adds to that", 100*(ratio(took[1].median(), took[0].median())-1), 20, "%")
	}
	if calls := webhook.Metric("podsweep_webhook_reviews_total"); calls < 2*createdPods {
		b.Fatalf("the webhook had only %.0f calls", calls)
	}
}

// modelStep is a pod as Argo submits it, which no scheduler takes.
func modelStep(e *testenv.Env, annotations map[string]string) (model *corev1.Pod) {
	e.CreateSteps(testenv.StepOptions{Pod: func(_ int, pod *corev1.Pod) { model = pod.DeepCopy() }})
	model.GenerateName, model.Name, model.Status, model.Spec.SchedulerName = model.Name+"-", "", corev1.PodStatus{}, "none"
	for key, value := range annotations {
		model.Annotations[key] = value
	}
	return model
}
