package executor_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/execserver"
)

// outcome is where a call ends, and with what advice.
type outcome struct {
	stage executor.Stage
	class executor.Class
}

// peer starts a server, and returns it with a config that leads to it.
type peer func(*testing.T) (*execserver.Server, *rest.Config)

func faulty(fault execserver.Fault) peer {
	return func(t *testing.T) (*execserver.Server, *rest.Config) {
		server := execserver.Start(t, &execserver.Handler{Fault: execserver.Always(fault)})
		return server, server.Config()
	}
}

func silentServer(t *testing.T) (*execserver.Server, *rest.Config) {
	server := execserver.StartSilent(t, "https")
	return server, server.Config()
}

func silentProxy(scheme string) peer {
	return func(t *testing.T) (*execserver.Server, *rest.Config) {
		proxy := execserver.StartSilent(t, scheme)
		return proxy, &rest.Config{Host: "https://127.0.0.1:1", QPS: -1, Proxy: http.ProxyURL(parseURL(t, proxy.URL))}
	}
}

func parseURL(tb testing.TB, raw string) *url.URL {
	tb.Helper()
	parsed, err := url.Parse(raw)
	require.NoError(tb, err)
	return parsed
}

// noLeaks checks, when called, that every goroutine started since is gone.
func noLeaks(t *testing.T) func() {
	t.Helper()
	before := goleak.IgnoreCurrent()
	return func() {
		t.Helper()
		// Shorter than the 30 s after which the stock executor's leaks would end by themselves.
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			assert.NoError(collect, goleak.Find(before, goleak.IgnoreAnyFunction("github.com/stretchr/testify/assert.EventuallyWithT")))
		}, 20*time.Second, 5*time.Millisecond)
	}
}

func allClosed(t *testing.T, server *execserver.Server) {
	t.Helper()
	eventually(t, "the server's connections close", func() bool { return server.Open() == 0 })
}

// interrupted runs an exec that is ended by deadline or by cancel. On a slow
// machine that may strike before the fault, so it repeats with more time until
// the call gets as far as wanted.
func interrupted(t *testing.T, config *rest.Config, protocol executor.Protocol, byCancel bool, want outcome) *executor.Error {
	t.Helper()
	for limit := 80 * time.Millisecond; ; limit *= 2 {
		ctx, cancel := context.WithCancel(t.Context())
		timeout := limit
		if byCancel {
			timeout = time.Hour
			time.AfterFunc(limit, cancel)
		}
		e := newExecutor(t, config, protocol, timeout)
		returned := make(chan error, 1)
		go func() {
			_, err := e.Exec(ctx, target, command)
			returned <- err
		}()
		var err error
		select {
		case err = <-returned:
		case <-time.After(limit + 20*time.Second):
			require.FailNow(t, "Exec hangs")
		}
		cancel()
		if failure := asFailure(t, err); (outcome{failure.Stage, failure.Class}) == want || limit > 10*time.Second {
			return failure
		}
	}
}

func TestAStalledExecReturnsAndLeavesNothingBehind(t *testing.T) {
	var (
		inTLS     = outcome{executor.StageTLS, executor.Retryable}
		inProxy   = outcome{executor.StageProxy, executor.Retryable}
		inUpgrade = outcome{executor.StageUpgrade, executor.Retryable}
		inStreams = outcome{executor.StageStreams, executor.Retryable}
		requested = outcome{executor.StageUpgrade, executor.OutcomeUnknown}
		running   = outcome{executor.StageCommand, executor.OutcomeUnknown}
	)
	for _, row := range []struct {
		name            string
		peer            peer
		spdy, webSocket outcome
	}{
		{"accepts TCP but no TLS", silentServer, inTLS, inTLS},
		{"never answers the upgrade", faulty(execserver.NeverAnswer), inUpgrade, requested},
		{"sends half the headers", faulty(execserver.HalfHeaders), inUpgrade, requested},
		{"sends an error whose body stalls", faulty(execserver.StalledErrorBody), inUpgrade, requested},
		{"is a silent HTTP proxy", silentProxy("http"), inProxy, inProxy},
		{"is a silent HTTPS proxy", silentProxy("https"), inProxy, inProxy},
		{"is a silent SOCKS proxy", silentProxy("socks5"), inProxy, inProxy},
		{"sends 101 then nothing", faulty(execserver.SilentAfterUpgrade), inStreams, running},
		{"never closes the streams", faulty(execserver.NeverClose), running, running},
		{"floods the streams", faulty(execserver.FloodOutput), running, running},
		{"stops reading", faulty(execserver.StopReading), running, running},
	} {
		t.Run(row.name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
				want := row.spdy
				if protocol == executor.WebSocket {
					want = row.webSocket
				}
				server, config := row.peer(t)
				sockets := countSockets(config)
				for _, cause := range []error{context.DeadlineExceeded, context.Canceled} {
					checkGoroutines := noLeaks(t)
					byCancel := errors.Is(cause, context.Canceled)
					failure := interrupted(t, config, protocol, byCancel, want)

					assert.Equal(t, want, outcome{failure.Stage, failure.Class}, failure)
					assert.ErrorIs(t, failure, cause)
					assert.Equal(t, !byCancel, failure.TimedOut)
					assert.Equal(t, protocol, failure.Protocol)
					assert.Equal(t, target.Node, failure.Node)
					assert.Regexp(t, fmt.Sprintf(`on node "node-1" .* at stage %s over %s`, want.stage, protocol), failure.Error())
					checkGoroutines()
					assert.Zero(t, sockets.Load())
					allClosed(t, server)
				}
			})
		})
	}
}

func TestABrokenExecFailsWithoutWaitingAndLeavesNothingBehind(t *testing.T) {
	lost := outcome{executor.StageCommand, executor.OutcomeUnknown}
	for _, row := range []struct {
		name  string
		fault execserver.Fault
		want  outcome
	}{
		{"sends an error whose body never ends", execserver.EndlessErrorBody, outcome{executor.StageUpgrade, executor.Retryable}},
		{"sends headers that never end", execserver.EndlessHeaders, outcome{stage: executor.StageUpgrade}},
		{"sends a whole 403", execserver.Refuse(http.StatusForbidden, "no"), outcome{executor.StageUpgrade, executor.Permanent}},
		{"floods the status", execserver.FloodStatus, lost},
		{"closes the protocol with no status", execserver.CloseWithoutStatus, lost},
		{"closes TLS", execserver.CloseTLS, lost},
		{"closes in the middle of the status", execserver.HalfStatus, lost},
		// A reset discards what the client has not read yet, which may include the 101.
		{"resets", execserver.Reset, outcome{class: executor.OutcomeUnknown}},
	} {
		t.Run(row.name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
				server, config := faulty(row.fault)(t)
				sockets := countSockets(config)
				checkGoroutines := noLeaks(t)

				_, err := execOnce(t, config, protocol)

				assert.Zero(t, sockets.Load())
				failure := asFailure(t, err)
				assert.Equal(t, cmp.Or(row.want.stage, failure.Stage), failure.Stage, failure)
				assert.Equal(t, cmp.Or(row.want.class, failure.Class), failure.Class, failure)
				assert.False(t, failure.TimedOut)
				assert.Less(t, len(failure.Error()), 1000)
				checkGoroutines()
				allClosed(t, server)
			})
		})
	}
}

func TestAStatusCountsEvenIfTheServerNeverHangsUp(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
		server, config := faulty(execserver.StatusThenStall(metav1.Status{Status: metav1.StatusSuccess}))(t)
		checkGoroutines := noLeaks(t)
		ctx, cancel := context.WithTimeout(t.Context(), patient)
		defer cancel()
		_, err := newExecutor(t, config, protocol, time.Hour).Exec(ctx, target, command)
		require.NoError(t, err)
		require.NoError(t, ctx.Err())
		checkGoroutines()
		allClosed(t, server)
	})
}

func TestADialerThatIgnoresItsContextIsLeftBehindAndItsSocketClosed(t *testing.T) {
	server := execserver.Start(t, &execserver.Handler{})
	config := server.Config()
	sockets := countSockets(config)
	dial, release := config.Dial, make(chan struct{})
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		<-release
		return dial(context.WithoutCancel(ctx), network, address)
	}
	checkGoroutines := noLeaks(t)

	want := outcome{executor.StageDial, executor.Retryable}
	failure := interrupted(t, config, executor.SPDY, false, want)

	assert.Equal(t, want, outcome{failure.Stage, failure.Class})
	close(release)
	eventually(t, "the late dial arrives", func() bool { return server.Accepted() > 0 })
	checkGoroutines()
	assert.Zero(t, sockets.Load())
}

func TestFiveThousandMixedExecsReturnToBaseline(t *testing.T) {
	const calls, workers = 5000, 50
	faults := map[string]execserver.Fault{
		"swallowed": execserver.NeverAnswer, "silent": execserver.SilentAfterUpgrade, "open": execserver.NeverClose,
		"endless": execserver.FloodOutput, "dropped": execserver.CloseWithoutStatus,
	}
	// Without TLS, whose handshakes would take most of the time under the race detector.
	server := execserver.StartTLS(t, &execserver.Handler{
		Fault: func(exec execserver.Exec) execserver.Fault { return faults[exec.Pod] },
		Run: func(exec execserver.Exec, stdout, _ io.Writer) error {
			if exec.Pod == "wordy" {
				_, _ = io.WriteString(stdout, strings.Repeat("x", 70<<10))
			}
			return nil
		},
	}, nil)
	config := server.Config()
	sockets := countSockets(config)
	executors := []*executor.Executor{
		newExecutor(t, config, executor.Auto, patient), newExecutor(t, config, executor.WebSocket, patient),
		newExecutor(t, config, executor.SPDY, patient),
	}
	pods := []string{"healthy", "swallowed", "silent", "wordy", "open", "endless", "dropped"}
	checkGoroutines := noLeaks(t)

	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			for i := worker; i < calls; i += workers {
				pod := pods[i%len(pods)]
				healthy := faults[pod] == nil
				// Deadlines from 0 to 100 ms land in every stage.
				limit := time.Duration(i%101) * time.Millisecond
				if healthy {
					limit = patient
				}
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				result, err := executors[i%len(executors)].Exec(ctx, executor.Target{Namespace: "argo", Pod: pod, Container: "main"}, command)
				cancel()
				assert.Equal(t, healthy, err == nil, "%s: %v", pod, err)
				assert.LessOrEqual(t, len(result.Stdout), 64<<10)
				assert.True(t, pod != "wordy" || result.Truncated)
			}
		})
	}
	running.Wait()

	checkGoroutines()
	assert.Zero(t, sockets.Load())
	allClosed(t, server)
}
