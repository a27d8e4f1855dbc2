//go:build e2e

package main

import (
	"fmt"
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/testenv"
)

const unlimited = "--qps=0"

// gc races podsweep against a bare client, each on a backlog of its own, and then watches Argo on another.
// Tuned Argo is set beside podsweep with no rate limit, and stock Argo beside podsweep at its defaults.
func (b *bench) gc(small, smallBare, large, largeBare, stock *batch) {
	b.judgeRounds(b.small, 80, b.race(small, smallBare))
	labelling, deleting := b.judgeRounds(b.large, 85, b.race(large, largeBare))

	const defaults = "podsweep at its defaults"
	atDefaults := func() *testenv.Process { return stock.env.StartPodsweepWith(testenv.Options{Direct: true}) }
	byDefault := stock.watchBacklog("Labelling", defaults, nil, labelled, atDefaults, func() {})
	for _, argo := range stockArgos() {
		if rate := stock.labelledBy(argo); argo.tuned() {
			b.atLeast(fmt.Sprintf("Labelling %d: podsweep %s / %s", b.large, unlimited, argo.name), labelling/rate, 10, "x")
		} else {
			b.note(fmt.Sprintf("Labelling %d: %s / %s", b.large, defaults, argo.name), "%.2fx", byDefault/rate)
		}
	}

	gc := &wfv1.PodGC{Strategy: wfv1.PodGCOnPodCompletion, DeleteDelayDuration: "2s"}
	stock.watchBacklog("Deleting", defaults, gc, deleted, atDefaults, func() {})
	for _, argo := range stockArgos() {
		// Argo's default. The tests' shorter one would spend its CPU on a reconciliation for every few deletes.
		rate := stock.watchBacklog("Deleting", argo.name, gc, deleted, stock.starter(argo, "DEFAULT_REQUEUE_TIME=10s"), func() {})
		if argo.tuned() {
			b.atLeast(fmt.Sprintf("Deleting %d: podsweep %s / %s", b.large, unlimited, argo.name), deleting/rate, 1, "x")
		}
	}
}

func labelled(_ watch.EventType, pod *corev1.Pod) bool { return testenv.LabelledCompleted(pod) }

// deleted leaves out real pods, which are not of the backlog.
func deleted(event watch.EventType, pod *corev1.Pod) bool {
	return event == watch.Deleted && pod.Spec.NodeName == ""
}

func (s *batch) rate(done func(watch.EventType, *corev1.Pod) bool, start func()) float64 {
	s.collectGarbage()
	seen := s.sightPods(s.env, done)
	start()
	return s.drain(seen)
}

// collectGarbage gives each contender the same start. With this many pods, one collection
// in the API server takes seconds, and would otherwise fall into the time of one of them by chance.
func (b *bench) collectGarbage() {
	b.must(b.cluster.Kube.Discovery().RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").Do(b.Context()).Error())
}

// drain waits for every pod, and returns how many were done in a second, from the first to the last.
func (s *batch) drain(seen *sightings) float64 {
	defer seen.stop()
	s.env.Await("the backlog to drain", func() bool { return seen.count() == len(s.pods) })
	return perSecond(seen.times())
}

func perSecond(times []time.Time) float64 {
	return float64(len(times)-1) / times[len(times)-1].Sub(times[0]).Seconds()
}

// labelledBy returns Argo's rate. Meanwhile the stop of a real workflow falls due behind the backlog.
func (s *batch) labelledBy(argo stockArgo) float64 {
	var h *healthy
	rate := s.watchBacklog("Labelling", argo.name, nil, labelled, s.starter(argo), func() {
		h = s.submitHealthy(s.env, 1, "main")
		h.awaitRunning()
		h.release()
	})
	what, name := "Stop behind the backlog: "+argo.name, h.names[0]
	due, ok := h.due.of(name)
	if !ok {
		s.Fatalf("the stop of %s never fell due: raise -watch", name)
	}
	if terms := s.terms(s.env, name); len(terms) > 0 {
		s.note(what, "%s", brief(terms[0].Sub(due)))
	} else {
		s.note(what, "no TERM in %s", brief(time.Since(due)))
	}
	h.due.stop()
	h.succeeded.stop()
	s.must(s.env.Workflows.Delete(s.Context(), name, metav1.DeleteOptions{}))
	return rate
}

func (s *batch) starter(argo stockArgo, env ...string) func() *testenv.Process {
	return func() *testenv.Process {
		return s.env.StartArgoWith(testenv.ArgoOptions{Options: testenv.Options{Args: argo.args, Env: env, Direct: true}})
	}
}

// watchBacklog returns a contender's rate in the second half of the watch, when the bursts of its rate limiters are spent.
func (s *batch) watchBacklog(work, who string, gc *wfv1.PodGC, done func(watch.EventType, *corev1.Pod) bool, start func() *testenv.Process, meanwhile func()) float64 {
	s.unlabel()
	// Argo queues a workflow's pods only after it has itself written the workflow, which it
	// does here to fill in the nodes. Suspending it keeps Argo from running anything.
	for _, steps := range s.workflows {
		steps.Record(wfv1.WorkflowRunning, func(w *wfv1.Workflow) {
			w.Spec.Suspend, w.Spec.PodGC = ptr.To(true), gc
			for id, node := range w.Status.Nodes {
				node.TemplateName = w.Spec.Entrypoint
				w.Status.Nodes[id] = node
			}
		})
	}
	seen := s.sightPods(s.env, done)
	defer seen.stop()
	process := start()
	s.env.Await(who+" to begin", func() bool { return seen.count() > 0 })
	first := seen.times()[0]
	meanwhile()
	time.Sleep(time.Until(first.Add(s.watch)))
	process.Kill()

	times := slices.DeleteFunc(seen.times(), first.Add(s.watch).Before)
	count, span := len(times), times[len(times)-1].Sub(first)
	rate := perSecond(slices.DeleteFunc(times, first.Add(span/2).After))
	s.note(fmt.Sprintf("%s %d: %s", work, len(s.pods), who), "%d in %s, %.1f a second", count, brief(span), rate)
	return rate
}
