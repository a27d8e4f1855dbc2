//go:build e2e

package main

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/test/samples"
	"github.com/podsweep/podsweep/test/testenv"
)

// stopsBesideALargeWorkflow times stops in one namespace while, in another, 10,000 nodes that podsweep needs keep changing.
func (b *bench) stopsBesideALargeWorkflow() {
	const name, changeInterval = "large", 100 * time.Millisecond
	p, e := b.newProbes(), b.env()
	// Their nodes never end, so podsweep reads each version for them.
	e.CreateSteps(testenv.StepOptions{Name: name, Count: 100, Small: true})
	var patches [2][]byte
	for i := range patches {
		patches[i] = fmt.Appendf(nil, `{"status": {"compressedNodes": %q}}`, samples.Compressed(samples.FanOut(name, 10_000+i)))
	}
	changes := 0
	churn := func() {
		ticks := time.Tick(changeInterval)
		for end := time.Now().Add(b.window); time.Now().Before(end); changes++ {
			<-ticks
			b.must(b.cluster.Argo.ArgoprojV1alpha1().RESTClient().Patch(types.MergePatchType).
				Namespace(e.Namespace).Resource("workflows").Name(name).Body(patches[changes%2]).Do(b.Context()).Error())
		}
	}

	// The API server pays for those changes too, from the same cores.
	bare := p.byBareExec(rest.CopyConfig(b.cluster.Config))
	bareIdle, bareBusy := p.during(bare, stopInterval, sleep(b.window/4)), p.during(bare, stopInterval, churn)
	b.note("Stop to TERM beside a large workflow: a bare exec, median / idle", "%.2fx", ratio(bareBusy.median(), bareIdle.median()))

	p.startPodsweep(e, testenv.Options{Direct: true})
	idle := p.during(p.byPodsweep, stopInterval, sleep(b.window/2))
	changes = 0
	busy := p.during(p.byPodsweep, stopInterval, churn)
	b.note("The large workflow's changes a second", "%.1f", float64(changes)/b.window.Seconds())
	b.latencies("Stop to TERM, idle: podsweep", idle)
	b.latencies("Stop to TERM beside a large workflow: podsweep", busy)
	b.atMost("Stop to TERM beside a large workflow: median / idle", ratio(busy.median(), idle.median()), 2, "x")
}
