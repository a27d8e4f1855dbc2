//go:build e2e

package main

import (
	"fmt"
	"time"

	"github.com/podsweep/podsweep/test/testenv"
)

const backlogStopInterval = 500 * time.Millisecond

// stopsBehindBacklogs times stops while a small backlog is labelled, and then while it is deleted. Each run has its own idle figure.
func (b *bench) stopsBehindBacklogs() {
	p := b.newProbes()
	during := func(work func()) durations { return p.during(p.byPodsweep, backlogStopInterval, work) }
	for run := 1; run <= b.rounds; run++ {
		s := b.newBatch(b.small)
		b.collectGarbage()
		podsweep := p.startPodsweep(b.env(), testenv.Options{Direct: true})
		idle := p.during(p.byPodsweep, backlogStopInterval/2, sleep(b.window/4))
		b.latencies(fmt.Sprintf("Run %d, a stop when idle", run), idle)
		podsweep.Kill()
		judge := func(what string, behind durations) {
			what = fmt.Sprintf("Run %d, a stop behind %s", run, what)
			b.latencies(what, behind)
			b.atMost(what+": median / idle", ratio(behind.median(), idle.median()), 2, "x")
		}

		if run == 1 {
			podsweep = p.startPodsweep(s.env, testenv.Options{Direct: true})
			judge("labels, at the defaults", during(sleep(b.window/2)))
			if podsweep.Metric("podsweep_queue_depth", "lane=api") == 0 {
				b.Fatalf("the backlog was gone before the stops were timed: raise -small")
			}
			podsweep.Kill()
			s.unlabel()
		}

		seen := b.sightPods(s.env, labelled)
		podsweep = p.startPodsweep(s.env, testenv.Options{Args: []string{unlimited}, Direct: true})
		judge("labels, "+unlimited, during(func() { s.drain(seen) }))

		seen = b.sightPods(s.env, deleted)
		s.collect()
		s.env.Await("the first delete", func() bool { return seen.count() > 0 })
		judge("deletes, "+unlimited, during(func() { s.drain(seen) }))
		podsweep.Kill()
	}
}
