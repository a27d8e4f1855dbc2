//go:build e2e

package main

import (
	"fmt"
	"syscall"
	"time"

	"github.com/podsweep/podsweep/test/testenv"
)

const releaseInterval = 400 * time.Millisecond

// finish is how one cleaner's healthy workflows fared beside stalled pods.
type finish struct {
	Cleaner   string `json:"cleaner"`
	Stalled   int    `json:"stalled"`
	Workflows int    `json:"workflows"`
	// Times has, for each that succeeded, the time since its step's work ended.
	Times durations `json:"times"`
	// Watched is how long the others were given, at least.
	Watched time.Duration `json:"watched"`
}

func (f finish) complete() bool { return len(f.Times) == f.Workflows }

// healthy are real workflows whose steps run until they are released, which keeps their start out of the measurement.
type healthy struct {
	*bench
	env            *testenv.Env
	names          []string
	released       map[string]time.Time
	due, succeeded *sightings
}

// submitHealthy counts a stop as due once the containers in dueAfter have exited.
func (b *bench) submitHealthy(e *testenv.Env, count int, dueAfter ...string) *healthy {
	h := &healthy{bench: b, env: e, released: map[string]time.Time{}, due: b.sightExits(e, dueAfter...), succeeded: b.sightSuccesses(e)}
	for range count {
		h.names = append(h.names, e.Submit(b.testdata("held.yaml")))
	}
	return h
}

func (h *healthy) awaitRunning() {
	for _, name := range h.names {
		h.env.AwaitLog(name, "main", "up")
		h.env.AwaitLog(name, sidecar, "up")
	}
}

func (h *healthy) release() {
	for _, name := range h.names {
		main := h.env.ContainerProcess(name, "main")
		h.released[name] = time.Now()
		h.must(syscall.Kill(main.PID, syscall.SIGTERM))
		time.Sleep(releaseInterval)
	}
}

// outcome waits for the workflows until limit after the last release. It also returns the times from due to TERM.
func (h *healthy) outcome(limit time.Duration) (f finish, stops durations) {
	last := h.released[h.names[len(h.names)-1]]
	h.env.Await("the workflows", func() bool { return h.succeeded.count() == len(h.names) || time.Since(last) >= limit })
	f = finish{Workflows: len(h.names), Watched: limit}
	for _, name := range h.names {
		if at, ok := h.succeeded.of(name); ok {
			f.Times = append(f.Times, at.Sub(h.released[name]))
		}
		due, ok := h.due.of(name)
		if !ok {
			h.Fatalf("the stop of %s never fell due", name)
		}
		if terms := h.terms(h.env, name); len(terms) > 0 {
			stops = append(stops, terms[0].Sub(due))
		}
	}
	return f, stops
}

func (h *healthy) record(cleaner string, stalled int, limit time.Duration) finish {
	f, stops := h.outcome(limit)
	f.Cleaner, f.Stalled = cleaner, stalled
	h.Finish = append(h.Finish, f)
	what := fmt.Sprintf("Workflows beside %d stalled: %s", stalled, cleaner)
	if len(stops) > 0 {
		h.latencies(what+", stop to TERM", stops)
	}
	if f.complete() {
		h.note(what+", time to finish", "median %s", brief(f.Times.median()))
	} else {
		h.note(what+", finished", "%d of %d in %s", len(f.Times), f.Workflows, limit)
	}
	return f
}

func (b *bench) workflowsBesideStalls() {
	b.workflowsOnPodsweep()
	b.workflowsOnStock()
}

func (b *bench) workflowsOnPodsweep() {
	for _, count := range b.stalled {
		e := b.env()
		argo, podsweep := e.StartArgo(noCleanup), e.StartPodsweep()
		// podsweep lets wait finish first.
		h := b.submitHealthy(e, b.workflows, "main", "wait")
		h.awaitRunning()
		stalls := b.stall(e, podsweep.Proxy, count, count)
		h.release()
		f := h.record("podsweep", count, b.watch)
		stalls.mustLast()
		b.judge(fmt.Sprintf("Workflows beside %d stalled: podsweep, finished", count), fmt.Sprintf("%d of %d", len(f.Times), f.Workflows), "all", f.complete())
		argo.Kill()
		podsweep.Kill()
	}
}

// workflowsOnStock gives each case a controller of its own, so that the frozen ones can be watched at the same time.
func (b *bench) workflowsOnStock() {
	type trial struct {
		*healthy
		argo    stockArgo
		process *testenv.Process
		count   int
	}
	var trials []trial
	for _, argo := range stockArgos() {
		for _, count := range b.stalled {
			e := b.env()
			trials = append(trials, trial{b.submitHealthy(e, b.stockWorkflows, "main"), argo, e.StartArgo(argo.args...), count})
		}
	}
	for _, t := range trials {
		t.awaitRunning()
	}
	for _, t := range trials {
		b.stall(t.env, t.process.Proxy, t.count, t.argo.workers)
	}
	for _, t := range trials {
		t.release()
	}
	for _, t := range trials {
		t.record(t.argo.name, t.count, 2*b.watch)
	}
}
