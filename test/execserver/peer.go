package execserver

import (
	"bufio"
	"errors"
	"net/http"
	"time"

	"github.com/gorilla/websocket"
	"github.com/moby/spdystream/spdy"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
)

// peer is the server's end of an upgraded connection, at the level of frames.
// Faults need it because the kubelet's code cannot be made to misbehave.
type peer interface {
	// awaitStreams returns when the kubelet would start the command.
	awaitStreams() error
	send(stream byte, data []byte) error
	ping() error
	finish() error
}

func (c *call) upgrade() (peer, error) {
	if c.exec.WebSocket {
		upgrader := websocket.Upgrader{Subprotocols: []string{remotecommand.StreamProtocolV5Name, remotecommand.StreamProtocolV4Name}}
		conn, err := upgrader.Upgrade(c, c.exec.Request, nil)
		return webSocketPeer{conn}, err
	}
	_, buffer, err := c.Hijack()
	if err != nil {
		return nil, err
	}
	_, _ = buffer.WriteString("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n" +
		"X-Stream-Protocol-Version: " + remotecommand.StreamProtocolV4Name + "\r\n\r\n")
	if err := buffer.Flush(); err != nil {
		return nil, err
	}
	return &spdyPeer{buffer: buffer, streams: map[byte]spdy.StreamId{}}, nil
}

type webSocketPeer struct{ conn *websocket.Conn }

func (p webSocketPeer) awaitStreams() error { return nil }

func (p webSocketPeer) send(stream byte, data []byte) error {
	return p.conn.WriteMessage(websocket.BinaryMessage, append([]byte{stream}, data...))
}

func (p webSocketPeer) ping() error {
	return p.conn.WriteControl(websocket.PingMessage, make([]byte, 125), time.Time{})
}

func (p webSocketPeer) finish() error {
	return p.conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
}

type spdyPeer struct {
	buffer  *bufio.ReadWriter
	framer  *spdy.Framer
	streams map[byte]spdy.StreamId
}

func (p *spdyPeer) awaitStreams() (err error) {
	if p.framer, err = spdy.NewFramer(p.buffer, p.buffer); err != nil {
		return err
	}
	channels := map[string]byte{
		corev1.StreamTypeError:  remotecommand.StreamErr,
		corev1.StreamTypeStdout: remotecommand.StreamStdOut,
		corev1.StreamTypeStderr: remotecommand.StreamStdErr,
	}
	for len(p.streams) < len(channels) {
		frame, err := p.framer.ReadFrame()
		if err != nil {
			return err
		}
		if syn, ok := frame.(*spdy.SynStreamFrame); ok {
			p.streams[channels[syn.Headers.Get(corev1.StreamType)]] = syn.StreamId
			if err := p.write(&spdy.SynReplyFrame{StreamId: syn.StreamId, Headers: http.Header{}}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *spdyPeer) send(stream byte, data []byte) error {
	return p.write(&spdy.DataFrame{StreamId: p.streams[stream], Data: data})
}

func (p *spdyPeer) ping() error { return p.write(&spdy.PingFrame{Id: 2}) }

func (p *spdyPeer) finish() (err error) {
	for _, id := range p.streams {
		err = errors.Join(err, p.write(&spdy.DataFrame{StreamId: id, Flags: spdy.DataFlagFin}))
	}
	return errors.Join(err, p.write(&spdy.GoAwayFrame{}))
}

func (p *spdyPeer) write(frame spdy.Frame) error {
	return errors.Join(p.framer.WriteFrame(frame), p.buffer.Flush())
}
