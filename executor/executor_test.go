package executor_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/execserver"
)

// patient is a limit that only a hang can reach, however loaded the machine is.
const patient = 2 * time.Minute

var (
	target  = executor.Target{Namespace: "argo", Pod: "step", Container: "sidecar", Node: "node-1"}
	command = []string{"/bin/sh", "-c", "kill -15 1"}
)

func TestMain(m *testing.M) {
	// The kubelet's code logs each failure that a test asks for.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	logrus.SetOutput(io.Discard)
	m.Run()
}

func eachProtocol(t *testing.T, test func(*testing.T, executor.Protocol)) {
	t.Helper()
	for _, protocol := range []executor.Protocol{executor.SPDY, executor.WebSocket} {
		t.Run(string(protocol), func(t *testing.T) { test(t, protocol) })
	}
}

func newExecutor(tb testing.TB, config *rest.Config, protocol executor.Protocol, timeout time.Duration) *executor.Executor {
	tb.Helper()
	e, err := executor.New(config, executor.Options{Protocol: protocol, Timeout: timeout})
	require.NoError(tb, err)
	return e
}

func execOnce(t *testing.T, config *rest.Config, protocol executor.Protocol) (executor.Result, error) {
	t.Helper()
	return newExecutor(t, config, protocol, patient).Exec(t.Context(), target, command)
}

func asFailure(t *testing.T, err error) *executor.Error {
	t.Helper()
	var failure *executor.Error
	require.ErrorAs(t, err, &failure)
	return failure
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patient, 5*time.Millisecond, what)
}

// countRuns makes handler count the commands that it starts.
func countRuns(handler *execserver.Handler) *atomic.Int32 {
	runs := &atomic.Int32{}
	handler.Run = func(execserver.Exec, io.Writer, io.Writer) error {
		runs.Add(1)
		return nil
	}
	return runs
}

// countSockets makes config count the sockets that were dialed and not closed.
// Unlike a count at the server, it cannot be lowered by the garbage collector.
func countSockets(config *rest.Config) *atomic.Int32 {
	open := &atomic.Int32{}
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		open.Add(1)
		return countedConn{Conn: conn, closed: sync.OnceFunc(func() { open.Add(-1) })}, nil
	}
	return open
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func TestExecDeliversTheExactCommandAndReturnsItsOutput(t *testing.T) {
	server := execserver.Start(t, &execserver.Handler{Run: func(exec execserver.Exec, stdout, stderr io.Writer) error {
		_, _ = fmt.Fprintf(stdout, "%q", exec.Command)
		_, _ = fmt.Fprint(stderr, exec.Request.URL.Path, " ", exec.Container)
		return nil
	}})
	config := server.Config()
	config.Host += "/clusters/one/"
	awkward := []string{"echo", "", "a b&command=c", "%d;\n'\"é"}
	eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
		result, err := newExecutor(t, config, protocol, patient).Exec(t.Context(), target, awkward)
		require.NoError(t, err)
		assert.Equal(t, executor.Result{
			Stdout: fmt.Sprintf("%q", awkward), Stderr: "/clusters/one/api/v1/namespaces/argo/pods/step/exec sidecar", Protocol: protocol,
		}, result)
	})
}

func TestOutputIsCappedAt64KiB(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
		for size, truncated := range map[int]bool{64 << 10: false, 64<<10 + 1: true, 4 << 20: true} {
			server := execserver.Start(t, &execserver.Handler{Run: func(_ execserver.Exec, _, stderr io.Writer) error {
				_, err := io.WriteString(stderr, strings.Repeat("x", size))
				return err
			}})
			result, err := execOnce(t, server.Config(), protocol)
			require.NoError(t, err)
			assert.Len(t, result.Stderr, 64<<10)
			assert.Equal(t, truncated, result.Truncated, "%d bytes", size)
		}
	})
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	const host = "https://127.0.0.1:1"
	for want, test := range map[string]struct {
		config  *rest.Config
		options executor.Options
	}{
		"needs a rest.Config": {},
		`unknown exec protocol "SPDY": use auto, spdy or websocket`: {&rest.Config{Host: host}, executor.Options{Protocol: "SPDY"}},
		"exec timeout -1s is negative":                              {&rest.Config{Host: host}, executor.Options{Timeout: -time.Second}},
		"Transport cannot carry an exec":                            {config: &rest.Config{Host: host, Transport: &http.Transport{}}},
		"API server's address":                                      {config: &rest.Config{Host: "not a host/x"}},
		"missing.crt":                                               {config: &rest.Config{Host: host, TLSClientConfig: rest.TLSClientConfig{CAFile: "missing.crt"}}},
	} {
		_, err := executor.New(test.config, test.options)
		assert.ErrorContains(t, err, want)
	}
}

func TestBadArgumentsSendNothing(t *testing.T) {
	server := execserver.Start(t, &execserver.Handler{})
	e := newExecutor(t, server.Config(), "", 0)
	for want, test := range map[string]struct {
		target  executor.Target
		command []string
	}{
		"command is empty":          {target, nil},
		"container's name is empty": {executor.Target{Namespace: "argo", Pod: "step"}, command},
		"pod's name is empty":       {executor.Target{Namespace: "argo", Container: "main"}, command},
		`"a/b" may not contain '/'`: {executor.Target{Namespace: "argo", Pod: "a/b", Container: "main"}, command},
		`".." may not be '..'`:      {executor.Target{Namespace: "..", Pod: "step", Container: "main"}, command},
	} {
		_, err := e.Exec(t.Context(), test.target, test.command)
		failure := asFailure(t, err)
		assert.Equal(t, executor.Permanent, failure.Class)
		assert.Equal(t, executor.StageRequest, failure.Stage)
		assert.ErrorContains(t, err, want)
	}
	assert.Zero(t, server.Accepted())
}
