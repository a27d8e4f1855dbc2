package sweep

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/store"
)

func TestHealthFailsWhenWorkIsDueAndNothingMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Sweep{Store: &store.Store{}, Jobs: pool.New[pool.Key](1), execTimeout: 10 * time.Second}
		time.Sleep(time.Hour)
		assert.NoError(t, s.Healthy())

		// The pool is not running, so this job stays due.
		s.Jobs.Submit(pool.Key{}, pool.Job{Run: func(context.Context) error { return nil }})
		time.Sleep(2*time.Minute + s.execTimeout)
		assert.NoError(t, s.Healthy())
		time.Sleep(time.Second)
		assert.ErrorContains(t, s.Healthy(), "no call has ended for 2m11s")
	})
}
