//go:build e2e

package main

import (
	"fmt"
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	stalledName  = "stalled"
	stopInterval = 100 * time.Millisecond
)

// stops measures what pods whose execs are swallowed do to the stops of the others.
func (b *bench) stops() {
	p := b.newProbes()
	var calm durations
	for _, count := range b.stalled {
		e := b.env()
		podsweep := p.startPodsweep(e, testenv.Options{})
		if count == 0 {
			config := rest.CopyConfig(b.cluster.Config)
			config.Host = podsweep.Proxy.URL()
			b.latencies("Stop to TERM: a bare exec", p.during(p.byBareExec(config), stopInterval, sleep(b.window/4)))
		}
		stalls := b.stall(e, podsweep.Proxy, count, count)
		var held, looks int
		latencies := p.during(p.byPodsweep, stopInterval, func() {
			for end := time.Now().Add(b.window); time.Now().Before(end); time.Sleep(stopInterval) {
				held, looks = held+stalls.swallowed.Held(), looks+1
			}
		})
		stalls.mustLast()
		podsweep.Kill()

		what := fmt.Sprintf("Stop to TERM beside %d stalled", count)
		b.latencies(what+": podsweep", latencies)
		if count == 0 {
			calm = latencies
			continue
		}
		b.note(what+": execs held, on average", "%.1f", float64(held)/float64(looks))
		b.atMost(what+": p99 / p99 with none", ratio(latencies.p99(), calm.p99()), 1.5, "x")
	}
}

// stalledPods are unscheduled pods with a sidecar to stop, whose execs get no answer.
type stalledPods struct {
	*bench
	env       *testenv.Env
	swallowed *apiproxy.Rule
}

// stall returns once the proxy holds as many execs as the client can have in flight.
func (b *bench) stall(e *testenv.Env, proxy *apiproxy.Proxy, count, inFlight int) stalledPods {
	s := stalledPods{bench: b, env: e, swallowed: proxy.On(apiproxy.Execs.Named(stalledName), apiproxy.Swallow)}
	if count == 0 {
		return s
	}
	e.CreateSteps(testenv.StepOptions{
		Name: stalledName, Count: count, Small: true,
		Workflow: func(w *wfv1.Workflow) {
			// Argo looks after the pods of a suspended workflow, and makes no new ones.
			w.Spec.Suspend, w.Status.Nodes = ptr.To(true), wfv1.Nodes{}
			for i := range count {
				id := fmt.Sprint(stalledName, "-", i)
				w.Status.Nodes[id] = wfv1.NodeStatus{ID: id, Name: id, Type: wfv1.NodeTypePod, Phase: wfv1.NodeRunning, TemplateName: w.Spec.Entrypoint}
			}
		},
		Pod: func(_ int, pod *corev1.Pod) {
			// With a kill command of its own, podsweep makes all three attempts.
			pod.Annotations["workflows.argoproj.io/kill-cmd-"+sidecar] = `["kill", "1"]`
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: sidecar, Image: cluster.BusyboxImage})
			pod.Status.Phase = corev1.PodRunning
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
				Name: sidecar, Image: cluster.BusyboxImage, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}},
			})
		},
	})
	e.Await("the execs to stall", func() bool { return s.swallowed.Held() >= min(count, inFlight) })
	return s
}

// mustLast voids a measurement during which podsweep gave up on exec for a stalled pod, and so stopped stalling.
func (s stalledPods) mustLast() {
	if slices.ContainsFunc(s.env.WorkflowPods(stalledName), func(pod corev1.Pod) bool { return signalled(&pod) }) {
		s.Fatalf("the stalls ended before the measurement did: lower -window or -workflows")
	}
}
