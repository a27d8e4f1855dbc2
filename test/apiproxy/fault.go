package apiproxy

import (
	"crypto/tls"
	"encoding/json"
	"net"
	"net/http"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Fault handles a request in the API server's place. It may call forward to pass the request on.
type Fault func(w http.ResponseWriter, r *http.Request, forward http.Handler)

// Swallow never answers, and holds the connection until the client gives up.
func Swallow(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// Reset resets the connection, or on HTTP/2 the stream.
func Reset(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	raw := conn.(*tls.Conn).NetConn().(*net.TCPConn)
	_ = raw.SetLinger(0) // It fails only if the client has closed already.
	_ = raw.Close()
}

// Refuse answers with a Status of that code, as the API server would.
func Refuse(code int) Fault { return answer(code, 0) }

// Throttle answers 429 with Retry-After.
func Throttle(seconds int) Fault { return answer(http.StatusTooManyRequests, seconds) }

func answer(code, retryAfter int) Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		status := apierrors.NewGenericServerResponse(code, r.Method, schema.GroupResource{}, "", "refused by the test proxy", retryAfter, false).Status()
		status.TypeMeta = statusType
		if retryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(retryAfter))
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(status)
	}
}

var statusType = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}

// Gate returns a fault that passes requests on only once open has been called.
func Gate() (fault Fault, open func()) {
	opened := make(chan struct{})
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		select {
		case <-opened:
			forward.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}, sync.OnceFunc(func() { close(opened) })
}
