package cleanup

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/pool"
	"github.com/podsweep/podsweep/executor"
)

func TestWorkThatKeepsFailingNeedsAPersonUnlessItIsAnExec(t *testing.T) {
	errDown := errors.New("the API server is down")
	for name, c := range map[string]struct {
		err      error
		failures int
		want     error
	}{
		"a short outage": {errDown, failuresToReport - 1, nil},
		"a long outage":  {errDown, failuresToReport, errDown},
		"a failing exec": {&executor.Error{Err: errDown}, failuresToReport, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &sweep{pool: pool.New[jobKey](1)}
			var running sync.WaitGroup
			running.Go(func() { s.pool.Run(t.Context()) })
			t.Cleanup(running.Wait)

			// This job has the key that the decision will have, and so keeps its place.
			attempts := 0
			s.pool.Submit(jobKey{action: policy.Term, urgent: true, uid: "pod", subject: "proxy"}, pool.Job{Run: func(ctx context.Context) error {
				if attempts++; attempts > c.failures {
					<-ctx.Done()
				}
				return c.err
			}})
			time.Sleep(time.Hour)

			v := view{Facts: policy.Facts{Pod: &argo.Pod{UID: "pod"}}}
			assert.Equal(t, c.want, s.submit(v, policy.Decision{Action: policy.Term, Stopping: true, Containers: []string{"proxy"}}), name)
		})
	}
}
