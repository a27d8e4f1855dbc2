// Package s3 is as much of S3 as Argo's executor needs for small artifacts and logs. It checks no credentials.
package s3

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"html"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Server keeps buckets in memory.
type Server struct {
	started time.Time
	buckets sync.Map
}

// Start serves plain HTTP at address until the process ends.
func Start(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{started: time.Now()}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{bucket}/{$}", s.list)
	mux.HandleFunc("GET /{bucket}/{key...}", s.get)
	mux.HandleFunc("PUT /{bucket}/{key...}", s.put)
	mux.HandleFunc("DELETE /{bucket}/{key...}", s.delete)
	go func() { _ = http.Serve(listener, mux) }()
	return s, nil
}

// Bucket returns the bucket of that name. Every name exists.
func (s *Server) Bucket(name string) *Bucket {
	bucket, _ := s.buckets.LoadOrStore(name, &Bucket{objects: map[string][]byte{}})
	return bucket.(*Bucket)
}

// Bucket holds objects.
type Bucket struct {
	waiting atomic.Int32

	mu       sync.Mutex
	objects  map[string][]byte
	released chan struct{}
}

// Keys lists the objects in order.
func (b *Bucket) Keys() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.objects))
}

// Object returns an object's content.
func (b *Bucket) Object(key string) (content []byte, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	content, found = b.objects[key]
	return content, found
}

// Hold makes uploads and deletes wait until release is called. One whose client goes away meanwhile has no effect.
func (b *Bucket) Hold() (release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	released := make(chan struct{})
	b.released = released
	return sync.OnceFunc(func() { close(released) })
}

// Waiting counts the requests that Hold is holding.
func (b *Bucket) Waiting() int { return int(b.waiting.Load()) }

func (b *Bucket) change(r *http.Request, apply func()) {
	b.mu.Lock()
	released := b.released
	b.mu.Unlock()
	if released != nil {
		b.waiting.Add(1)
		defer b.waiting.Add(-1)
		select {
		case <-released:
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	apply()
}

func (s *Server) put(w http.ResponseWriter, r *http.Request) {
	// Only a body that was read to its end lets the server notice that the client has gone.
	content, err := io.ReadAll(r.Body)
	if err == nil && strings.HasPrefix(r.Header.Get("X-Amz-Content-Sha256"), "STREAMING-") {
		content, err = io.ReadAll(httputil.NewChunkedReader(bytes.NewReader(content)))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	bucket := s.Bucket(r.PathValue("bucket"))
	bucket.change(r, func() { bucket.objects[r.PathValue("key")] = content })
	w.Header().Set("ETag", etag(content))
}

func (s *Server) delete(w http.ResponseWriter, r *http.Request) {
	bucket := s.Bucket(r.PathValue("bucket"))
	bucket.change(r, func() { delete(bucket.objects, r.PathValue("key")) })
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) get(w http.ResponseWriter, r *http.Request) {
	content, found := s.Bucket(r.PathValue("bucket")).Object(r.PathValue("key"))
	if !found {
		http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
		return
	}
	w.Header().Set("ETag", etag(content))
	http.ServeContent(w, r, "", s.started, bytes.NewReader(content))
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	var contents strings.Builder
	for _, key := range s.Bucket(r.PathValue("bucket")).Keys() {
		if strings.HasPrefix(key, r.URL.Query().Get("prefix")) {
			fmt.Fprintf(&contents, "<Contents><Key>%s</Key></Contents>", html.EscapeString(key))
		}
	}
	_, _ = io.WriteString(w, "<ListBucketResult>"+contents.String()+"</ListBucketResult>")
}

func etag(content []byte) string { return fmt.Sprintf(`"%x"`, md5.Sum(content)) }
