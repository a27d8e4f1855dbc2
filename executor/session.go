package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	protocols "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/tools/remotecommand"
)

const (
	maxOutput = 64 << 10
	// linger is how long the server gets to hang up after the status. Hanging
	// up first resets the connection, which the API server logs as an error.
	linger = 200 * time.Millisecond
)

var errNoStatus = errors.New("the connection ended before the command's status arrived")

// wire is an upgraded connection that carries an exec's streams.
type wire interface {
	// open asks for a stream. The last one lets the command start.
	open(streamType string, last bool) error
	// next returns the next piece of data, valid until the following call.
	next() (streamType string, data []byte, err error)
}

// session is the httpstream.Connection that remotecommand streams over, for
// both protocols. Those of client-go have waits and heartbeats that outlive
// their socket, and cannot tell a missing status from a good one.
type session struct {
	attempt *attempt
	wire    wire
	pipes   map[string]*io.PipeWriter
	closed  chan bool

	stdout, stderr cappedBuffer

	mu     sync.Mutex
	status *metav1.Status
}

// exec runs the command at location.
func (a *attempt) exec(ctx context.Context, location *url.URL) (Result, *Error) {
	s := &session{attempt: a, pipes: map[string]*io.PipeWriter{}, closed: make(chan bool)}
	method, upgrade := http.MethodPost, upgradeSPDY
	if a.protocol == WebSocket {
		method, upgrade = http.MethodGet, upgradeWebSocket
	}
	a.exchange = func(conn net.Conn, request *http.Request) (response *http.Response, err error) {
		response, s.wire, err = upgrade(a, conn, request)
		return response, err
	}
	a.run(ctx, func(ctx context.Context) error {
		// Despite its name this executor speaks over any httpstream.Connection.
		// Version 4 is the first whose status says that a command succeeded.
		streamer, err := remotecommand.NewSPDYExecutorForProtocols(a.transport.authenticated, s, method, location, protocols.StreamProtocolV4Name)
		if err != nil {
			return err
		}
		return streamer.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &s.stdout, Stderr: &s.stderr})
	})

	stdout, moreStdout := s.stdout.contents()
	stderr, moreStderr := s.stderr.contents()
	result := Result{Stdout: stdout, Stderr: stderr, Truncated: moreStdout || moreStderr, Protocol: a.protocol}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.status == nil {
		return result, a.failure()
	}
	failure := verdict(s.status, stderr)
	if failure != nil {
		failure.Protocol = a.protocol
	}
	return result, failure
}

// NewConnection implements remotecommand's upgrader.
func (s *session) NewConnection(response *http.Response) (httpstream.Connection, error) {
	if s.wire == nil {
		return nil, fmt.Errorf("no upgrade: HTTP %d", response.StatusCode)
	}
	return s, s.attempt.enter(StageStreams)
}

// CreateStream is called for the error stream, stdout and stderr in turn.
func (s *session) CreateStream(headers http.Header) (httpstream.Stream, error) {
	streamType := headers.Get(corev1.StreamType)
	last := len(s.pipes) == 2
	if last {
		if err := errors.Join(s.attempt.commit(), s.attempt.enter(StageCommand)); err != nil {
			return nil, err
		}
	}
	if err := s.wire.open(streamType, last); err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	s.pipes[streamType] = writer
	if last {
		go s.pump()
	}
	return &stream{PipeReader: reader, streamType: streamType}, nil
}

func (s *session) pump() {
	defer close(s.closed)
	if err := s.awaitStatus(); err != nil {
		s.attempt.end(err)
	} else {
		timer := time.AfterFunc(linger, func() { s.attempt.end(errFinished) })
		for err == nil {
			_, _, err = s.next()
		}
		timer.Stop()
	}
	for _, pipe := range s.pipes {
		// Always a clean end: remotecommand would log any other through a global handler.
		_ = pipe.Close()
	}
}

// awaitStatus keeps the status from remotecommand, which would read it without
// limit and reduce it to text.
func (s *session) awaitStatus() error {
	var encoded []byte
	for {
		streamType, data, err := s.next()
		if err != nil {
			return fmt.Errorf("%w: %w", errNoStatus, err)
		}
		if streamType != corev1.StreamTypeError {
			continue
		}
		if len(encoded)+len(data) > maxAnswer {
			return fmt.Errorf("the command's status is longer than %d bytes", maxAnswer)
		}
		encoded = append(encoded, data...)
		status := &metav1.Status{}
		if json.Unmarshal(encoded, status) == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.status = status
			return nil
		}
	}
}

// next reads from the wire, and passes output on.
func (s *session) next() (streamType string, data []byte, err error) {
	streamType, data, err = s.wire.next()
	if len(data) > 0 && (streamType == corev1.StreamTypeStdout || streamType == corev1.StreamTypeStderr) {
		_, err = s.pipes[streamType].Write(data)
	}
	return streamType, data, err
}

// Close leaves the socket to the attempt, which closes it with the right cause.
func (s *session) Close() error                       { return nil }
func (s *session) CloseChan() <-chan bool             { return s.closed }
func (s *session) SetIdleTimeout(time.Duration)       {}
func (s *session) RemoveStreams(...httpstream.Stream) {}

// stream is read-only, since an exec has no stdin.
type stream struct {
	*io.PipeReader
	streamType string
}

func (s *stream) Write([]byte) (int, error) { return 0, errors.ErrUnsupported }
func (s *stream) Reset() error              { return s.Close() }
func (s *stream) Identifier() uint32        { return uint32(spdyStreamID(s.streamType)) }
func (s *stream) Headers() http.Header {
	return http.Header{http.CanonicalHeaderKey(corev1.StreamType): {s.streamType}}
}

// cappedBuffer keeps the start of a stream. It can be read while an interrupted copy still writes.
type cappedBuffer struct {
	mu        sync.Mutex
	kept      []byte
	truncated bool
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	room := min(len(data), maxOutput-len(b.kept))
	b.kept = append(b.kept, data[:room]...)
	b.truncated = b.truncated || room < len(data)
	return len(data), nil
}

func (b *cappedBuffer) contents() (kept string, truncated bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.kept), b.truncated
}
