package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/sirupsen/logrus"

	"github.com/podsweep/podsweep/cleanup/loop/act"
)

// shutdownLimit is the backstop for calls that ignore their context, as a hung credential plugin does.
const shutdownLimit = act.LeavePatience + 4*time.Second

// service is a long-running command's work, as its probes and Prometheus see it.
type service interface {
	prometheus.Collector
	Ready() bool
	Healthy() error
}

// serve runs work, with the service's routes on address, until it returns or ctx has ended.
func serve(ctx context.Context, log logrus.FieldLogger, address string, s service, work func(context.Context) error) error {
	failed := make(chan error, 2)
	if address != "" {
		listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("%w: choose another address with --listen", err)
		}
		server := &http.Server{Handler: routes(s), ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
		defer server.Close()
		go func() { failed <- fmt.Errorf("serve %s: %w", address, server.Serve(listener)) }()
	}
	go func() { failed <- work(ctx) }()

	select {
	case err := <-failed:
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	case <-ctx.Done():
	}
	log.Info("Shutting down")
	select {
	case <-failed:
	case <-time.After(shutdownLimit):
		log.Warn("Some calls did not end in time; leaving them")
	}
	return nil
}

func routes(s service) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "podsweep_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version()},
		}, func() float64 { return 1 }))

	probe := func(check func() error) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if err := check(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
			fmt.Fprintln(w, "ok")
		}
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(s.Healthy))
	mux.Handle("GET /readyz", probe(func() error {
		if !s.Ready() {
			return errors.New("the cluster has not been read yet")
		}
		return nil
	}))
	return mux
}
