package pool

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	firstDelay   = 500 * time.Millisecond
	longestDelay = time.Minute
	// longestOutageDelay is how late an urgent job may notice that the API server is back.
	longestOutageDelay = 4 * time.Second
	// With this little jitter each delay is still longer than the one before.
	jitter = 0.25
	// longestRetryAfter keeps one absurd header from shelving a job for good.
	longestRetryAfter = 10 * time.Minute
)

// delays keeps an outage apart from a job's own failures, so that it does not lengthen the gaps after those.
type delays struct{ own, outage backoff.BackOff }

func (t *task) nextDelay() time.Duration {
	if t.delays == nil {
		t.delays = &delays{own: NewBackOff(), outage: newBackOff(longestOutageDelay)}
	}
	delays := t.delays.own
	if t.Urgent && isOutage(t.Err) {
		delays = t.delays.outage
	}
	seconds, _ := apierrors.SuggestsClientDelay(t.Err)
	return max(delays.NextBackOff(), min(time.Duration(seconds)*time.Second, longestRetryAfter))
}

// isOutage is true if a request got no answer, or only word that the server is not there.
func isOutage(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		code := status.Status().Code
		return code == http.StatusBadGateway || code == http.StatusServiceUnavailable || code == http.StatusGatewayTimeout
	}
	var unanswered *url.Error
	return errors.As(err, &unanswered)
}

// NewBackOff returns the delays between attempts: they double up to a cap, with jitter, and never end.
func NewBackOff() backoff.BackOff { return newBackOff(longestDelay) }

func newBackOff(longest time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstDelay),
		backoff.WithMultiplier(2),
		backoff.WithRandomizationFactor(jitter),
		backoff.WithMaxInterval(longest),
		backoff.WithMaxElapsedTime(0),
	)
}
