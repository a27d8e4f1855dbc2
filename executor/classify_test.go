package executor_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilexec "k8s.io/utils/exec"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/execserver"
)

const (
	startFailed = `failed to exec in container: failed to start exec "3f1c": OCI runtime exec failed: exec failed: `
	noShell     = startFailed + `unable to start container process: exec: "/bin/sh": stat /bin/sh: no such file or directory: unknown`
)

var (
	podsResource = schema.GroupResource{Resource: "pods"}
	podNotFound  = apierrors.NewNotFound(podsResource, "step").Status()
	forbidden    = apierrors.NewForbidden(podsResource, "step", errors.New(`"podsweep" cannot create resource "pods/exec"`)).Status()
)

func TestRefusalsAreClassed(t *testing.T) {
	api := func(err *apierrors.StatusError) execserver.Fault { return execserver.RefuseWithStatus(err.Status()) }
	// Over WebSocket the API server upgrades first, and wraps what the kubelet then says.
	translated := func(text string) execserver.Fault {
		return execserver.StatusThenStall(apierrors.NewInternalError(errors.New(text)).Status())
	}
	for _, test := range []struct {
		name   string
		fault  execserver.Fault
		class  executor.Class
		reason metav1.StatusReason
	}{
		{"RBAC", execserver.RefuseWithStatus(forbidden), executor.Permanent, metav1.StatusReasonForbidden},
		{"a wordy admission webhook", api(apierrors.NewForbidden(podsResource, "step", errors.New(strings.Repeat("no ", 5000)))), executor.Permanent, metav1.StatusReasonForbidden},
		{"no such pod", execserver.RefuseWithStatus(podNotFound), executor.Gone, metav1.StatusReasonNotFound},
		{"no such node", api(apierrors.NewNotFound(schema.GroupResource{Resource: "nodes"}, "node-1")), executor.Retryable, ""},
		{"no such container", api(apierrors.NewBadRequest("container x is not valid for pod step")), executor.Permanent, metav1.StatusReasonBadRequest},
		{"an unscheduled pod", api(apierrors.NewBadRequest("pod step does not have a host assigned")), executor.Retryable, metav1.StatusReasonBadRequest},
		{"an expired token", api(apierrors.NewUnauthorized("Unauthorized")), executor.Retryable, metav1.StatusReasonUnauthorized},
		{"an unreachable kubelet", api(apierrors.NewInternalError(errors.New("error dialing backend: EOF"))), executor.Retryable, metav1.StatusReasonInternalError},
		{"a proxy's 404", execserver.Refuse(http.StatusNotFound, "404 page not found"), executor.Retryable, ""},
		{"a kubelet that does not know the pod", execserver.Refuse(http.StatusNotFound, "pod does not exist"), executor.Retryable, ""},
		{"a container that is not running", execserver.Refuse(http.StatusInternalServerError, `container not found ("sidecar")`), executor.Gone, ""},
		{"translated: not running", translated(`unable to upgrade connection: container not found ("sidecar")`), executor.Gone, metav1.StatusReasonInternalError},
		{"translated: unreachable", translated("error sending request: dial tcp: connection refused"), executor.Retryable, metav1.StatusReasonInternalError},
		{"translated: no shell", translated("error executing command in container: " + noShell), executor.Permanent, metav1.StatusReasonInternalError},
		{"a status that says nothing", execserver.StatusThenStall(metav1.Status{}), executor.OutcomeUnknown, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, config := faulty(test.fault)(t)
			eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
				_, err := execOnce(t, config, protocol)
				assert.Equal(t, test.class, asFailure(t, err).Class, err)
				assert.Equal(t, test.reason, apierrors.ReasonForError(err))
				assert.Equal(t, test.reason == metav1.StatusReasonNotFound, apierrors.IsNotFound(err))
			})
		})
	}
}

func TestAGatewayTimeoutMayHaveStartedAWebSocketExecOnly(t *testing.T) {
	_, config := faulty(execserver.Refuse(http.StatusGatewayTimeout, "upstream timed out"))(t)
	for protocol, class := range map[executor.Protocol]executor.Class{executor.SPDY: executor.Retryable, executor.WebSocket: executor.OutcomeUnknown} {
		_, err := execOnce(t, config, protocol)
		assert.Equal(t, class, asFailure(t, err).Class)
	}
}

func TestWhatTheRuntimeReportsIsClassed(t *testing.T) {
	exit := func(code int) error { return utilexec.CodeExitError{Err: errors.New("exit"), Code: code} }
	for _, test := range []struct {
		name     string
		err      error
		class    executor.Class
		exitCode int
	}{
		{"exit 1", exit(1), executor.Permanent, 1},
		{"exit 137", exit(137), executor.OutcomeUnknown, 137},
		{"exit 143", exit(143), executor.OutcomeUnknown, 143},
		{"no shell", errors.New(noShell), executor.Permanent, 0},
		{"not on PATH", errors.New(startFailed + `exec: "pilot-agent": executable file not found in $PATH: unknown`), executor.Permanent, 0},
		{"no shell under gVisor", errors.New(`failed to start exec "3f1c": OCI runtime exec failed: executing processes for container: ` +
			`executing command "/bin/sh" in sandbox: failed to load /bin/sh: no such file or directory: unknown`), executor.Permanent, 0},
		{"not on PATH under gVisor", errors.New(`failed to start exec "3f1c": error finding executable "pilot-agent" in PATH [/usr/bin /bin]: no such file or directory`), executor.Permanent, 0},
		{"no shell under Kata", errors.New(`failed to start exec "3f1c": Others("rpc status: code: INTERNAL message: \"the file /bin/sh was not found\""): unknown`), executor.Permanent, 0},
		{"gVisor's own files, not a missing program", errors.New(`failed to retrieve OCI runtime exec internal pid: open /run/3f1c-internal.pid: no such file or directory`), executor.OutcomeUnknown, 0},
		{"exited", errors.New("failed to exec in container: container is in CONTAINER_EXITED state"), executor.Gone, 0},
		{"stopped", errors.New(startFailed + "cannot exec in a stopped container: unknown"), executor.Gone, 0},
		{"dying, not a missing program", errors.New(startFailed + "open /proc/812/ns/ipc: no such file or directory"), executor.OutcomeUnknown, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			server := execserver.Start(t, &execserver.Handler{Run: func(_ execserver.Exec, _, stderr io.Writer) error {
				_, _ = io.WriteString(stderr, "last words")
				return test.err
			}})
			eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
				result, err := execOnce(t, server.Config(), protocol)
				failure := asFailure(t, err)
				assert.Equal(t, outcome{executor.StageCommand, test.class}, outcome{failure.Stage, failure.Class}, err)
				assert.Equal(t, test.exitCode, failure.ExitCode)
				assert.Equal(t, test.exitCode > 128, failure.Killed())
				assert.Equal(t, "last words", result.Stderr)
				var status *apierrors.StatusError
				assert.ErrorAs(t, err, &status)
			})
		})
	}
}

func TestClusterTextIsQuotedAndCapped(t *testing.T) {
	unruly := "first\x1b[2J\nlevel=error" + strings.Repeat("x", 20000) + "\rlast"
	for name, handler := range map[string]*execserver.Handler{
		"refusal": {Fault: execserver.Always(execserver.Refuse(http.StatusForbidden, unruly))},
		"status":  {Run: func(execserver.Exec, io.Writer, io.Writer) error { return errors.New(unruly) }},
		"stderr": {Run: func(_ execserver.Exec, _, stderr io.Writer) error {
			_, _ = io.WriteString(stderr, unruly)
			return utilexec.CodeExitError{Err: errors.New("exit"), Code: 2}
		}},
	} {
		_, err := execOnce(t, execserver.Start(t, handler).Config(), executor.SPDY)
		require.Error(t, err, name)
		assert.Regexp(t, `^[ -~]{1,800}$`, err.Error(), name)
		assert.Regexp(t, `first\\x1b.* \.\.\. .*\\rlast`, err.Error(), name)
	}
}
