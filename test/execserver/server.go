package execserver

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
)

// Server listens on loopback until its test ends, and counts its connections.
type Server struct {
	// URL is the server's address, with its scheme.
	URL string

	authority []byte
	listener  *listener
}

// Start serves handler over TLS.
func Start(tb testing.TB, handler http.Handler) *Server {
	tb.Helper()
	return StartTLS(tb, handler, &tls.Config{MinVersion: tls.VersionTLS12})
}

// StartTLS serves handler with the given TLS settings, or without TLS if they
// are nil. All servers share one certificate, unless config brings its own.
func StartTLS(tb testing.TB, handler http.Handler, config *tls.Config) *Server {
	tb.Helper()
	server := httptest.NewUnstartedServer(handler)
	s := &Server{listener: track(server.Listener)}
	server.Listener = s.listener
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Clients hang up mid-handshake on purpose.
	if config == nil {
		server.Start()
	} else {
		server.TLS = config
		server.StartTLS()
		s.authority = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	}
	s.URL = server.URL
	tb.Cleanup(func() {
		s.listener.closeAll()
		server.Close()
	})
	return s
}

// StartSilent accepts connections and never says a word. As an API server it
// stalls the TLS handshake, and as a proxy it stalls the tunnel.
func StartSilent(tb testing.TB, scheme string) *Server {
	tb.Helper()
	return StartTCP(tb, scheme, drain)
}

// StartTCP calls serve for each connection, and closes the connection afterwards.
func StartTCP(tb testing.TB, scheme string, serve func(net.Conn)) *Server {
	tb.Helper()
	socket, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatalf("listen on loopback: %v", err)
	}
	s := &Server{URL: scheme + "://" + socket.Addr().String(), listener: track(socket)}
	go func() {
		for {
			conn, err := s.listener.Accept()
			if err != nil {
				return
			}
			go func() {
				serve(conn)
				_ = conn.Close()
			}()
		}
	}()
	tb.Cleanup(func() {
		_ = socket.Close()
		s.listener.closeAll()
	})
	return s
}

// Config returns a new client configuration that trusts the server, with no rate limit.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: s.URL, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: s.authority}}
}

// Accepted is the number of connections so far.
func (s *Server) Accepted() int {
	s.listener.mu.Lock()
	defer s.listener.mu.Unlock()
	return s.listener.accepted
}

// Open is the number of connections that are open now.
func (s *Server) Open() int { return len(s.listener.connections()) }

// listener tracks connections itself, because an http.Server forgets hijacked ones.
type listener struct {
	net.Listener
	mu       sync.Mutex
	accepted int
	open     map[*trackedConn]bool
}

func track(inner net.Listener) *listener {
	return &listener{Listener: inner, open: map[*trackedConn]bool{}}
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	socket, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, err
	}
	tracked := &trackedConn{TCPConn: socket, listener: l}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.accepted++
	l.open[tracked] = true
	return tracked, nil
}

func (l *listener) connections() []*trackedConn {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.open))
}

func (l *listener) closeAll() {
	for _, conn := range l.connections() {
		_ = conn.Close()
	}
}

type trackedConn struct {
	*net.TCPConn
	listener *listener
}

// Close reports no error for a second call, on which spdystream would linger for a second.
func (c *trackedConn) Close() error {
	_ = c.TCPConn.Close()
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	delete(c.listener.open, c)
	return nil
}
