package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"github.com/lakectl/lakectl/internal/problem"
)

// The limits on requests. The manual states them.
const (
	mostConnections = 1024
	mostHeaderBytes = 16 << 10
	mostBodyBytes   = 1 << 20
	// requestTime is how long a request may take to arrive, and answerTime how long the client may take to receive the answer.
	requestTime = 10 * time.Second
	answerTime  = 30 * time.Second
	// longestWait is how long a request waits for the catalog, or for its table to be translated.
	longestWait = 2 * time.Minute
	idleTime    = time.Minute
)

func (s *Server) listen(ctx context.Context) error {
	address := cmp.Or(s.options.Listen, DefaultListen)
	host, _, err := net.SplitHostPort(address)
	if err != nil || host == "" {
		return problem.Usage("%q is not a host and a port", address).Hint("write %s, or 0.0.0.0:8181 for every network", DefaultListen)
	}
	secure, err := s.options.tlsConfig()
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return problem.New("cannot listen on %s: %v", address, cmp.Or(errors.Unwrap(err), err)).
			Hint("choose another address with --listen").Because(err)
	}
	bound, _ := listener.Addr().(*net.TCPAddr)
	address = net.JoinHostPort(host, strconv.Itoa(bound.Port))
	s.URL, s.Exposed = "http://"+address, !bound.IP.IsLoopback()
	s.listener = netutil.LimitListener(listener, mostConnections)
	if secure != nil {
		s.URL, s.Exposed = "https://"+address, false
		s.listener = tls.NewListener(s.listener, secure)
	}
	s.http = &http.Server{
		Handler: s.routes(), MaxHeaderBytes: mostHeaderBytes, ReadTimeout: requestTime, WriteTimeout: answerTime, IdleTimeout: idleTime,
		// Anyone could fill the log with failed handshakes.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	return nil
}

func (o Options) tlsConfig() (config *tls.Config, _ error) {
	if (o.CertFile == "") != (o.KeyFile == "") {
		return nil, problem.Usage("TLS needs both a certificate and its key").Hint("give --tls-cert and --tls-key")
	}
	if o.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, problem.New("cannot use %s and %s for TLS: %v", o.CertFile, o.KeyFile, err).
				Hint("give a certificate and its key, each in a PEM file").Because(err)
		}
		config = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	return config, nil
}
