package executor

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/apimachinery/pkg/util/remotecommand"
)

// webSocketWire reads messages whose first byte names the stream.
type webSocketWire struct {
	conn       *websocket.Conn
	message    io.Reader
	streamType string
	buffer     [4096]byte
}

func upgradeWebSocket(a *attempt, conn net.Conn, request *http.Request) (*http.Response, wire, error) {
	handshake := &handshakeConn{Conn: conn, recorded: &bytes.Buffer{}}
	dialer := websocket.Dialer{
		NetDial: dialed{handshake}.Dial,
		// The API server translates version 5. Before 1.30 it passes the request on to
		// the runtime, which may know only 4. Without stdin the two are the same.
		Subprotocols: []string{remotecommand.StreamProtocolV5Name, remotecommand.StreamProtocolV4Name},
	}
	location := *request.URL
	location.Scheme = "ws" // Any TLS is in conn already.
	header := request.Header.Clone()
	header.Del(httpstream.HeaderProtocolVersion)

	if err := a.commit(); err != nil {
		return nil, nil, err
	}
	// The attempt keeps the time. A second deadline on the socket would race with it.
	upgraded, response, err := dialer.DialContext(context.WithoutCancel(request.Context()), location.String(), header)
	if errors.Is(err, websocket.ErrBadHandshake) && response.StatusCode != http.StatusSwitchingProtocols {
		// The library keeps 1 KiB of the body, which can cut a Status short. Read the answer afresh.
		answer := io.MultiReader(handshake.recorded, conn)
		if response, err = http.ReadResponse(bufio.NewReader(answer), request); err == nil {
			return a.refused(response), nil, nil
		}
	}
	if err != nil {
		return nil, nil, err
	}
	if !slices.Contains(dialer.Subprotocols, upgraded.Subprotocol()) {
		return nil, nil, fmt.Errorf("the server chose the subprotocol %q, which was not offered", upgraded.Subprotocol())
	}
	handshake.recorded = nil
	// This is where remotecommand looks for the version.
	response.Header.Set(httpstream.HeaderProtocolVersion, remotecommand.StreamProtocolV4Name)
	return response, &webSocketWire{conn: upgraded}, nil
}

// open has nothing to send: the URL has asked for the streams.
func (w *webSocketWire) open(string, bool) error { return nil }

func (w *webSocketWire) next() (string, []byte, error) {
	if w.message == nil {
		if err := w.nextMessage(); err != nil {
			return "", nil, err
		}
	}
	n, err := w.message.Read(w.buffer[:])
	if errors.Is(err, io.EOF) {
		w.message, err = nil, nil
	}
	return w.streamType, w.buffer[:n], err
}

func (w *webSocketWire) nextMessage() (err error) {
	if _, w.message, err = w.conn.NextReader(); err != nil {
		return err
	}
	if _, err := io.ReadFull(w.message, w.buffer[:1]); err != nil {
		return err
	}
	switch w.buffer[0] {
	case remotecommand.StreamStdOut:
		w.streamType = corev1.StreamTypeStdout
	case remotecommand.StreamStdErr:
		w.streamType = corev1.StreamTypeStderr
	case remotecommand.StreamErr:
		w.streamType = corev1.StreamTypeError
	default:
		w.streamType = ""
	}
	return nil
}

// handshakeConn records and caps what is read, until recorded is set to nil.
type handshakeConn struct {
	net.Conn
	recorded *bytes.Buffer
}

func (c *handshakeConn) Read(p []byte) (int, error) {
	if c.recorded == nil {
		return c.Conn.Read(p)
	}
	if c.recorded.Len() >= maxAnswer {
		return 0, fmt.Errorf("the answer to the upgrade is longer than %d bytes", maxAnswer)
	}
	n, err := c.Conn.Read(p)
	c.recorded.Write(p[:n])
	return n, err
}

// Close leaves the socket to the attempt.
func (c *handshakeConn) Close() error { return nil }
