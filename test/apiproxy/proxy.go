// Package apiproxy stands between a client and the API server, records the requests and injects faults.
// It passes the client's own bearer token on, so authorization is real.
package apiproxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
)

// Proxy is one proxy. Its methods are safe for concurrent use.
type Proxy struct {
	address     string
	certificate tls.Certificate
	transport   *http.Transport
	forward     *httputil.ReverseProxy

	mu       sync.Mutex
	stop     func()
	rules    []*Rule
	requests []Request
	feeds    map[string]*feed
}

// Start listens at address. The certificate is both the proxy's own and the one that it expects of upstream.
func Start(address, upstream string, certificate tls.Certificate) (*Proxy, error) {
	target, err := url.Parse(upstream)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	p := &Proxy{address: address, certificate: certificate, feeds: map[string]*feed{}}
	// A TLSClientConfig keeps the transport on HTTP/1.1, which upgrades need.
	p.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 256, DisableCompression: true}
	single := p.transport.Clone()
	single.DisableKeepAlives = true
	p.forward = &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:      upgradesApart{shared: p.transport, single: single},
		ModifyResponse: p.interceptWatch,
		ErrorLog:       quiet,
	}
	return p, p.Up()
}

// upgradesApart gives each upgrade a connection of its own, as client-go does.
// After refusing one, the API server closes the connection unannounced, and the next request on it would be lost.
type upgradesApart struct{ shared, single *http.Transport }

func (t upgradesApart) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Upgrade") != "" {
		return t.single.RoundTrip(r)
	}
	return t.shared.RoundTrip(r)
}

// Broken connections are this package's purpose, not news.
var quiet = log.New(io.Discard, "", 0)

// URL is the address to put in a kubeconfig.
func (p *Proxy) URL() string { return "https://" + p.address }

// Up listens again after Down, at the same address.
func (p *Proxy) Up() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		return nil
	}
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:     http.HandlerFunc(p.serve),
		TLSConfig:   &tls.Config{Certificates: []tls.Certificate{p.certificate}},
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    quiet,
	}
	p.stop = func() {
		_ = server.Close()
		// The server may not have taken the listener over yet, and it leaves upgraded connections to their context.
		_ = listener.Close()
		cancel()
	}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	return nil
}

// Down cuts every connection and refuses new ones.
func (p *Proxy) Down() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		p.stop()
		p.stop = nil
	}
	p.transport.CloseIdleConnections()
}

// Requests returns the matching requests received so far, oldest first.
func (p *Proxy) Requests(match Match) []Request {
	p.mu.Lock()
	requests := slices.Clone(p.requests)
	p.mu.Unlock()
	return slices.DeleteFunc(requests, func(r Request) bool { return !match(r) })
}

// Rule applies a fault to the requests that match.
type Rule struct {
	match      Match
	fault      Fault
	removed    atomic.Bool
	hits, held atomic.Int64
}

// On adds a rule. Of several that match, the latest applies. Requests call match concurrently.
func (p *Proxy) On(match Match, fault Fault) *Rule {
	rule := &Rule{match: match, fault: fault}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, rule)
	return rule
}

// Remove spares later requests. Those that the rule holds stay held.
func (r *Rule) Remove() { r.removed.Store(true) }

// Hits counts the requests that the rule has been applied to.
func (r *Rule) Hits() int { return int(r.hits.Load()) }

// Held counts those of them that have not ended yet.
func (r *Rule) Held() int { return int(r.held.Load()) }

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	request, err := read(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	p.mu.Lock()
	p.requests = append(p.requests, request)
	rules := p.rules
	p.mu.Unlock()

	if request.Verb == "watch" {
		r.Header.Del("Accept-Encoding")
		r = r.WithContext(context.WithValue(r.Context(), watchedResource{}, request.Resource))
	}
	for _, rule := range slices.Backward(rules) {
		if !rule.removed.Load() && rule.match(request) {
			rule.apply(w, r, p.forward)
			return
		}
	}
	p.forward.ServeHTTP(w, r)
}

func (r *Rule) apply(w http.ResponseWriter, request *http.Request, forward http.Handler) {
	r.hits.Add(1)
	r.held.Add(1)
	defer r.held.Add(-1)
	r.fault(w, request, forward)
}
