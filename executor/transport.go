package executor

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"

	"golang.org/x/net/proxy"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"
)

var errProxyDenied = errors.New("the proxy cannot be used")

// transport opens a connection for each request, as a rest.Config describes.
// An http.Transport cannot stand in: it makes no tunnel for a plain-HTTP
// upgrade, lets a dial outlive its request, and does not say where it stalled.
type transport struct {
	// authenticated is the config's wrappers around the transport itself.
	authenticated http.RoundTripper
	dial          func(ctx context.Context, network, address string) (net.Conn, error)
	proxy         func(*http.Request) (*url.URL, error)
	tls           *tls.Config

	hasPlugin bool
	// stuckInPlugin closes when the call last left behind in the credential plugin returns.
	stuckInPlugin atomic.Pointer[chan struct{}]
}

func newTransport(config *rest.Config) (*transport, error) {
	if config.Transport != nil {
		return nil, errors.New("rest.Config.Transport cannot carry an exec: use Dial, Proxy, TLSClientConfig or WrapTransport")
	}
	settings, err := config.TransportConfig()
	if err != nil {
		return nil, err
	}
	if settings.UserAgent == "" {
		settings.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	t := &transport{dial: config.Dial, proxy: config.Proxy, hasPlugin: config.ExecProvider != nil}
	if t.dial == nil {
		t.dial = (&net.Dialer{}).DialContext
	}
	if t.proxy == nil {
		t.proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	if t.tls, err = clienttransport.TLSConfigFor(settings); err != nil {
		return nil, err
	}
	if t.tls == nil {
		t.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	t.tls.NextProtos = []string{"http/1.1"} // HTTP/2 has no upgrades.
	if t.authenticated, err = clienttransport.HTTPWrappersForConfig(settings, t); err != nil {
		return nil, err
	}
	return t, nil
}

// RoundTrip hands the request, now authenticated, back to the attempt that made it.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	a, ok := request.Context().Value(attemptKey{}).(*attempt)
	if !ok {
		return nil, errors.New("a transport wrapper dropped the request's context")
	}
	response, err := a.roundTrip(request)
	if err != nil {
		// remotecommand flattens errors into text, so keep this one whole.
		a.end(err)
	}
	return response, err
}

// connect returns a connection to the request's host, whose socket a owns.
func (t *transport) connect(a *attempt, request *http.Request) (net.Conn, error) {
	ctx := request.Context()
	if err := a.enter(StageDial); err != nil {
		return nil, err
	}
	via, err := t.proxy(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errProxyDenied, err)
	}
	firstHop := request.URL
	if via != nil {
		firstHop = via
	}
	address, err := hostPort(firstHop)
	if err != nil {
		return nil, err
	}
	conn, err := t.dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if err := a.own(conn); err != nil {
		return nil, err
	}
	if via != nil {
		if err := a.enter(StageProxy); err != nil {
			return nil, err
		}
		if conn, err = t.tunnel(conn, via, request.URL); err != nil {
			return nil, err
		}
	}
	if request.URL.Scheme != "https" {
		return conn, nil
	}
	if err := a.enter(StageTLS); err != nil {
		return nil, err
	}
	return t.secure(conn, request.URL)
}

func (t *transport) secure(conn net.Conn, peer *url.URL) (net.Conn, error) {
	config := t.tls.Clone()
	if config.ServerName == "" {
		config.ServerName = peer.Hostname()
	}
	secured := tls.Client(conn, config)
	return secured, secured.Handshake() // The attempt ends it by closing the socket.
}

func (t *transport) tunnel(conn net.Conn, via, server *url.URL) (net.Conn, error) {
	address, err := hostPort(server)
	if err != nil {
		return nil, err
	}
	switch via.Scheme {
	case "socks5", "socks5h":
		socks, err := proxy.FromURL(via, dialed{conn})
		if err != nil {
			return nil, err
		}
		return socks.Dial("tcp", address)
	case "https":
		// As for client-go's other requests, the cluster's TLS settings apply to the proxy too.
		if conn, err = t.secure(conn, via); err != nil {
			return nil, err
		}
	}
	return conn, connectTunnel(conn, via.User, address)
}

func connectTunnel(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// The reader can be dropped afterwards, because the server never speaks first.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxAnswer)), request) //nolint:bodyclose // The body is the tunnel.
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusOK:
		return nil
	case response.StatusCode == http.StatusForbidden, response.StatusCode == http.StatusProxyAuthRequired:
		return fmt.Errorf("%w: it answered CONNECT with %s", errProxyDenied, response.Status)
	default:
		return fmt.Errorf("the proxy answered CONNECT with %s", response.Status)
	}
}

func hostPort(u *url.URL) (string, error) {
	var port string
	switch u.Scheme {
	case "http", "":
		port = "80"
	case "https":
		port = "443"
	case "socks5", "socks5h":
		port = "1080"
	default:
		return "", fmt.Errorf("%w: its scheme is %s, not http, https or socks5", errProxyDenied, u.Scheme)
	}
	if u.Port() != "" {
		port = u.Port()
	}
	return net.JoinHostPort(u.Hostname(), port), nil
}

// dialed offers an open connection to a library that insists on dialing.
type dialed struct{ conn net.Conn }

func (d dialed) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }
