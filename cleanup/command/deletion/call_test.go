package deletion

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podsweep/podsweep/cleanup/loop/pool"
)

func TestACallEnds(t *testing.T) {
	for name, test := range map[string]struct {
		err      error
		limit    time.Duration
		attempts int32
	}{
		"at once when it succeeds":         {nil, time.Hour, 1},
		"at once when it is forbidden":     {apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), time.Hour, 1},
		"after its last attempt":           {apierrors.NewInternalError(errors.New("etcd")), time.Hour, maxAttempts},
		"with its wait, and is not resent": {apierrors.NewTooManyRequests("slow down", 60), 30 * time.Second, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := &batch{pool: pool.New[*call](1)}
				go b.pool.Run(t.Context())
				ctx, cancel := context.WithTimeout(t.Context(), test.limit)
				defer cancel()

				var attempts atomic.Int32
				err := b.do(ctx, pool.Job{Lane: pool.API}, func(context.Context) error {
					attempts.Add(1)
					return test.err
				})
				time.Sleep(time.Hour)
				assert.Equal(t, test.err, err)
				assert.Equal(t, test.attempts, attempts.Load())
			})
		})
	}
}
