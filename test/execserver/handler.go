// Package execserver is a loopback stand-in for the API server's pods/exec.
// A healthy exec is served by the kubelet's own streaming code, over SPDY or
// WebSocket. A faulty one is served as a broken proxy or node would.
package execserver

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/httpstream/wsstream"
	protocols "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/tools/remotecommand"
	kubelet "k8s.io/kubelet/pkg/cri/streaming/remotecommand"
)

// Pattern is the route of a Handler in an http.ServeMux.
const Pattern = "/api/v1/namespaces/{namespace}/pods/{pod}/exec"

// Exec is one request to run a command.
type Exec struct {
	Pod, Container string
	Command        []string
	// WebSocket is false for SPDY.
	WebSocket bool
	Request   *http.Request
}

// Handler serves pods/exec. Its zero value lets every command succeed. Its
// functions are called concurrently.
type Handler struct {
	// Fault chooses what goes wrong with a request. Nil, or a nil result, means nothing.
	Fault func(Exec) Fault
	// Run stands for the command. It is called when a real one would start,
	// also under a fault that strikes later. Return a k8s.io/utils/exec.CodeExitError
	// for an exit code, and any other error for a failure of the runtime.
	Run func(exec Exec, stdout, stderr io.Writer) error
}

// Always is a Handler.Fault that gives every request the same fault.
func Always(fault Fault) func(Exec) Fault {
	return func(Exec) Fault { return fault }
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, path, _ := strings.Cut(r.URL.Path, "/api/v1/namespaces/")
	segments := strings.Split(path, "/")
	if len(segments) != 4 || segments[1] != "pods" || segments[3] != "exec" {
		http.NotFound(w, r)
		return
	}
	query := r.URL.Query()
	c := &call{ResponseWriter: w, handler: h, exec: Exec{
		Pod: segments[2], Container: query.Get("container"), Command: query["command"],
		WebSocket: wsstream.IsWebSocketRequest(r), Request: r,
	}}
	defer c.hangUp()
	if h.Fault != nil {
		if fault := h.Fault(c.exec); fault != nil {
			fault(c)
			return
		}
	}
	options := &kubelet.Options{Stdout: query.Get("stdout") == "true", Stderr: query.Get("stderr") == "true"}
	kubelet.ServeExec(c, r, c, c.exec.Pod, "", c.exec.Container, c.exec.Command, options,
		time.Hour, protocols.DefaultStreamCreationTimeout, protocols.SupportedStreamingProtocols)
}

// call is one request being served. It remembers a hijacked connection, which
// the kubelet's code leaves open if the client never opens its streams.
type call struct {
	http.ResponseWriter
	handler *Handler
	exec    Exec
	conn    net.Conn
}

func (c *call) Hijack() (conn net.Conn, buffer *bufio.ReadWriter, err error) {
	c.conn, buffer, err = http.NewResponseController(c.ResponseWriter).Hijack()
	return c.conn, buffer, err
}

func (c *call) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
	}
}

// ExecInContainer is the kubelet's way into the container runtime.
func (c *call) ExecInContainer(_ context.Context, _ string, _ types.UID, _ string, _ []string,
	_ io.Reader, stdout, stderr io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	return c.run(stdout, stderr)
}

func (c *call) run(stdout, stderr io.Writer) error {
	if c.handler.Run == nil {
		return nil
	}
	return c.handler.Run(c.exec, stdout, stderr)
}
