// Package webhook is a mutating admission webhook: it makes the injected sidecars of Argo's pods native, so that the kubelet ends them.
package webhook

import (
	"context"
	"crypto/tls"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"

	"github.com/podsweep/podsweep/cleanup/settings"
)

const (
	// callLimit is the longest that the API server waits for any webhook.
	callLimit = 30 * time.Second
	// drain is how long calls are still taken after the order to end, until the Service has dropped the pod.
	drain = 3 * time.Second
)

// Options configure the webhook.
type Options struct {
	// Settings give the recipes, which pods are served, and whether teams have a say. Argo's ConfigMap is not read, so without an instance ID all instances are.
	Settings settings.Settings
	// Observe makes it only note on each pod what it would move.
	Observe bool
}

// Webhook needs no access to the cluster. It is a prometheus.Collector.
type Webhook struct {
	options  Options
	selector labels.Selector
	log      *logrus.Logger
	metrics  metrics

	certificate atomic.Pointer[tls.Certificate]
}

// New returns a webhook.
func New(options Options, log *logrus.Logger) (*Webhook, error) {
	selector, err := labels.Parse(options.Settings.Selector)
	if err != nil {
		return nil, fmt.Errorf("read the selector: %w", err)
	}
	return &Webhook{options: options, selector: selector, log: log, metrics: newMetrics()}, nil
}

// Ready reports whether it has a certificate, and so takes calls.
func (w *Webhook) Ready() bool { return w.certificate.Load() != nil }

// Healthy never fails: the webhook holds no state that a restart would repair.
func (*Webhook) Healthy() error { return nil }

// Serve answers the API server on listener until ctx ends. It follows changes to the two PEM files.
func (w *Webhook) Serve(ctx context.Context, listener net.Listener, certFile, keyFile string) error {
	files, err := dynamiccertificates.NewDynamicServingContentFromFiles("webhook", certFile, keyFile)
	if err != nil {
		return fmt.Errorf("load the certificate %s and its key %s: %w", certFile, keyFile, err)
	}
	reload := onChange(func() {
		// The library passes on only a pair that it has parsed.
		if pair, err := tls.X509KeyPair(files.CurrentCertKeyContent()); err == nil {
			w.certificate.Store(&pair)
			w.metrics.expiry.Set(float64(pair.Leaf.NotAfter.Unix()))
			w.log.WithField("expires", pair.Leaf.NotAfter.Format(time.RFC3339)).Info("Loaded the certificate")
		}
	})
	reload()
	files.AddListener(reload)

	// A client that does not trust the certificate shows only here.
	failures := w.log.WriterLevel(logrus.WarnLevel)
	defer failures.Close()
	mux := http.NewServeMux()
	for _, called := range []entry{moveEntry, markEntry, soleEntry} {
		mux.HandleFunc("POST "+string(called), func(out http.ResponseWriter, in *http.Request) {
			if ctx.Err() != nil {
				// This sends the API server to another replica. Closing its idle connection could cut off a call, which it does not repeat.
				out.Header().Set("Connection", "close")
			}
			w.answer(called, out, in)
		})
	}
	server := &http.Server{
		Handler: mux, ReadTimeout: callLimit, WriteTimeout: callLimit, IdleTimeout: 5 * time.Minute, ErrorLog: stdlog.New(failures, "", 0),
		TLSConfig: &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return w.certificate.Load(), nil }},
	}
	// The API server speaks nothing else to a Service.
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)

	var background sync.WaitGroup
	defer background.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { files.Run(running, 1) })
	background.Go(func() {
		<-running.Done()
		time.Sleep(drain)
		_ = server.Close() // Its one error is the listener's, which nothing uses any more.
	})
	if err := server.ServeTLS(listener, "", ""); ctx.Err() == nil {
		return fmt.Errorf("serve %s: %w", listener.Addr(), err)
	}
	return nil
}

// onChange is a dynamiccertificates.Listener.
type onChange func()

func (f onChange) Enqueue() { f() }
