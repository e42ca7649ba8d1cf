// Package server shows a lake as a read-only Iceberg REST catalog, which is as new as the lake's last commit.
//
// A table is translated when a reader loads it. What is written for it lies in a folder below the
// data path, and a hold keeps the lake's files that it names. Both last for as long as a reader may be scanning.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// The defaults of [Options].
const (
	DefaultListen   = "127.0.0.1:8181"
	DefaultHistory  = 100
	DefaultScanTime = time.Hour
)

// TokenVariable is where the command and the readers' settings have the token.
const TokenVariable = "LAKECTL_SERVE_TOKEN"

const shortestToken = 8

// Options say what to serve, and how. What is left out has its default.
type Options struct {
	// Open opens the lake for writing, which holds need. It is called many times.
	Open func(context.Context) (*ducklake.Lake, error)
	// Tables are names or globs. Without any, all tables are served.
	Tables []string
	// Listen is HOST:PORT. Port 0 takes a free one.
	Listen string
	// Token is generated if it is empty.
	Token string
	// CertFile and KeyFile turn TLS on.
	CertFile, KeyFile string
	// History is how many of a table's newest snapshots are shown, beside those with a tag.
	History int
	// ScanTime is how long a reader may go on reading a table after it has loaded it.
	ScanTime time.Duration
	// AllowCopies serves a table by copying those of its files that Iceberg cannot read in place.
	AllowCopies bool
	// Warn is told of refused tables and of failures, perhaps from several goroutines.
	Warn func(warning string)
}

// Server is a running catalog.
type Server struct {
	// URL is what readers give as their catalog's.
	URL   string
	Token string
	// Exposed means that other machines can reach it without TLS.
	Exposed bool

	options  Options
	listener net.Listener
	http     *http.Server
	lakes    *pool
	lookout  *lookout
	// life ends with the server. Work for one request goes on under it, since others may wait for the same.
	life    context.Context
	end     func()
	flights singleflight.Group

	mutex  sync.Mutex
	tables map[int64]*table
}

// Start checks the options against the lake, and listens. [Server.Run] must follow.
func Start(ctx context.Context, options Options) (_ *Server, err error) {
	options.History = cmp.Or(options.History, DefaultHistory)
	options.ScanTime = cmp.Or(options.ScanTime, DefaultScanTime)
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	s := &Server{Token: cmp.Or(options.Token, rand.Text()), options: options, tables: map[int64]*table{}}
	if len(s.Token) < shortestToken {
		return nil, problem.Usage("the token is shorter than %d characters", shortestToken).
			Hint("give a longer one in %s, or none to have one made", TokenVariable)
	}
	if err := s.listen(ctx); err != nil {
		return nil, err
	}
	if s.lookout, s.lakes, err = connect(ctx, options); err != nil {
		return nil, errors.Join(err, s.listener.Close())
	}
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	return s, nil
}

// Run serves until ctx ends. Readers may still be scanning then, so it leaves what was written
// for them, and returns the time until which that is held. It is zero if nothing is left.
func (s *Server) Run(ctx context.Context) (heldUntil time.Time, err error) {
	failed := make(chan error, 1)
	go func() { failed <- s.http.Serve(s.listener) }()
	var tidying sync.WaitGroup
	tidying.Go(s.keepTidy)
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	const patience = 3 * time.Second
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	s.end()
	if s.http.Shutdown(ending) != nil {
		_ = s.http.Close() // Only the listener can fail, and it is closed.
	}
	tidying.Wait()
	for _, t := range s.allTables() {
		if until := t.stop(ending); until.After(heldUntil) {
			heldUntil = until
		}
	}
	return heldUntil, errors.Join(err, s.lookout.lakes.close(), s.lakes.close())
}

func (s *Server) table(id int64) *table {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.tables[id] == nil {
		s.tables[id] = &table{server: s, id: id}
	}
	return s.tables[id]
}

func (s *Server) allTables() []*table {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Collect(maps.Values(s.tables))
}

func (s *Server) warn(doing string, err error) {
	if err != nil && s.life.Err() == nil {
		s.options.Warn(doing + ": " + withHint(err))
	}
}

func withHint(err error) string {
	if hint := problem.HintOf(err); hint != "" {
		return err.Error() + "; " + hint
	}
	return err.Error()
}
