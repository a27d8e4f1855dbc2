package kube

import (
	"context"
	"net/http"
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

type dateKey struct{}

// dateTransport hands a response's Date to a request whose context asks for it. client-go shows no headers.
type dateTransport struct{ next http.RoundTripper }

func notingDate(next http.RoundTripper) http.RoundTripper { return dateTransport{next} }

func (t dateTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if date, wanted := request.Context().Value(dateKey{}).(*time.Time); wanted && err == nil {
		// A header that is missing or unreadable leaves the zero time.
		*date, _ = http.ParseTime(response.Header.Get("Date"))
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t dateTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
