package executor_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/armon/go-socks5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	clientcmd "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/execserver"
)

// connectProxy lets user:secret through to one server.
func connectProxy(server string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		credentials := "Basic " + base64.StdEncoding.EncodeToString([]byte("user:secret"))
		if r.Method != http.MethodConnect || r.Host != server || r.Header.Get("Proxy-Authorization") != credentials {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		upstream, err := new(net.Dialer).DialContext(r.Context(), "tcp", server)
		if err != nil {
			return
		}
		defer func() { _ = upstream.Close() }()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(client, upstream)
			_ = client.Close()
		}()
		_, _ = io.Copy(upstream, client)
	}
}

func TestExecGoesThroughTheConfiguredProxy(t *testing.T) {
	server := execserver.Start(t, &execserver.Handler{})
	address := parseURL(t, server.URL).Host
	socks, err := socks5.New(&socks5.Config{Credentials: socks5.StaticCredentials{"user": "secret"}, Logger: log.New(io.Discard, "", 0)})
	require.NoError(t, err)
	for scheme, proxy := range map[string]*execserver.Server{
		"http":   execserver.StartTLS(t, connectProxy(address), nil),
		"https":  execserver.Start(t, connectProxy(address)),
		"socks5": execserver.StartTCP(t, "socks5", func(conn net.Conn) { _ = socks.ServeConn(conn) }),
	} {
		t.Run(scheme, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
				via := parseURL(t, proxy.URL)
				config := server.Config()
				config.Proxy = http.ProxyURL(via)
				tunnels := proxy.Accepted()

				via.User = url.UserPassword("user", "secret")
				_, err := execOnce(t, config, protocol)
				require.NoError(t, err)
				assert.Equal(t, tunnels+1, proxy.Accepted())

				via.User = url.UserPassword("user", "mistyped")
				reached := server.Accepted()
				_, err = execOnce(t, config, protocol)
				assert.Equal(t, executor.StageProxy, asFailure(t, err).Stage)
				assert.NotContains(t, err.Error(), "mistyped")
				assert.Equal(t, reached, server.Accepted(), "the proxy was bypassed")
				allClosed(t, proxy)
			})
		})
	}
}

func TestAProxyOfAnUnknownKindIsNotBypassed(t *testing.T) {
	server := execserver.Start(t, &execserver.Handler{})
	config := server.Config()
	config.Proxy = http.ProxyURL(parseURL(t, "socks4://127.0.0.1:1"))
	_, err := execOnce(t, config, executor.Auto)
	assert.Equal(t, executor.Permanent, asFailure(t, err).Class)
	assert.ErrorContains(t, err, "socks4")
	assert.Zero(t, server.Accepted())
}

func TestTLSIsVerifiedBothWays(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("podsweep", nil, nil)
	require.NoError(t, err)
	chain, err := cert.ParseCertsPEM(certificate)
	require.NoError(t, err)
	server := execserver.StartTLS(t, &execserver.Handler{Run: func(exec execserver.Exec, stdout, _ io.Writer) error {
		_, err := io.WriteString(stdout, exec.Request.TLS.PeerCertificates[0].Subject.CommonName)
		return err
	}}, &tls.Config{ClientAuth: tls.RequireAnyClientCert, NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12})

	eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
		config := server.Config()
		_, err := execOnce(t, config, protocol)
		require.Error(t, err, "without a client certificate")

		config.CertData, config.KeyData, config.NextProtos = certificate, key, []string{"h2", "http/1.1"}
		result, err := execOnce(t, config, protocol)
		require.NoError(t, err)
		assert.Equal(t, chain[0].Subject.CommonName, result.Stdout)

		config.ServerName = "another.invalid"
		_, err = execOnce(t, config, protocol)
		assert.ErrorAs(t, err, &x509.HostnameError{})

		config.ServerName, config.CAData = "", certificate
		_, err = execOnce(t, config, protocol)
		failure := asFailure(t, err)
		assert.Equal(t, outcome{executor.StageTLS, executor.Permanent}, outcome{failure.Stage, failure.Class})
	})
}

func TestTheConfiguredDialerMakesTheConnection(t *testing.T) {
	server := execserver.Start(t, &execserver.Handler{})
	eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
		config := server.Config()
		config.Host = "https://127.0.0.1"
		config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			assert.Equal(t, "127.0.0.1:443", address)
			return new(net.Dialer).DialContext(ctx, network, parseURL(t, server.URL).Host)
		}
		_, err := execOnce(t, config, protocol)
		assert.NoError(t, err)
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

var echoHeaders = &execserver.Handler{Run: func(exec execserver.Exec, stdout, _ io.Writer) error {
	return exec.Request.Header.Write(stdout)
}}

func TestTokenImpersonationAndWrappersApply(t *testing.T) {
	config := execserver.Start(t, echoHeaders).Config()
	config.BearerTokenFile = filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(config.BearerTokenFile, []byte("from-file"), 0o600))
	config.Impersonate = rest.ImpersonationConfig{UserName: "alice", Groups: []string{"ops"}}
	config.UserAgent = "podsweep/test"
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.Header.Set("X-Wrapped", "yes")
			return next.RoundTrip(r)
		})
	})
	eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
		result, err := execOnce(t, config, protocol)
		require.NoError(t, err)
		for _, header := range []string{
			"Authorization: Bearer from-file", "Impersonate-User: alice", "Impersonate-Group: ops", "User-Agent: podsweep/test", "X-Wrapped: yes",
		} {
			assert.Contains(t, result.Stdout, header)
		}
	})
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := execserver.Start(t, &execserver.Handler{})
	server := execserver.Start(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	checkGoroutines := noLeaks(t)
	_, err := execOnce(t, server.Config(), executor.Auto)
	assert.ErrorContains(t, err, "HTTP 307")
	checkGoroutines()
	assert.Zero(t, elsewhere.Accepted())
}

func TestRetryAfterReachesTheCaller(t *testing.T) {
	server := execserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	}))
	_, err := execOnce(t, server.Config(), executor.Auto)
	seconds, _ := apierrors.SuggestsClientDelay(err)
	assert.Equal(t, 7, seconds)
}

func TestAHangingCredentialPluginHoldsUpNoCallAndPilesUpNothing(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol executor.Protocol) {
		hold := filepath.Join(t.TempDir(), "hold")
		require.NoError(t, os.WriteFile(hold, nil, 0o600))
		server := execserver.Start(t, echoHeaders)
		config := server.Config()
		config.ExecProvider = &clientcmd.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmd.NeverExecInteractiveMode, Command: "sh",
			Args: []string{"-c", `while [ -e "$0" ]; do sleep 0.05; done; echo "$1"`, hold,
				`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"from-plugin"}}`},
		}
		e := newExecutor(t, config, protocol, patient)
		checkGoroutines := noLeaks(t)
		before := runtime.NumGoroutine()

		for range 50 {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
			_, err := e.Exec(ctx, target, command)
			cancel()
			require.True(t, asFailure(t, err).TimedOut)
		}
		assert.Less(t, runtime.NumGoroutine(), before+25)
		want := outcome{executor.StageCredentials, executor.Retryable}
		failure := interrupted(t, config, protocol, true, want)
		assert.Equal(t, want, outcome{failure.Stage, failure.Class})

		require.NoError(t, os.Remove(hold))
		result, err := e.Exec(t.Context(), target, command)
		require.NoError(t, err)
		assert.Contains(t, result.Stdout, "Bearer from-plugin")
		checkGoroutines()
		assert.Equal(t, 1, server.Accepted(), "an abandoned call went ahead late")
	})
}

type limiterFunc struct {
	flowcontrol.RateLimiter
	wait func(context.Context) error
}

func (l limiterFunc) Wait(ctx context.Context) error { return l.wait(ctx) }

func TestTheRateLimiterSeesTheCallersContextAndCostsNoTimeout(t *testing.T) {
	type lane struct{}
	for requests, handler := range map[int32]*execserver.Handler{1: {}, 2: byProtocol(execserver.Refuse(http.StatusBadRequest, "no SPDY"), nil)} {
		config := execserver.Start(t, handler).Config()
		withEnoughTime(t, func(timeout time.Duration) bool {
			var waits atomic.Int32
			config.RateLimiter = limiterFunc{wait: func(ctx context.Context) error {
				waits.Add(1)
				assert.Equal(t, "stop", ctx.Value(lane{}))
				time.Sleep(timeout)
				return ctx.Err()
			}}
			_, err := newExecutor(t, config, executor.Auto, timeout).Exec(context.WithValue(t.Context(), lane{}, "stop"), target, command)
			return err == nil && waits.Load() == requests
		})
	}
}

func TestQPSAndBurstLimitCalls(t *testing.T) {
	server := execserver.Start(t, &execserver.Handler{})
	config := server.Config()
	config.QPS, config.Burst = 1e-6, 2
	e := newExecutor(t, config, executor.SPDY, patient)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	for range config.Burst {
		_, err := e.Exec(ctx, target, command)
		require.NoError(t, err)
	}

	_, err := e.Exec(ctx, target, command)
	failure := asFailure(t, err)
	assert.Equal(t, outcome{executor.StageThrottle, executor.Retryable}, outcome{failure.Stage, failure.Class})
	assert.True(t, failure.TimedOut)
	assert.ErrorIs(t, err, context.DeadlineExceeded)

	waiting, stop := context.WithCancel(t.Context())
	time.AfterFunc(10*time.Millisecond, stop)
	_, err = e.Exec(waiting, target, command)
	assert.ErrorIs(t, err, context.Canceled)
	assert.False(t, asFailure(t, err).TimedOut)
	assert.Equal(t, config.Burst, server.Accepted())
}
