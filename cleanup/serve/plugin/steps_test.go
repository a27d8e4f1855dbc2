package plugin

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
)

// finish calls until the step has ended, and returns its result and how long it took.
func (a *agent) finish(step string) (*wfv1.NodeResult, time.Duration) {
	for began := time.Now(); ; {
		called := time.Now()
		reply := a.call(step)
		assert.LessOrEqual(a.t, time.Since(called), hold)
		assert.Equal(a.t, reply.Node.Phase == wfv1.NodeRunning, reply.Requeue != nil)
		if reply.Requeue == nil {
			return reply.Node, time.Since(began)
		}
		time.Sleep(reply.Requeue.Duration)
	}
}

// sweeps each take a set time, and give their own ordinal as their count.
type sweeps struct {
	take             time.Duration
	started, running atomic.Int32
}

func (s *sweeps) sweep(ctx context.Context, _ request, report func(progress)) error {
	ordinal := int(s.started.Add(1))
	s.running.Add(1)
	defer s.running.Add(-1)
	report(progress{remaining: ordinal, waiting: "pod slow"})
	select {
	case <-time.After(s.take):
		report(progress{done: ordinal})
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func withSweeps(t *testing.T, take time.Duration, test func(*testing.T, *agent, *sweeps)) {
	synctest.Test(t, func(t *testing.T) {
		s := &sweeps{take: take}
		test(t, newAgent(t, s.sweep), s)
	})
}

func TestOneSweepServesAllOfAStepsCallsAndNoLaterStep(t *testing.T) {
	withSweeps(t, time.Minute+500*time.Millisecond, func(t *testing.T, a *agent, s *sweeps) {
		for ordinal := 1; ordinal <= 2; ordinal++ {
			node, took := a.finish(stopStep)
			assert.Equal(t, wfv1.NodeSucceeded, node.Phase)
			assert.Equal(t, strconv.Itoa(ordinal), node.Outputs.Parameters[0].GetValue())
			assert.Equal(t, s.take, took)
		}
	})
}

func TestOverlappingStepsOfOneTemplateKeepTheirOwnTimeoutsAndCounts(t *testing.T) {
	withSweeps(t, time.Hour, func(t *testing.T, a *agent, _ *sweeps) {
		var all sync.WaitGroup
		// The second starts while a call has the first, and the third between two calls of the first.
		for i, start := range []time.Duration{0, 2 * time.Second, hold + requeueAfter/2} {
			all.Go(func() {
				time.Sleep(start)
				node, took := a.finish(`{"action": "stop", "timeout": "20s"}`)
				assert.Equal(t, wfv1.NodeFailed, node.Phase)
				assert.Equal(t, "podsweep: timed out after 20s; stopped 0, skipped 0, remaining "+strconv.Itoa(i+1)+"; waiting for pod slow", node.Message)
				assert.Equal(t, 20*time.Second, took)
			})
		}
		all.Wait()
	})
}

func TestAResultThatComesBetweenCallsIsKeptForItsOwnStep(t *testing.T) {
	withSweeps(t, hold+requeueAfter/4, func(t *testing.T, a *agent, _ *sweeps) {
		assert.Equal(t, wfv1.NodeRunning, a.call(stopStep).Node.Phase)
		time.Sleep(requeueAfter / 2)
		assert.Equal(t, wfv1.NodeRunning, a.call(stopStep).Node.Phase, "too early to be the first step")
		assert.Equal(t, "stopped 1, skipped 0, remaining 0", a.call(stopStep).Node.Message)
	})
}

func TestACallThatIsRetriedContinuesItsStep(t *testing.T) {
	withSweeps(t, time.Minute, func(t *testing.T, a *agent, s *sweeps) {
		ctx, hangUp := context.WithTimeout(t.Context(), time.Second)
		defer hangUp()
		a.post(ctx, "Bearer "+token, body(ourWorkflow, stopStep))
		a.finish(stopStep)
		assert.EqualValues(t, 1, s.started.Load())
	})
}

func TestAStepThatIsNoLongerAskedAboutEnds(t *testing.T) {
	withSweeps(t, time.Hour, func(t *testing.T, a *agent, s *sweeps) {
		a.call(stopStep)
		time.Sleep(abandonAfter)
		assert.EqualValues(t, 1, s.running.Load())
		time.Sleep(2 * requeueAfter)
		assert.Zero(t, s.running.Load())
		a.call(stopStep)
		assert.EqualValues(t, 2, s.started.Load())
	})
}

func TestSweepsAndStepsAreBounded(t *testing.T) {
	withSweeps(t, time.Millisecond, func(t *testing.T, a *agent, s *sweeps) {
		var all sync.WaitGroup
		for range maxSteps {
			all.Go(func() {
				node, _ := a.finish(stopStep)
				assert.Equal(t, wfv1.NodeSucceeded, node.Phase)
			})
		}
		synctest.Wait()
		assert.EqualValues(t, maxSweeps, s.running.Load())
		assert.Contains(t, a.call(stopStep).Node.Message, "set a lower parallelism")
		all.Wait()
		assert.EqualValues(t, maxSteps, s.started.Load())
	})
}

func TestAShutdownLeavesAStepForTheNextProcess(t *testing.T) {
	withSweeps(t, time.Hour, func(t *testing.T, a *agent, s *sweeps) {
		time.AfterFunc(time.Second, a.steps.close)
		for range 2 {
			node := a.call(stopStep).Node
			assert.Equal(t, wfv1.NodeRunning, node.Phase)
			assert.Regexp(t, "^podsweep: the plugin is shutting down; ", node.Message)
		}
		assert.Zero(t, s.running.Load())
	})
}

func TestASweepsErrorFailsItsStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, _ := newAgent(t, func(context.Context, request, func(progress)) error { return errors.New("missing permission") }).finish(stopStep)
		assert.Equal(t, wfv1.NodeFailed, node.Phase)
		assert.Contains(t, node.Message, "missing permission")
	})
}
