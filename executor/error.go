package executor

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Class says what to do about a failure.
type Class string

const (
	// Retryable means that the command did not start, and a later attempt may work.
	Retryable Class = "Retryable"
	// Permanent means that the same attempt would fail again: it was refused,
	// the program is missing, or it ran and failed.
	Permanent Class = "Permanent"
	// Gone means that the pod does not exist or the container is not running.
	Gone Class = "Gone"
	// OutcomeUnknown means that the command may have run. Judge by the pod's status.
	OutcomeUnknown Class = "OutcomeUnknown"
)

// Stage is how far a call had come when it failed. The set is fixed, and fit for a metric label.
type Stage string

// The stages, in the order in which a call passes them.
const (
	StageRequest     Stage = "request"     // checking the arguments
	StageThrottle    Stage = "throttle"    // waiting for the client's rate limiter
	StageCredentials Stage = "credentials" // in a credential plugin or a transport wrapper
	StageDial        Stage = "dial"        // connecting to the API server or its proxy
	StageProxy       Stage = "proxy"       // asking the proxy for a tunnel
	StageTLS         Stage = "tls"         // in the handshake with the API server
	StageUpgrade     Stage = "upgrade"     // waiting for the answer to the HTTP request
	StageStreams     Stage = "streams"     // opening SPDY's streams
	StageCommand     Stage = "command"     // waiting for the command's status
)

// Error is a failed exec. Its message is one line, in which text from the
// cluster is quoted and capped.
type Error struct {
	Class    Class
	Stage    Stage
	Protocol Protocol
	Node     string
	// TimedOut says that a deadline passed during Stage. Cancellation does not set it.
	TimedOut bool
	// ExitCode is non-zero if the command ran and failed.
	ExitCode int
	// Err is the cause. It wraps the API's status error, if there was one.
	Err error

	operation string
	// other is the less telling failure, if both protocols were tried.
	other *Error
}

func (e *Error) Error() string {
	var message strings.Builder
	if e.operation != "" {
		message.WriteString(e.operation + " ")
	}
	if e.Node != "" {
		message.WriteString("on node " + quote(e.Node) + " ")
	}
	verb := "failed"
	if e.TimedOut {
		verb = "timed out"
	}
	fmt.Fprintf(&message, "%s at stage %s", verb, e.Stage)
	if e.Protocol != "" {
		message.WriteString(" over " + string(e.Protocol))
	}
	if e.Err != nil {
		message.WriteString(": " + e.Err.Error())
	}
	if e.other != nil {
		message.WriteString("; also " + e.other.Error())
	}
	return message.String()
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// Killed reports whether KILL or TERM ended the command. One that signals its own
// container ends so when it has done its job and dies with that container.
func (e *Error) Killed() bool { return e.ExitCode == 137 || e.ExitCode == 143 }

func (e *Error) about(operation string, target Target) *Error {
	e.operation = operation + " " + quote(target.Namespace+"/"+target.Pod+"/"+target.Container)
	e.Node = target.Node
	return e
}

// merge reports the failures of both protocols as one. The more telling one
// fills the fields, so that a refused fallback cannot hide a stall.
func merge(first, second *Error) *Error {
	merged, other := *first, second
	if weight(second) > weight(first) {
		merged, other = *second, first
	}
	merged.other = other
	if second.Class == OutcomeUnknown {
		merged.Class = OutcomeUnknown
	}
	return &merged
}

func weight(failure *Error) int {
	var answer *refusal
	switch {
	case failure.Class == Gone, failure.ExitCode != 0, failure.Class == Permanent && failure.Stage == StageCommand:
		return 5 // A verdict on the container itself.
	case failure.TimedOut:
		return 4
	case failure.Class == OutcomeUnknown:
		return 3
	case failure.Class == Retryable:
		return 2
	case errors.As(failure.Err, &answer) && answer.fromAPI:
		return 1
	default:
		return 0
	}
}

// foreignError keeps an error's chain but tames its text, which a peer may have written.
type foreignError struct{ error }

func (e foreignError) Error() string { return quote(e.error.Error()) }
func (e foreignError) Unwrap() error { return e.error }

// quote makes text safe for a log line or a terminal. Of a long text it keeps
// both ends, because container runtimes put the cause last.
func quote(text string) string {
	const end = 200
	text = strings.TrimSpace(text)
	if len(text) > 2*end {
		text = text[:end] + " ... " + text[len(text)-end:]
	}
	return strconv.Quote(text)
}
