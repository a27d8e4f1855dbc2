package cleanup

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/pool"
)

func TestTextFromTheClusterStaysText(t *testing.T) {
	assert.Equal(t, `a\x1b[2J\r\nb\u202e\u009b "é" 日本 `+"\uFFFD", Printable("a\x1b[2J\r\nb\u202e\u009b \"é\" 日本 \xff"))
}

func TestAnEventIsNamedByWhatHappened(t *testing.T) {
	pod := &argo.Pod{Name: "pod", UID: "first"}
	stuck := policy.Decision{Reason: policy.KubeletStopRefused, Containers: []string{"proxy"}, Detail: "two\nlines"}
	event := newWarning(pod, stuck)
	assert.NotContains(t, event.Message, "\n")

	stuck.Detail = "in other words"
	assert.Equal(t, event.Name(), newWarning(pod, stuck).Name())
	assert.NotEqual(t, event.Name(), newWarning(&argo.Pod{Name: "pod", UID: "successor"}, stuck).Name())
	stuck.Action = policy.Deadline
	assert.NotEqual(t, event.Name(), newWarning(pod, stuck).Name())
}

func TestADryRunSaysWhatItWouldDoAndThePlanOfADemandDoesNot(t *testing.T) {
	for demand, lines := range map[*policy.Demand]int{nil: 1, {Delete: true}: 0} {
		log, logged := logtest.NewNullLogger()
		c := &Controller{config: Config{Policy: policy.Settings{Demand: demand}}, log: log, metrics: newMetrics()}
		s := &sweep{Controller: c, cache: newCache(nil, nil)}
		s.report(view{Facts: policy.Facts{Pod: &argo.Pod{}}}, policy.Decision{Action: policy.Delete, Reason: policy.Requested, Observed: true}, nil)
		assert.Len(t, logged.AllEntries(), lines)
	}
}

func TestHealthFailsWhenWorkIsDueAndNothingMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Controller{config: DefaultConfig()}
		s := &sweep{pool: pool.New[jobKey](1)}
		c.active.Store(s)
		time.Sleep(time.Hour)
		assert.NoError(t, c.Healthy())

		// The pool is not running, so this job stays due.
		s.pool.Submit(jobKey{}, pool.Job{Run: func(context.Context) error { return nil }})
		time.Sleep(2*time.Minute + c.config.Exec.Timeout)
		assert.NoError(t, c.Healthy())
		time.Sleep(time.Second)
		assert.ErrorContains(t, c.Healthy(), "no call has ended for 2m11s")
	})
}
