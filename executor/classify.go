package executor

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
)

// The kubelet and the runtimes report these as internal errors, so only their words tell them apart.
var (
	notRunning = regexp.MustCompile(`container not found \(|container is in CONTAINER_EXITED state|` +
		`cannot exec in a (stopped|deleted) (state|container)|no running task found|container is not created or running`)
	cannotStart = regexp.MustCompile(`executable file .*not found|exec format error|` +
		// These are runc's words, gVisor's twice, and Kata's.
		`exec: \\?".*(no such file or directory|permission denied|is a directory)|` +
		`failed to load \S+: (no such file or directory|permission denied|is a directory)|error finding executable|` +
		`the file \S+ was not found`)
	// Over WebSocket the API server accepts the upgrade first, and reports trouble with the kubelet as a status.
	kubeletUnreached = regexp.MustCompile(`^(Internal error occurred: )?(unable to upgrade connection|error sending request|error dialing backend)`)
)

// refusal is an HTTP answer other than the one asked for.
type refusal struct {
	status *apierrors.StatusError
	// fromAPI is false for plain text, as a proxy or the kubelet sends.
	fromAPI bool
}

func newRefusal(response *http.Response, body []byte) *refusal {
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Kind == "Status" {
		status.Code = int32(response.StatusCode)
		return &refusal{status: &apierrors.StatusError{ErrStatus: status}, fromAPI: true}
	}
	status = metav1.Status{Status: metav1.StatusFailure, Code: int32(response.StatusCode), Message: string(body)}
	if seconds, err := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32); err == nil {
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: int32(seconds)}
	}
	return &refusal{status: &apierrors.StatusError{ErrStatus: status}}
}

func (r *refusal) Error() string {
	return fmt.Sprintf("HTTP %d: %s", r.status.ErrStatus.Code, quote(r.status.ErrStatus.Message))
}

// Unwrap withholds a 404 that is not about the pod, lest apierrors.IsNotFound take it for one that is.
func (r *refusal) Unwrap() error {
	if r.status.ErrStatus.Code == http.StatusNotFound && !r.podMissing() {
		return nil
	}
	return r.status
}

func (r *refusal) podMissing() bool {
	status := r.status.ErrStatus
	return r.fromAPI && status.Reason == metav1.StatusReasonNotFound && status.Details != nil &&
		(status.Details.Kind == "pods" || status.Details.Kind == "namespaces")
}

func (r *refusal) class(committed bool) Class {
	code, message := r.status.ErrStatus.Code, r.status.ErrStatus.Message
	switch {
	case r.podMissing(), notRunning.MatchString(message):
		return Gone
	case committed && (code == http.StatusBadGateway || code == http.StatusGatewayTimeout):
		// The gateway may have passed the request on before it gave up.
		return OutcomeUnknown
	case code >= http.StatusInternalServerError, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout,
		code == http.StatusUnauthorized, // Tokens rotate.
		code == http.StatusNotFound,     // A kubelet that has just restarted knows no pods yet.
		strings.Contains(message, "does not have a host assigned"):
		return Retryable
	default:
		return Permanent
	}
}

// brokenAt classes a call that ended without a status.
func brokenAt(stage Stage, committed bool, cause error) *Error {
	failure := &Error{Class: Retryable, Stage: stage, Err: foreignError{cause}}
	var (
		answer    *refusal
		untrusted *tls.CertificateVerificationError
		alert     *net.OpError
	)
	switch {
	case errors.As(cause, &answer):
		failure.Class, failure.Err = answer.class(committed), answer
	case errors.As(cause, &untrusted), errors.Is(cause, errProxyDenied):
		failure.Class = Permanent
	case errors.As(cause, &alert) && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate"):
		// TLS 1.3 rejects a client certificate only after the client's handshake has returned.
		failure.Class, failure.Stage = Permanent, StageTLS
	case committed:
		failure.Class = OutcomeUnknown
	}
	return failure
}

// verdict classes the status that ends an exec. It is nil for a success.
func verdict(status *metav1.Status, stderr string) *Error {
	if status.Status == metav1.StatusSuccess {
		return nil
	}
	cause := foreignError{&apierrors.StatusError{ErrStatus: *status}}
	failure := &Error{Class: OutcomeUnknown, Stage: StageCommand, ExitCode: exitCode(status), Err: cause}
	switch {
	case failure.ExitCode != 0:
		failure.Err = fmt.Errorf("exit code %d, stderr %s: %w", failure.ExitCode, quote(stderr), cause)
		if !failure.Killed() {
			failure.Class = Permanent
		}
	case notRunning.MatchString(status.Message):
		failure.Class = Gone
	case cannotStart.MatchString(status.Message):
		failure.Class = Permanent
	case kubeletUnreached.MatchString(status.Message):
		failure.Class, failure.Stage = Retryable, StageUpgrade
	}
	return failure
}

func exitCode(status *metav1.Status) int {
	if status.Reason != remotecommand.NonZeroExitCodeReason || status.Details == nil {
		return 0
	}
	for _, cause := range status.Details.Causes {
		if code, err := strconv.Atoi(cause.Message); err == nil && cause.Type == remotecommand.ExitCodeCauseType {
			return code
		}
	}
	return 0
}
