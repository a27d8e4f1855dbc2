//go:build e2e

// Package soak runs workflows of mixed shapes on a real cluster while it injects faults, and then checks what is left.
package soak

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

var (
	seed      = flag.Uint64("seed", 1, "fixes the order of shapes and faults, but not their timing")
	workflows = flag.Int("workflows", len(shapes), "how many workflows to run at least")
	inFlight  = flag.Int("in-flight", len(shapes), "how many of them run at once")
	// The longest wait that podsweep's rules allow is five minutes, for a wait container that exec cannot reach.
	patience = flag.Duration("patience", 7*time.Minute, "limit of each wait")

	shared *cluster.Cluster
)

const execTimeout = 2 * time.Second

func TestMain(m *testing.M) {
	cluster.Main(func(c *cluster.Cluster) int {
		shared = c
		return m.Run()
	})
}

// soak is one run. Only the test's goroutine uses it.
type soak struct {
	*testenv.Env
	t *testing.T

	argo, podsweep *testenv.Process
	finalizer      bool
	executors      *turnstile

	load *load
	// random serves the faults alone, so that the load's choices do not depend on timing.
	random *rand.Rand
	// rules are the proxy's rules by the kind of fault.
	rules map[string][]*apiproxy.Rule
}

func TestSoak(t *testing.T) {
	s := &soak{Env: testenv.New(t, shared), t: t, random: rand.New(rand.NewPCG(*seed, 1)), rules: map[string][]*apiproxy.Rule{}}
	s.Timeout = *patience
	s.executors = newTurnstile(s.NewProxy())
	s.startArgo()
	s.podsweep = s.startPodsweep()
	s.podsweep.Proxy.On(apiproxy.Execs.Named(unreachable), apiproxy.Swallow)
	s.load = newLoad(s, rand.New(rand.NewPCG(*seed, 2)))

	began := time.Now()
	injected := map[string]int{}
	plan := planFaults(s.random, *workflows)
	for i, f := range plan {
		s.await("the load to reach the next fault", func() bool { return len(s.load.runs) > i**workflows/len(plan) })
		t.Logf("%4.0fs, %d workflows done: %s", time.Since(began).Seconds(), s.load.done(), f.name)
		f.inject(s, f.name)
		injected[f.name]++
	}
	s.load.draining = true
	s.await("the workflows to end", func() bool { return len(s.load.runs) >= *workflows && len(s.load.active) == 0 })
	t.Logf("%4.0fs, all done", time.Since(began).Seconds())

	s.checkLeftovers()
	pods := s.checkResults()
	successors := s.checkRequests()
	s.checkBaseline()

	t.Logf("seed %d: %d workflows, %d pods, %d retried, in %s", *seed, len(s.load.runs), pods+successors, successors, time.Since(began).Round(time.Second))
	assert.Positive(t, successors, "no workflow was retried")
	for _, f := range faults {
		assert.Positive(t, injected[f.name], f.name)
		t.Logf("%s: %d times%s", f.name, injected[f.name], s.describeHits(f.name))
	}
}

// await keeps the load going while it waits.
func (s *soak) await(what string, done func() bool) {
	s.t.Helper()
	s.Await(what, func() bool {
		s.load.advance()
		return done()
	})
}

func (s *soak) startPodsweep() *testenv.Process {
	return s.StartPodsweep("--exec-timeout", execTimeout.String(), "--unknown-sidecar-wait=3s")
}

// startArgo gives the controller no cleanup workers: whatever is stopped or collected is podsweep's doing, and Argo's own
// races, such as a daemon that fails because it obeyed TERM, stay out of the results. Every other start has the status finalizer.
func (s *soak) startArgo() {
	options := testenv.ArgoOptions{
		Options: testenv.Options{Direct: true, Args: []string{"--pod-cleanup-workers=0", "--qps=100", "--burst=200"}},
		Config:  map[string]string{"executor": s.executors.argoConfig()},
	}
	if s.finalizer = !s.finalizer; s.finalizer {
		options.Env = []string{testenv.StatusFinalizer}
	}
	s.argo = s.StartArgoWith(options)
}
