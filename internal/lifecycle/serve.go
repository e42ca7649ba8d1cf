package lifecycle

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const shortestToken = 8

// ServeOptions say how to serve a catalog.
type ServeOptions struct {
	ducklake.Options
	// Listen is HOST:PORT. It defaults to 127.0.0.1:9494, and port 0 takes a free one.
	Listen string
	// Token is generated if it is empty.
	Token string
	// Warn, if set, is told when the catalog's file has gone from under the server.
	Warn func(warning string)
}

// Server shares a DuckDB catalog file over Quack, so that many clients can write at once. It speaks plain HTTP.
type Server struct {
	// Location is what clients give as their catalog.
	Location string
	// Token lets its holder read and change the whole catalog, but no other file of this machine.
	Token string
	// Loopback means that only this machine can reach the server.
	Loopback bool

	// own is the server as this process reaches it.
	own     string
	file    string
	lost    func(warning string)
	options ducklake.Options
	engine  *engine.Engine
	release func()
	// stopReaping returns once nothing but the server uses the engine.
	stopReaping func()
}

// Serve starts a server for the lake at location, which no other process may have open.
func Serve(ctx context.Context, location string, options ServeOptions) (*Server, error) {
	config, err := session.Options(options.Options).Config(location)
	if err != nil {
		return nil, err
	}
	s := &Server{Token: cmp.Or(options.Token, rand.Text()), options: options.Options}
	switch {
	case !config.Location.CanBeServed():
		return nil, problem.Usage("only a catalog in a local DuckDB file can be served, and %s is not one", config.Location).
			Hint("`lakectl migrate catalog --to lake.ducklake` makes one")
	case len(s.Token) < shortestToken:
		return nil, problem.Usage("the token is shorter than %d characters", shortestToken).
			Hint("give a longer one, or none to have one made")
	}
	if err := s.chooseAddress(ctx, cmp.Or(options.Listen, "127.0.0.1:"+catalog.QuackPort)); err != nil {
		return nil, err
	}
	config.Writable = true
	if err := withSession(ctx, config, func(*session.Session) error { return nil }); err != nil {
		return nil, err
	}
	if s.release, err = config.Location.Claim(); err != nil {
		return nil, err
	}
	config.Engine.File = storage.Canonical(config.Location.Path)
	s.file, s.lost = config.Engine.File, options.Warn
	if s.lost == nil {
		s.lost = func(string) {}
	}
	if s.engine, err = engine.Open(config.Engine); err != nil {
		s.release()
		return nil, err
	}
	if err := s.start(ctx); err != nil {
		defer s.release()
		return nil, errors.Join(err, s.engine.Close())
	}
	reaping, stop := context.WithCancel(context.WithoutCancel(ctx))
	var reaper sync.WaitGroup
	reaper.Go(func() { s.reap(reaping) })
	s.stopReaping = func() { stop(); reaper.Wait() }
	return s, nil
}

// Open opens the served lake for writing, as one more client. Each goroutine needs its own, and closes it before the server.
func (s *Server) Open(ctx context.Context) (*ducklake.Lake, error) {
	config, err := session.Options(s.options).Config(s.own)
	if err != nil {
		return nil, err
	}
	config.Location = config.Location.WithToken(s.Token)
	config.Writable = true
	opened, err := session.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	lake := new(ducklake.Lake)
	session.Fill(lake, opened)
	return lake, nil
}

// reap frees the locks of clients that were killed in mid-transaction, until ctx ends.
func (s *Server) reap(ctx context.Context) {
	conn, err := s.engine.Connect(ctx)
	if err != nil {
		return
	}
	defer conn.Close()
	served, _ := os.Stat(s.file) // It has just been opened.
	reaper := catalog.Reaper{URL: "http://" + strings.TrimPrefix(s.Location, "quack:")}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(*catalog.AbandonedAfter / 10):
		}
		if now, err := os.Stat(s.file); served != nil && (errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(served, now)) {
			served = nil
			s.lost("the catalog's file " + s.file + " was removed or replaced, so its commits will be gone when this server stops; " +
				"run `lakectl backup` on the served catalog now")
		}
		if ended, err := reaper.Sweep(ctx, conn); err != nil && ctx.Err() == nil {
			s.engine.Notify(fmt.Sprintf("Cannot end abandoned transactions: %v.", err))
		} else if ended > 0 {
			s.engine.Notify(fmt.Sprintf("Rolled back the transaction of a client that was silent for %s.", *catalog.AbandonedAfter))
		}
	}
}

// chooseAddress tries the port first, as the extension would share one that is taken.
func (s *Server) chooseAddress(ctx context.Context, listen string) error {
	host, _, err := net.SplitHostPort(listen)
	if err != nil || host == "" {
		return problem.Usage("%q is not a host and a port", listen).Hint("write 127.0.0.1:9494, or 0.0.0.0:9494 for every network")
	}
	probe, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return problem.New("cannot %v", err).Hint("choose another address with --listen").Because(err)
	}
	if address, ok := probe.Addr().(*net.TCPAddr); ok {
		s.Location = "quack:" + net.JoinHostPort(host, strconv.Itoa(address.Port))
		s.Loopback = address.IP.IsLoopback()
		s.own = s.Location
		if address.IP.IsUnspecified() {
			s.own = "quack:" + net.JoinHostPort("localhost", strconv.Itoa(address.Port))
		}
	}
	return probe.Close()
}

func (s *Server) start(ctx context.Context) error {
	s.engine.MaskSecret(s.Token)
	// Without ducklake here, concurrent inserts get the same row ids.
	if err := s.engine.Load(ctx, "httpfs", "quack", "ducklake"); err != nil {
		return err
	}
	// Clients send SQL, which must not reach beyond the catalog.
	return s.engine.Exec(ctx, "SET GLOBAL enable_external_access = false; CALL quack_serve("+engine.Literal(s.Location)+
		", token => "+engine.Literal(s.Token)+", allow_other_hostname => true)")
}

// Close stops the server, rolls back open transactions, and leaves the catalog whole in its one file.
func (s *Server) Close() error {
	defer s.release()
	s.stopReaping()
	ctx := context.Background()
	return errors.Join(s.engine.Exec(ctx, "CALL quack_stop("+engine.Literal(s.Location)+")"), s.engine.Close())
}
