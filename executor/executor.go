// Package executor reaches a container: it runs one command there within a
// deadline, chooses the command that delivers a signal, and classes failures.
//
// A context does not bound client-go's own executors. Their upgrade can block
// for good, and they report a dropped connection as a success. This package
// gives remotecommand a connection that it owns, and closes that connection
// when the time is up.
package executor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

const defaultTimeout = 10 * time.Second

// Protocol is the way an exec travels to the API server.
type Protocol string

const (
	// Auto tries SPDY, and WebSocket if SPDY is refused or has not started the
	// command after half of the time. It never runs the command twice.
	Auto Protocol = "auto"
	// SPDY needs the verb create on pods/exec.
	SPDY Protocol = "spdy"
	// WebSocket needs the verb get on pods/exec, and from Kubernetes 1.35 create too.
	WebSocket Protocol = "websocket"
)

// Options configure an Executor. The zero value is ready to use.
type Options struct {
	// Timeout bounds one Exec, from credentials to close. Zero means 10 seconds.
	Timeout time.Duration
	// Protocol is Auto if empty.
	Protocol Protocol
}

// Target names a container.
type Target struct {
	Namespace string
	Pod       string
	Container string
	// Node is optional. It only labels errors.
	Node string
}

// Result is what a command printed. It is filled in as far as possible on failure too.
type Result struct {
	// Stdout and Stderr hold the first 64 KiB of each stream, as received.
	Stdout, Stderr string
	// Truncated says that either stream was longer.
	Truncated bool
	// Protocol is the last one tried.
	Protocol Protocol
}

// Executor runs commands in containers. It is safe for concurrent use, and
// holds no connection or goroutine between calls.
type Executor struct {
	options   Options
	server    *url.URL
	limiter   flowcontrol.RateLimiter
	transport *transport
}

// New returns an Executor that uses config's proxy, dialer, TLS settings,
// credentials, transport wrappers and rate limit.
func New(config *rest.Config, options Options) (*Executor, error) {
	if config == nil {
		return nil, errors.New("exec needs a rest.Config, got nil")
	}
	switch options.Protocol {
	case "":
		options.Protocol = Auto
	case Auto, SPDY, WebSocket:
	default:
		return nil, fmt.Errorf("unknown exec protocol %q: use %s, %s or %s", options.Protocol, Auto, SPDY, WebSocket)
	}
	if options.Timeout < 0 {
		return nil, fmt.Errorf("exec timeout %s is negative: use a duration such as %s", options.Timeout, defaultTimeout)
	}
	if options.Timeout == 0 {
		options.Timeout = defaultTimeout
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("read the API server's address: %w", err)
	}
	transport, err := newTransport(config)
	if err != nil {
		return nil, fmt.Errorf("set up the exec transport: %w", err)
	}
	return &Executor{options: options, server: server, limiter: limiterFor(config), transport: transport}, nil
}

// Exec runs command in the target container, at most once, on a new
// connection. It returns nil only if the container runtime reported exit code
// 0. Every error is an *Error.
//
// Exec addresses the pod by name, as the API does: check its UID first.
func (e *Executor) Exec(ctx context.Context, target Target, command []string) (Result, error) {
	result, failure := e.exec(ctx, target, command)
	if failure != nil {
		return result, failure.about("exec in", target)
	}
	return result, nil
}

func (e *Executor) exec(ctx context.Context, target Target, command []string) (Result, *Error) {
	location, err := e.execURL(target, command)
	if err != nil {
		return Result{}, &Error{Class: Permanent, Stage: StageRequest, Protocol: e.options.Protocol, Err: err}
	}
	if failure := e.throttle(ctx); failure != nil {
		return Result{}, failure
	}
	began := time.Now()
	bounded, cancel := context.WithTimeout(ctx, e.options.Timeout)
	defer cancel()
	if e.options.Protocol != Auto {
		return e.newAttempt(e.options.Protocol).exec(bounded, location)
	}

	// SPDY goes first because it can be given up safely: the command waits for
	// the client's last stream. Over WebSocket the request alone may start it.
	deadline, _ := bounded.Deadline()
	spdy := e.newAttempt(SPDY)
	patience := time.AfterFunc(time.Until(deadline)/2, spdy.giveUpUnlessCommitted)
	result, first := spdy.exec(bounded, location)
	patience.Stop()
	if first == nil || bounded.Err() != nil || spdy.mayHaveStarted() || !worthFallback(first) {
		return result, first
	}

	// The fallback is a request of its own. As with the first, its wait for the limiter costs none of the timeout.
	left := e.options.Timeout - time.Since(began)
	if failure := e.throttle(ctx); failure != nil {
		return result, merge(first, failure)
	}
	bounded, cancel = context.WithTimeout(ctx, left)
	defer cancel()
	result, second := e.newAttempt(WebSocket).exec(bounded, location)
	if second == nil {
		return result, nil
	}
	return result, merge(first, second)
}

func (e *Executor) throttle(ctx context.Context) *Error {
	err := ctx.Err()
	if err == nil && e.limiter != nil {
		err = e.limiter.Wait(ctx)
	}
	if err == nil {
		return nil
	}
	// A limiter that foresees missing the deadline fails early, with an error of its own.
	_, hasDeadline := ctx.Deadline()
	timedOut := hasDeadline && !errors.Is(ctx.Err(), context.Canceled)
	if timedOut && !errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
	}
	return &Error{Class: Retryable, Stage: StageThrottle, Protocol: e.options.Protocol, TimedOut: timedOut, Err: err}
}

func (e *Executor) execURL(target Target, command []string) (*url.URL, error) {
	if len(command) == 0 || command[0] == "" {
		return nil, errors.New("the command is empty")
	}
	if target.Container == "" {
		return nil, errors.New("the container's name is empty")
	}
	location, err := e.podURL(target)
	if err != nil {
		return nil, err
	}
	location.Path += "/exec"
	location.RawQuery = url.Values{
		"container":             {target.Container},
		corev1.ExecCommandParam: command,
		"stdout":                {"true"},
		"stderr":                {"true"},
	}.Encode()
	return location, nil
}

func (e *Executor) podURL(target Target) (*url.URL, error) {
	for _, name := range []string{target.Namespace, target.Pod} {
		if name == "" {
			return nil, errors.New("the namespace or the pod's name is empty")
		}
		if faults := rest.IsValidPathSegmentName(name); len(faults) > 0 {
			return nil, fmt.Errorf("the name %s %s", quote(name), faults[0])
		}
	}
	path := strings.TrimSuffix(e.server.Path, "/") + "/api/v1/namespaces/" + target.Namespace + "/pods/" + target.Pod
	return &url.URL{Scheme: e.server.Scheme, Host: e.server.Host, Path: path}, nil
}

// limiterFor follows client-go's reading of the same fields.
func limiterFor(config *rest.Config) flowcontrol.RateLimiter {
	if config.RateLimiter != nil || config.QPS < 0 {
		return config.RateLimiter
	}
	qps, burst := config.QPS, config.Burst
	if qps == 0 {
		qps = rest.DefaultQPS
	}
	if burst <= 0 {
		burst = rest.DefaultBurst
	}
	return flowcontrol.NewTokenBucketRateLimiter(qps, burst)
}

// worthFallback reports whether another protocol could fare better than the one that failed.
func worthFallback(failure *Error) bool {
	if failure.TimedOut {
		return true
	}
	var answer *refusal
	if errors.As(failure.Err, &answer) {
		code := answer.status.ErrStatus.Code
		return failure.Class != Gone && code != http.StatusUnauthorized && code != http.StatusTooManyRequests
	}
	return failure.Stage == StageUpgrade || failure.Stage == StageStreams
}
