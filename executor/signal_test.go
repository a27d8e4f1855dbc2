package executor_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	utilexec "k8s.io/utils/exec"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/execserver"
)

// cluster serves one pod and its execs, and notes each request.
type cluster struct {
	*execserver.Server
	mu       sync.Mutex
	requests []string
}

// startCluster asks read for the pod on each GET, counted from 0. A nil pod is not found.
func startCluster(t *testing.T, read func(int) *corev1.Pod, execs *execserver.Handler) *cluster {
	t.Helper()
	c := &cluster{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/namespaces/argo/pods/step", func(w http.ResponseWriter, _ *http.Request) {
		if pod := read(c.note("read")); pod != nil {
			_ = json.NewEncoder(w).Encode(pod)
		} else {
			execserver.WriteStatus(w, podNotFound)
		}
	})
	mux.HandleFunc(execserver.Pattern, func(w http.ResponseWriter, r *http.Request) {
		c.note("exec")
		execs.ServeHTTP(w, r)
	})
	c.Server = execserver.Start(t, mux)
	return c
}

func (c *cluster) note(request string) (earlier int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier = strings.Count(strings.Join(c.requests, " "), request)
	c.requests = append(c.requests, request)
	return earlier
}

func (c *cluster) history() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.requests, " ")
}

func (c *cluster) signal(ctx context.Context) error {
	return executor.SignalContainer(ctx, c.Config(), stepPod(), "sidecar", syscall.SIGTERM)
}

func unchanged(int) *corev1.Pod { return stepPod() }

// changedAfter serves the pod as it was for some reads, and then as later.
func changedAfter(reads int, later *corev1.Pod) func(int) *corev1.Pod {
	return func(read int) *corev1.Pod {
		if read < reads {
			return stepPod()
		}
		return later
	}
}

func failing(err error) *execserver.Handler {
	return &execserver.Handler{Run: func(execserver.Exec, io.Writer, io.Writer) error { return err }}
}

func TestSignalContainerRetriesOnNewConnectionsAndReadsThePodEachTime(t *testing.T) {
	faults, ran := make(chan execserver.Fault, 2), make(chan []string, 3)
	faults <- execserver.CloseWithoutStatus
	faults <- execserver.Refuse(http.StatusTooManyRequests, "later")
	close(faults)
	c := startCluster(t, unchanged, &execserver.Handler{
		Fault: func(execserver.Exec) execserver.Fault { return <-faults },
		Run: func(exec execserver.Exec, _, _ io.Writer) error {
			ran <- exec.Command
			return nil
		},
	})
	checkGoroutines := noLeaks(t)

	require.NoError(t, c.signal(t.Context()))

	assert.Equal(t, "read exec read exec read exec", c.history())
	assert.Equal(t, 6, c.Accepted())
	assert.Equal(t, command, <-ran)
	checkGoroutines()
}

func TestSignalContainerStopsWhenThereIsNothingLeftToSignal(t *testing.T) {
	successor, exited := stepPod(), stepPod()
	successor.UID = "second"
	exited.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: "sidecar", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}},
	}
	for name, later := range map[string]*corev1.Pod{"a successor": successor, "an exited container": exited, "no pod": nil} {
		t.Run(name, func(t *testing.T) {
			for reads, want := range []string{"read", "read exec read"} {
				c := startCluster(t, changedAfter(reads, later), failing(utilexec.CodeExitError{Err: errors.New("killed"), Code: 137}))
				require.NoError(t, c.signal(t.Context()))
				assert.Equal(t, want, c.history())
			}
		})
	}
}

func TestSignalContainerDoesNotRetryAPermanentFailure(t *testing.T) {
	c := startCluster(t, unchanged, failing(errors.New(noShell)))
	assert.Equal(t, executor.Permanent, asFailure(t, c.signal(t.Context())).Class)
	assert.Equal(t, "read exec", c.history())
}

func TestSignalContainerSendsNothingUnlessThePodIsConfirmed(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"forbidden":     func(w http.ResponseWriter, _ *http.Request) { execserver.WriteStatus(w, forbidden) },
		"a proxy's 404": http.NotFound,
		"not a pod":     func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") },
		"silence":       func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		server := execserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.NotContains(t, r.URL.Path, "exec", name)
			answer(w, r)
		}))
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		err := executor.SignalContainer(ctx, server.Config(), stepPod(), "sidecar", syscall.SIGTERM)
		cancel()
		assert.ErrorContains(t, err, "read the pod", name)
	}
}

func TestSignalContainerRejectsBadArguments(t *testing.T) {
	c := startCluster(t, unchanged, &execserver.Handler{})
	anonymous := stepPod()
	anonymous.UID = ""
	for want, pod := range map[string]*corev1.Pod{"needs a pod": nil, "has no UID": anonymous, annotation: annotated("[")} {
		assert.ErrorContains(t, executor.SignalContainer(t.Context(), c.Config(), pod, "sidecar", syscall.SIGTERM), want)
	}
	assert.Zero(t, c.Accepted())
}

func TestSignalContainerGivesUpOnAStallByItselfAndLogsTheStage(t *testing.T) {
	c := startCluster(t, unchanged, &execserver.Handler{Fault: execserver.Always(execserver.NeverAnswer)})
	log := logtest.NewGlobal()
	defer logrus.StandardLogger().ReplaceHooks(logrus.LevelHooks{})
	checkGoroutines := noLeaks(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	failure := asFailure(t, c.signal(ctx))

	require.NoError(t, ctx.Err())
	assert.True(t, failure.TimedOut)
	assert.Subset(t, log.LastEntry().Data, logrus.Fields{"stage": executor.StageUpgrade, "protocol": executor.SPDY, "node": "node-1"})
	checkGoroutines()
	allClosed(t, c.Server)
}
