package apiproxy

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// timestamp matches a field that is a time. It leaves out a time inside a string, such as that of a stop record.
var timestamp = regexp.MustCompile(`":"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"`)

// Backdate passes a request on, and moves each time in the answer back, so that its objects look that much older.
//
// It is for pods that really run, which cannot be backdated where they are stored: the API server
// never changes a creationTimestamp, and the kubelet writes its own times back into the status.
func Backdate(by time.Duration) Fault {
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		r.Header.Set("Accept", strings.ReplaceAll(r.Header.Get("Accept"), "application/vnd.kubernetes.protobuf", "application/json"))
		r.Header.Del("Accept-Encoding")
		older := &backdater{ResponseWriter: w, by: by}
		forward.ServeHTTP(older, r)
		_ = older.send(len(older.held)) // It fails only if the client has gone.
	}
}

// backdater holds back an unfinished line, as a write may end in the middle of a time. Each event of a watch is one line.
type backdater struct {
	http.ResponseWriter
	by   time.Duration
	held []byte
}

func (b *backdater) Write(data []byte) (int, error) {
	b.held = append(b.held, data...)
	return len(data), b.send(bytes.LastIndexByte(b.held, '\n') + 1)
}

// Unwrap lets a watch be flushed.
func (b *backdater) Unwrap() http.ResponseWriter { return b.ResponseWriter }

func (b *backdater) send(length int) error {
	const layout = `":"2006-01-02T15:04:05Z"`
	text := timestamp.ReplaceAllFunc(b.held[:length], func(field []byte) []byte {
		at, err := time.Parse(layout, string(field))
		if err != nil {
			return field
		}
		return at.Add(-b.by).AppendFormat(nil, layout)
	})
	b.held = b.held[length:]
	_, err := b.ResponseWriter.Write(text)
	return err
}
