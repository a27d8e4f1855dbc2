package executor

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/moby/spdystream/spdy"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/apimachinery/pkg/util/remotecommand"
)

const spdyUpgrade = "SPDY/3.1"

// spdyStreams is the order in which remotecommand opens streams.
var spdyStreams = [...]string{corev1.StreamTypeError, corev1.StreamTypeStdout, corev1.StreamTypeStderr}

// spdyWire works on frames, without spdystream's Connection, whose dozen
// goroutines can each be left waiting by a peer that goes quiet.
type spdyWire struct {
	framer *spdy.Framer
	writer *bufio.Writer
}

func upgradeSPDY(a *attempt, conn net.Conn, request *http.Request) (*http.Response, wire, error) {
	request = request.Clone(request.Context())
	request.Header.Set(httpstream.HeaderConnection, httpstream.HeaderUpgrade)
	request.Header.Set(httpstream.HeaderUpgrade, spdyUpgrade)
	if err := request.Write(conn); err != nil {
		return nil, nil, err
	}
	limited := &io.LimitedReader{R: conn, N: maxAnswer}
	reader := bufio.NewReader(limited)
	response, err := http.ReadResponse(reader, request)
	if err != nil {
		return nil, nil, err
	}
	if response.StatusCode != http.StatusSwitchingProtocols {
		return a.refused(response), nil, nil
	}
	upgrade, version := response.Header.Get(httpstream.HeaderUpgrade), response.Header.Get(httpstream.HeaderProtocolVersion)
	if !strings.EqualFold(upgrade, spdyUpgrade) || version != remotecommand.StreamProtocolV4Name {
		return nil, nil, fmt.Errorf("the server switched to %q, version %q, which was not offered", upgrade, version)
	}
	limited.N = math.MaxInt64
	writer := bufio.NewWriter(conn)
	framer, err := spdy.NewFramerWithOptions(writer, reader, spdy.WithMaxControlFramePayloadSize(maxAnswer))
	if err != nil {
		return nil, nil, err
	}
	return response, &spdyWire{framer: framer, writer: writer}, nil
}

// open waits for the reply to all but the last stream. That proves the path to
// the container runtime while it is still safe to fall back.
func (w *spdyWire) open(streamType string, last bool) error {
	id := spdyStreamID(streamType)
	headers := http.Header{}
	headers.Set(corev1.StreamType, streamType)
	if err := w.write(&spdy.SynStreamFrame{StreamId: id, Headers: headers}); err != nil || last {
		return err
	}
	for {
		frame, err := w.read()
		if err != nil {
			return err
		}
		switch frame := frame.(type) {
		case *spdy.SynReplyFrame:
			if frame.StreamId == id {
				return nil
			}
		case *spdy.RstStreamFrame, *spdy.GoAwayFrame:
			return fmt.Errorf("the server refused the %s stream", streamType)
		}
	}
}

func (w *spdyWire) next() (string, []byte, error) {
	frame, err := w.read()
	if err != nil {
		return "", nil, err
	}
	// The end of a stream needs no handling: a server closes the connection right after.
	if data, ok := frame.(*spdy.DataFrame); ok {
		for _, streamType := range spdyStreams {
			if data.StreamId == spdyStreamID(streamType) {
				return streamType, data.Data, nil
			}
		}
	}
	return "", nil, nil
}

// read answers pings on the way, as some proxies hang up otherwise.
func (w *spdyWire) read() (spdy.Frame, error) {
	frame, err := w.framer.ReadFrame()
	if ping, ok := frame.(*spdy.PingFrame); ok && err == nil {
		err = w.write(ping)
	}
	return frame, err
}

func (w *spdyWire) write(frame spdy.Frame) error {
	if err := w.framer.WriteFrame(frame); err != nil {
		return err
	}
	return w.writer.Flush()
}

// spdyStreamID numbers streams 1, 3, 5: a client's IDs are odd and rise.
func spdyStreamID(streamType string) spdy.StreamId {
	return spdy.StreamId(2*slices.Index(spdyStreams[:], streamType) + 1)
}
