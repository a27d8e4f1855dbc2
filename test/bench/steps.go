//go:build e2e

package main

import (
	"fmt"
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	// ordinarySteps is two runs of ordinary.yaml: one keeps its pods, and one has them deleted.
	ordinarySteps = 8
	settledFor    = 5 * time.Second
)

// steps counts the requests that cleanup spends on real steps which finish by themselves.
func (b *bench) steps() {
	e := b.env()
	e.StartArgo(noCleanup)
	proxy := e.StartPodsweep().Proxy
	// What podsweep asks at its start is no step's cost.
	began := time.Now()
	waits := []func(){b.runOrdinary(e)}
	var stock []*apiproxy.Proxy
	for _, argo := range stockArgos() {
		e := b.env()
		stock = append(stock, e.StartArgo(argo.args...).Proxy)
		waits = append(waits, b.runOrdinary(e))
	}
	for _, wait := range waits {
		wait()
	}
	settled := time.Now()
	time.Sleep(settledFor)

	perStep := func(proxy *apiproxy.Proxy, match apiproxy.Match) float64 {
		return float64(len(proxy.Requests(func(r apiproxy.Request) bool { return r.Time.After(began) && match(r) }))) / ordinarySteps
	}
	execs := perStep(proxy, apiproxy.Execs)
	b.atMost("Execs for an ordinary step: podsweep", execs, 0, "")
	b.atMost("Writes for an ordinary step: podsweep", perStep(proxy, apiproxy.Writes)-execs, 1, "")
	b.note("Reads for an ordinary step: podsweep", "%.2f", perStep(proxy, func(r apiproxy.Request) bool { return r.Verb == "get" || r.Verb == "list" }))
	for i, argo := range stockArgos() {
		b.note("Cleanup of an ordinary step: "+argo.name, "%.2f execs, %.2f writes", perStep(stock[i], apiproxy.Execs),
			perStep(stock[i], apiproxy.Is("patch", "pods"))+perStep(stock[i], apiproxy.Is("delete", "pods")))
	}
	idle := proxy.Requests(func(r apiproxy.Request) bool { return r.Time.After(settled) && r.Verb != "watch" })
	b.judge(fmt.Sprintf("Requests in %s once settled: podsweep", settledFor), fmt.Sprint(len(idle)), "0", len(idle) == 0)
}

func (b *bench) runOrdinary(e *testenv.Env) (wait func()) {
	kept := e.Submit(b.testdata("ordinary.yaml"))
	deleted := e.Submit(b.testdata("ordinary.yaml"), func(w *wfv1.Workflow) {
		w.Spec.PodGC = &wfv1.PodGC{Strategy: wfv1.PodGCOnPodCompletion, DeleteDelayDuration: "1s"}
	})
	return func() {
		e.AwaitPhase(kept, wfv1.WorkflowSucceeded)
		e.AwaitPhase(deleted, wfv1.WorkflowSucceeded)
		e.Await("the pods to be labelled or deleted", func() bool {
			unlabelled := slices.ContainsFunc(e.WorkflowPods(kept), func(pod corev1.Pod) bool { return !testenv.LabelledCompleted(&pod) })
			return !unlabelled && len(e.WorkflowPods(deleted)) == 0
		})
	}
}
