package executor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// maxAnswer caps an HTTP answer or a status, so that an endless one cannot fill the heap.
const maxAnswer = 64 << 10

var errFinished = errors.New("the call has finished")

// attemptKey finds the attempt in a request's context, on the far side of the config's wrappers.
type attemptKey struct{}

// attempt is one request on one connection. Every wait after the dial is a
// read or a write on its socket, so closing the socket ends them all.
type attempt struct {
	transport *transport
	protocol  Protocol
	// exchange sends the request over an open connection.
	exchange func(net.Conn, *http.Request) (*http.Response, error)
	ended    chan struct{}

	mu     sync.Mutex
	stage  Stage
	socket net.Conn
	// committed is set before the write that may start the command.
	committed bool
	// stalled says that the cause is a deadline.
	stalled bool
	// answered is the HTTP code of a refusal whose body is still to come.
	answered int
	cause    error
}

func (e *Executor) newAttempt(protocol Protocol) *attempt {
	return &attempt{transport: e.transport, protocol: protocol, stage: StageCredentials, ended: make(chan struct{})}
}

// run calls work, and returns when work or ctx is done, with the socket closed.
// Work has a goroutine of its own because nothing can interrupt a credential plugin.
func (a *attempt) run(ctx context.Context, work func(context.Context) error) {
	if stuck := a.transport.stuckInPlugin.Load(); stuck != nil {
		// Calls queue on the plugin's lock. Waiting here instead keeps their goroutines from piling up.
		select {
		case <-*stuck:
		case <-a.ended:
			return
		case <-ctx.Done():
			a.interrupt(ctx.Err())
			return
		}
	}
	workCtx, cancel := context.WithCancel(context.WithValue(ctx, attemptKey{}, a))
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := work(workCtx)
		if ctx.Err() != nil {
			a.interrupt(ctx.Err())
		}
		if err == nil {
			err = errFinished
		}
		a.end(err)
	}()
	select {
	case <-ctx.Done():
		a.interrupt(ctx.Err())
	case <-a.ended:
	}
	cancel()

	a.mu.Lock()
	stage := a.stage
	a.mu.Unlock()
	if stage == StageCredentials && a.transport.hasPlugin {
		a.transport.stuckInPlugin.Store(&done)
	}
}

func (a *attempt) roundTrip(request *http.Request) (*http.Response, error) {
	conn, err := a.transport.connect(a, request)
	if err == nil {
		err = a.enter(StageUpgrade)
	}
	var response *http.Response
	if err == nil {
		response, err = a.exchange(conn, request)
	}
	if err != nil {
		a.noticeDeadline(request.Context())
	}
	return response, err
}

// noticeDeadline covers a dialer that gives up on the context's deadline just before the context does.
func (a *attempt) noticeDeadline(ctx context.Context) {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		a.interrupt(context.DeadlineExceeded)
	} else if ctx.Err() != nil {
		a.interrupt(ctx.Err())
	}
}

// refused ends the attempt with the server's answer. It returns that answer
// for the config's wrappers, which refresh their credentials on a 401.
func (a *attempt) refused(response *http.Response) *http.Response {
	a.mu.Lock()
	a.answered = response.StatusCode
	a.mu.Unlock()
	// A body that breaks off still says more than none.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	a.end(newRefusal(response, body))
	response.Body = io.NopCloser(bytes.NewReader(body))
	// Following a redirect would hand the credentials to another host.
	response.Header.Del("Location")
	return response
}

// enter fails once the attempt has ended, which keeps its stage as it was then.
func (a *attempt) enter(stage Stage) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cause == nil {
		a.stage = stage
	}
	return a.cause
}

// commit must succeed before anything is written that could start the command.
// It shares a lock with giving up, so a fallback and the command never both go ahead.
func (a *attempt) commit() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cause == nil {
		a.committed = true
	}
	return a.cause
}

func (a *attempt) mayHaveStarted() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.committed
}

func (a *attempt) own(socket net.Conn) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.socket != nil {
		a.endLocked(errors.New("a transport wrapper repeated the request"))
	}
	if a.cause != nil {
		_ = socket.Close()
		return a.cause
	}
	a.socket = socket
	return nil
}

func (a *attempt) giveUpUnlessCommitted() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.committed && a.endLocked(context.DeadlineExceeded) {
		a.stalled = true
	}
}

func (a *attempt) interrupt(contextErr error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.endLocked(contextErr) {
		a.stalled = errors.Is(contextErr, context.DeadlineExceeded)
	}
}

// end closes the socket. The first cause is kept: later ones are its echoes.
func (a *attempt) end(cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.endLocked(cause)
}

func (a *attempt) endLocked(cause error) bool {
	if a.cause != nil {
		return false
	}
	a.cause = cause
	if a.socket != nil {
		// The raw socket, since closing TLS or a stream protocol writes, and a write can block.
		_ = a.socket.Close()
	}
	close(a.ended)
	return true
}

// failure describes why the attempt ended.
func (a *attempt) failure() *Error {
	a.mu.Lock()
	defer a.mu.Unlock()
	failure := brokenAt(a.stage, a.committed, a.cause)
	failure.Protocol, failure.TimedOut = a.protocol, a.stalled
	if a.stalled && a.answered != 0 {
		failure.Err = fmt.Errorf("the body of an HTTP %d did not end: %w", a.answered, failure.Err)
	}
	return failure
}
