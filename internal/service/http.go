package service

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lakectl/lakectl/internal/problem"
)

// Listen serves /metrics and /healthz until ctx ends. It returns the address that it got.
func (s *Service) Listen(ctx context.Context, address string) (net.Addr, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, problem.Usage("%q is not an address to listen on", address).Hint("write HOST:PORT, such as 127.0.0.1:9464").Because(err)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, problem.New("cannot listen on %s: %v", address, err).Hint("choose another address").Because(err)
	}
	routes := http.NewServeMux()
	const atOnce, timeout = 8, 10 * time.Second
	routes.Handle("GET /metrics", promhttp.HandlerFor(s.status.all, promhttp.HandlerOpts{MaxRequestsInFlight: atOnce}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if complaint := s.status.complaint(); complaint != "" {
			http.Error(w, complaint, http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // A client that has gone needs no answer.
	})
	server := &http.Server{Handler: routes, ReadTimeout: timeout, WriteTimeout: timeout, MaxHeaderBytes: 16 << 10}
	go func() { _ = server.Serve(listener) }() // It ends only when it is closed.
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return listener.Addr(), nil
}

// WriteMetrics replaces a file with the metrics, for Prometheus's textfile collector.
func (s *Service) WriteMetrics(path string) error {
	if err := prometheus.WriteToTextfile(path, s.status.own); err != nil {
		return problem.New("cannot write the metrics to %s: %v", path, err).
			Hint("check that the folder exists and may be written").Because(err)
	}
	return nil
}
