package executor_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/execserver"
)

func byProtocol(spdy, webSocket execserver.Fault) *execserver.Handler {
	return &execserver.Handler{Fault: func(exec execserver.Exec) execserver.Fault {
		if exec.WebSocket {
			return webSocket
		}
		return spdy
	}}
}

// withEnoughTime repeats test with a longer timeout for as long as a slow machine may be why it returns false.
func withEnoughTime(t *testing.T, test func(timeout time.Duration) bool) {
	t.Helper()
	for timeout := 300 * time.Millisecond; !test(timeout); timeout *= 2 {
		require.Less(t, timeout, 15*time.Second, "no timeout was long enough")
	}
}

func TestTheCommandRunsOnceWithinOneDeadlineWhenOnlyOneProtocolPasses(t *testing.T) {
	for name, fault := range map[string]execserver.Fault{
		"a proxy refuses":           execserver.Refuse(http.StatusBadRequest, "upgrade not allowed"),
		"a proxy knows no route":    execserver.Refuse(http.StatusNotFound, "no route"),
		"a proxy fails":             execserver.Refuse(http.StatusBadGateway, "bad gateway"),
		"RBAC refuses":              execserver.RefuseWithStatus(forbidden),
		"a proxy swallows":          execserver.NeverAnswer,
		"a proxy stalls its answer": execserver.StalledErrorBody,
		"a proxy passes no frames":  execserver.SilentAfterUpgrade,
	} {
		for passes, handler := range map[executor.Protocol]*execserver.Handler{
			executor.WebSocket: byProtocol(fault, nil), executor.SPDY: byProtocol(nil, fault),
		} {
			t.Run(name+" all but "+string(passes), func(t *testing.T) {
				withEnoughTime(t, func(timeout time.Duration) bool {
					counted := *handler
					runs := countRuns(&counted)
					e := newExecutor(t, execserver.Start(t, &counted).Config(), executor.Auto, time.Hour)
					ctx, cancel := context.WithTimeout(t.Context(), timeout)
					defer cancel()
					result, err := e.Exec(ctx, target, command)
					assert.LessOrEqual(t, runs.Load(), int32(1))
					return err == nil && runs.Load() == 1 && result.Protocol == passes
				})
			})
		}
	}
}

func TestThereIsNoFallbackOnceTheCommandMayHaveStarted(t *testing.T) {
	for name, fault := range map[string]execserver.Fault{
		"no status": execserver.CloseWithoutStatus, "reset": execserver.Reset, "stall": execserver.NeverClose,
	} {
		t.Run(name, func(t *testing.T) {
			withEnoughTime(t, func(timeout time.Duration) bool {
				handler := byProtocol(fault, nil)
				runs := countRuns(handler)
				server := execserver.Start(t, handler)
				result, err := newExecutor(t, server.Config(), executor.Auto, timeout).Exec(t.Context(), target, command)
				require.LessOrEqual(t, runs.Load(), int32(1))
				return result.Protocol == executor.SPDY && asFailure(t, err).Class == executor.OutcomeUnknown && server.Accepted() == 1
			})
		})
	}
}

func TestTheCommandNeverRunsTwiceWhereverPatienceEnds(t *testing.T) {
	var mu sync.Mutex
	runs := map[string]int{}
	handler := byProtocol(execserver.CloseWithoutStatus, execserver.CloseWithoutStatus)
	handler.Run = func(exec execserver.Exec, _, _ io.Writer) error {
		mu.Lock()
		defer mu.Unlock()
		runs[exec.Pod]++
		return nil
	}
	config := execserver.StartTLS(t, handler, nil).Config()
	checkGoroutines := noLeaks(t)

	// The timeout homes in on the point at which SPDY is given up just as it opens its last stream.
	neverStarted, timeout := []string{}, time.Millisecond
	for i := range 300 {
		pod := strconv.Itoa(i)
		result, err := newExecutor(t, config, executor.Auto, timeout).Exec(t.Context(), executor.Target{Namespace: "argo", Pod: pod, Container: "main"}, command)
		failure := asFailure(t, err)
		if failure.Class == executor.Retryable {
			neverStarted = append(neverStarted, pod)
		}
		if result.Protocol == executor.SPDY && failure.Class == executor.OutcomeUnknown {
			timeout = timeout * 9 / 10
		} else {
			timeout = timeout * 11 / 10
		}
	}

	checkGoroutines()
	mu.Lock()
	defer mu.Unlock()
	require.NotEmpty(t, runs)
	for pod, count := range runs {
		assert.Equal(t, 1, count, "call %s", pod)
		assert.NotContains(t, neverStarted, pod)
	}
}

func TestAnAnswerThatNoProtocolCanChangeCostsOneRequest(t *testing.T) {
	for _, status := range []metav1.Status{
		podNotFound, apierrors.NewUnauthorized("Unauthorized").Status(), apierrors.NewTooManyRequests("later", 1).Status(),
	} {
		server, config := faulty(execserver.RefuseWithStatus(status))(t)
		_, err := execOnce(t, config, executor.Auto)
		assert.Equal(t, status.Reason, apierrors.ReasonForError(err))
		assert.Equal(t, 1, server.Accepted())
	}
}

func TestAFailedFallbackDoesNotHideTheStall(t *testing.T) {
	refused := execserver.RefuseWithStatus(forbidden)
	for _, test := range []struct {
		name      string
		handler   *execserver.Handler
		protocol  executor.Protocol
		want      outcome
		alsoNames string
	}{
		{"WebSocket is forbidden", byProtocol(execserver.SilentAfterUpgrade, refused),
			executor.SPDY, outcome{executor.StageStreams, executor.Retryable}, "also failed at stage upgrade over websocket: HTTP 403"},
		{"WebSocket stalls too", byProtocol(execserver.SilentAfterUpgrade, execserver.NeverAnswer),
			executor.SPDY, outcome{executor.StageStreams, executor.OutcomeUnknown}, "also timed out at stage upgrade over websocket"},
		{"SPDY is forbidden", byProtocol(refused, execserver.NeverAnswer),
			executor.WebSocket, outcome{executor.StageUpgrade, executor.OutcomeUnknown}, "also failed at stage upgrade over spdy: HTTP 403"},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := execserver.Start(t, test.handler).Config()
			withEnoughTime(t, func(timeout time.Duration) bool {
				_, err := newExecutor(t, config, executor.Auto, timeout).Exec(t.Context(), target, command)
				failure := asFailure(t, err)
				t.Log(failure.Class, failure)
				assert.True(t, failure.TimedOut)
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.False(t, apierrors.IsForbidden(err), "a stall must not read as a missing permission")
				return failure.Protocol == test.protocol && test.want == outcome{failure.Stage, failure.Class} && strings.Contains(err.Error(), test.alsoNames)
			})
		})
	}
}

func TestOfTwoRefusalsTheMoreTellingIsReported(t *testing.T) {
	byProxy := execserver.Refuse(http.StatusBadRequest, "no SPDY here")

	_, err := execOnce(t, execserver.Start(t, byProtocol(byProxy, execserver.RefuseWithStatus(forbidden))).Config(), executor.Auto)
	assert.True(t, apierrors.IsForbidden(err), err)
	assert.ErrorContains(t, err, "no SPDY here")

	handler := byProtocol(execserver.Refuse(http.StatusBadGateway, "try later"), nil)
	handler.Run = func(execserver.Exec, io.Writer, io.Writer) error { return errors.New(noShell) }
	_, err = execOnce(t, execserver.Start(t, handler).Config(), executor.Auto)
	assert.Equal(t, executor.Permanent, asFailure(t, err).Class)
}

func TestEveryCallUsesANewConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
		// This refusal leaves the connection fit for reuse.
		server, config := faulty(execserver.Refuse(http.StatusServiceUnavailable, "later"))(t)
		e := newExecutor(t, config, protocol, patient)
		for calls := 1; calls <= 3; calls++ {
			_, err := e.Exec(t.Context(), target, command)
			require.Error(t, err)
			assert.Equal(t, calls, server.Accepted())
		}
	})
}
