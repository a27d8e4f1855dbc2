package deletion

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/executor"
)

// maxAttempts rides out about 15 s of trouble. A person is waiting, and can run the command again.
const maxAttempts = 6

// call is one remote call across its attempts, and its own key in the pool.
type call struct {
	attempts int
	// errs gets the error of each attempt, and is closed after the last.
	errs chan error
}

// do runs a call in the pool, with retries, and returns its last error.
func (b *batch) do(ctx context.Context, job pool.Job, attempt func(context.Context) error) error {
	c := &call{errs: make(chan error, maxAttempts)}
	job.Run = func(jobCtx context.Context) error {
		// Nobody is waiting any more, so a late kill or delete would be one that was never reported.
		if ctx.Err() != nil {
			return nil
		}
		jobCtx, cancel := context.WithCancel(jobCtx)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()

		err := attempt(jobCtx)
		if err != nil && ctx.Err() != nil {
			return nil
		}
		c.errs <- err
		if c.attempts++; err != nil && c.attempts < maxAttempts && transient(err) {
			return err
		}
		close(c.errs)
		return nil
	}
	b.pool.Submit(c, job)

	var last error
	for {
		select {
		case err, more := <-c.errs:
			if !more {
				return last
			}
			last = err
		case <-ctx.Done():
			if last == nil {
				return ctx.Err()
			}
			return last
		}
	}
}

func transient(err error) bool {
	var exec *executor.Error
	if errors.As(err, &exec) {
		return exec.Class == executor.Retryable || exec.Class == executor.OutcomeUnknown
	}
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return true
	}
	code := status.Status().Code
	return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusConflict
}

// ask is do for a call to the API server, which returns a value.
func ask[T any](ctx context.Context, b *batch, attempt func(context.Context) (T, error)) (T, error) {
	return askIn(ctx, b, pool.Job{Lane: pool.API}, attempt)
}

func askIn[T any](ctx context.Context, b *batch, job pool.Job, attempt func(context.Context) (T, error)) (value T, err error) {
	// An attempt may outlive a wait that was cut short, so it shares no variable with its caller.
	values := make(chan T, 1)
	err = b.do(ctx, job, func(ctx context.Context) error {
		got, err := attempt(ctx)
		if err == nil {
			values <- got
		}
		return err
	})
	if err == nil {
		value = <-values
	}
	return value, err
}
