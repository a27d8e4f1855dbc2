package kube

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// GetPodAndTime is GetPod, with the time by the API server's clock, rounded down to the second.
// Deadlines are written by that clock, and a local one that runs ahead would cut them short.
func (c *Client) GetPodAndTime(ctx context.Context, ref PodRef) (*corev1.Pod, time.Time, error) {
	var date time.Time
	pod, err := c.GetPod(context.WithValue(ctx, dateKey{}, &date), ref)
	if date.IsZero() {
		date = time.Now()
	}
	return pod, date, err
}

// Now is the time by the API server's clock, as its last answer gave it. It may be a second behind.
// Two programs that go by it agree, whatever their own clocks say.
func (c *Client) Now() time.Time { return time.Now().Add(time.Duration(c.serverAhead.Load())).UTC() }

type dateKey struct{}

// dateTransport notes each response's Date, and hands it to a request whose context asks for it. client-go shows no headers.
type dateTransport struct {
	next        http.RoundTripper
	serverAhead *atomic.Int64
}

func (t dateTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		t.serverAhead.Store(int64(time.Until(date)))
		if asked, wanted := request.Context().Value(dateKey{}).(*time.Time); wanted {
			*asked = date
		}
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t dateTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
