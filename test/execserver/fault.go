package execserver

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
)

// Fault is a way for an exec to go wrong. A stall lasts until the client hangs
// up, so a connection that stays open is one that the client leaked.
type Fault func(*call)

// Faults that strike before the command starts.
var (
	// NeverAnswer swallows the upgrade request.
	NeverAnswer = answer("", "")
	// HalfHeaders stops in the middle of the answer's headers.
	HalfHeaders = answer("HTTP/1.1 101 Switching Protocols\r\nConnection: Upg", "")
	// EndlessHeaders never finishes the answer's headers.
	EndlessHeaders = answer("HTTP/1.1 101 Switching Protocols\r\n", "X-Padding: padding\r\n")
	// StalledErrorBody sends a 503 whose body stops short.
	StalledErrorBody = answer("HTTP/1.1 503 Service Unavailable\r\nContent-Length: 500\r\n\r\nupstream", "")
	// EndlessErrorBody sends a 503 whose body never ends.
	EndlessErrorBody = answer("HTTP/1.1 503 Service Unavailable\r\n\r\n", "upstream error\n")
	// SilentAfterUpgrade sends 101, then nothing.
	SilentAfterUpgrade Fault = func(c *call) {
		if _, err := c.upgrade(); err == nil {
			c.stall()
		}
	}
)

// Faults that strike after the command has started.
var (
	// NeverClose keeps the streams open and sends no status.
	NeverClose = started(func(c *call, _ peer) { c.stall() })
	// FloodOutput sends output without end.
	FloodOutput = flood(remotecommand.StreamStdOut)
	// FloodStatus sends a status without end.
	FloodStatus = flood(remotecommand.StreamErr)
	// StopReading sends pings and never reads the replies, until the client's writes block.
	StopReading = started(func(_ *call, p peer) {
		for p.ping() == nil {
			continue
		}
	})
	// CloseWithoutStatus ends the stream protocol in good order, but with no status.
	CloseWithoutStatus = started(func(_ *call, p peer) { _ = p.finish() })
	// CloseTLS closes the connection under the stream protocol.
	CloseTLS = started(func(*call, peer) {})
	// Reset aborts the TCP connection.
	Reset = started(func(c *call, _ peer) {
		conn := c.conn
		if secured, ok := conn.(*tls.Conn); ok {
			conn = secured.NetConn()
		}
		if socket, ok := conn.(interface{ SetLinger(int) error }); ok {
			_ = socket.SetLinger(0)
		}
		_ = conn.Close()
	})
	// HalfStatus hangs up in the middle of a successful status.
	HalfStatus = started(func(_ *call, p peer) { _ = p.send(remotecommand.StreamErr, []byte(`{"status":"Success"`)) })
)

// StatusThenStall sends status, in two pieces, and then keeps the streams open.
func StatusThenStall(status metav1.Status) Fault {
	return started(func(c *call, p peer) {
		encoded, err := json.Marshal(status)
		if err == nil && p.send(remotecommand.StreamErr, encoded[:5]) == nil && p.send(remotecommand.StreamErr, encoded[5:]) == nil {
			c.stall()
		}
	})
}

// Refuse answers the upgrade with plain text, as a proxy or the kubelet does.
func Refuse(code int, text string) Fault {
	return func(c *call) { http.Error(c, text, code) }
}

// RefuseWithStatus answers the upgrade as the API server does.
func RefuseWithStatus(status metav1.Status) Fault {
	return func(c *call) { WriteStatus(c, status) }
}

// WriteStatus sends an error as the API server does.
func WriteStatus(w http.ResponseWriter, status metav1.Status) {
	status.TypeMeta = metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}

// answer sends head, and then either stalls or repeats tail.
func answer(head, tail string) Fault {
	return func(c *call) {
		conn, _, err := c.Hijack()
		if err != nil {
			return
		}
		if _, err := io.WriteString(conn, head); err != nil || tail == "" {
			c.stall()
			return
		}
		repeat(bytes.Repeat([]byte(tail), 1024), func(data []byte) error {
			_, err := conn.Write(data)
			return err
		})
	}
}

func flood(stream byte) Fault {
	return started(func(_ *call, p peer) {
		repeat(bytes.Repeat([]byte("y\n"), 16<<10), func(data []byte) error { return p.send(stream, data) })
	})
}

// repeat pauses between writes, so that a flood does not starve the tests beside it.
func repeat(data []byte, write func([]byte) error) {
	for write(data) == nil {
		time.Sleep(5 * time.Millisecond)
	}
}

func started(then func(*call, peer)) Fault {
	return func(c *call) {
		p, err := c.upgrade()
		if err != nil || p.awaitStreams() != nil {
			return
		}
		_ = c.run(io.Discard, io.Discard) // The fault decides what the client hears.
		then(c, p)
	}
}

func (c *call) stall() { drain(c.conn) }

func drain(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
