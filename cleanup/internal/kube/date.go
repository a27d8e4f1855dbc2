package node

import (
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/internal/kube"
)

// readLive returns the pod, or nil if it is gone, and the time by the API server's clock where that is
// the earlier. Deadlines are written by that clock, and a node whose own runs ahead would cut them short.
func (a *Agent) readLive(ctx context.Context, ref kube.PodRef) (*corev1.Pod, time.Time, error) {
	var date time.Time
	object, err := a.client.GetPod(context.WithValue(ctx, dateKey{}, &date), ref)
	if now := time.Now(); date.IsZero() || now.Before(date) {
		date = now
	}
	return object, date, err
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
