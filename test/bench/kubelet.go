//go:build e2e

package main

import (
	"fmt"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
)

// stopsByTheKubelet times the stops that exec does not make, from the uploader's exit to the sidecar's.
func (b *bench) stopsByTheKubelet() {
	const each, grace = 5, 30 * time.Second
	timeout := settings.Default().Exec.Timeout

	e := b.env()
	e.StartArgo(noCleanup)
	e.StartPodsweep().Proxy.On(apiproxy.Execs, apiproxy.Swallow)
	first, later := b.submitHealthy(e, each, "main", "wait"), b.submitHealthy(e, each, "main", "wait")
	first.awaitRunning()
	later.awaitRunning()
	first.judgeExits("Exec stalls, the first pods", timeout, 1.5, " timeouts")
	later.judgeExits("Exec is known to stall", timeout, 0.6, " timeouts")

	e = b.env()
	e.StartArgo(noCleanup)
	e.StartPodsweep("--config", b.testdata("by-kubelet.yaml"))
	deaf := b.submitHealthy(e, 0, "main", "wait")
	for range each {
		deaf.names = append(deaf.names, e.Submit(b.testdata("held.yaml"), func(w *wfv1.Workflow) {
			w.Spec.PodSpecPatch = fmt.Sprint("terminationGracePeriodSeconds: ", grace.Seconds())
			w.Spec.Templates[0].Metadata.Annotations[cluster.InjectAnnotation] = fmt.Sprintf("{name: %s, image: %q, command: [/sidecar, -ignore-term]}", sidecar, cluster.BusyboxImage)
		}))
	}
	deaf.awaitRunning()
	deaf.judgeExits("A sidecar that ignores TERM, with stop: kubelet", grace, 1.2, " grace periods")
}

func (h *healthy) judgeExits(what string, unit time.Duration, limit float64, unitName string) {
	exits := h.sightExits(h.env, sidecar)
	h.release()
	var took durations
	for _, name := range h.names {
		h.env.Await("the sidecar of "+name+" to exit", func() bool {
			exit, exited := exits.of(name)
			due, seen := h.due.of(name)
			if exited && seen {
				took = append(took, exit.Sub(due))
			}
			return exited && seen
		})
	}
	h.latencies(what+": uploader's exit to sidecar's", took)
	h.atMost(what+": median", ratio(took.median(), unit), limit, unitName)
}
