package backend

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// quackSession is one connection to a Quack server, on which transactions run.
type quackSession struct {
	local *engine.Conn
	// conn sends its statements to the server.
	conn *engine.Conn
	// name is that of the session's own attach.
	name string
	// writing is set from the start of a write transaction until just before its end.
	writing bool
	reaper  Reaper
}

var quackSessions atomic.Int64

// connect makes an attach of its own, since each is one connection to the server, with one transaction.
func (q quack) connect(ctx context.Context, conn *engine.Conn) (*quackSession, error) {
	name := fmt.Sprint("lakectl_server_", quackSessions.Add(1))
	options := append([]string{"HIDDEN true"}, q.options().always...)
	if err := conn.ExecWithin(ctx, ConnectTimeout, attachStatement(q.target(), name, options)); err != nil {
		return nil, err
	}
	s := &quackSession{local: conn, name: name, reaper: Reaper{URL: q.url()}}
	s.conn = conn.Remote(s.wrap)
	// A schema that is absent shows as an absent lake, in the plain attach.
	_ = s.conn.Exec(ctx, "SET schema = "+engine.Literal(q.Schema))
	return s, nil
}

// wrap makes a local query of a statement for the server.
func (s *quackSession) wrap(statement string) string {
	if s.writing {
		statement = writingComment + statement
	}
	return "FROM quack_query_by_name('" + s.name + "', " + engine.Literal(statement) + ")"
}

func (s *quackSession) close() {
	_ = s.local.Exec(context.Background(), "DETACH DATABASE IF EXISTS "+s.name) // it goes with the engine in any case
}

func (s *quackSession) createSchema(ctx context.Context, location Location) error {
	if err := s.checkWriter(ctx, location); err != nil {
		return err
	}
	return s.conn.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+engine.Ident(location.Schema)+"; SET schema = "+engine.Literal(location.Schema))
}

// checkWriter refuses a server without the extension, which gives concurrent inserts the same row ids.
func (s *quackSession) checkWriter(ctx context.Context, location Location) error {
	var loaded bool
	err := s.conn.Get(ctx, "SELECT count(*) > 0 FROM duckdb_functions() WHERE function_name = 'ducklake_commit'", &loaded)
	if err != nil || loaded {
		return err
	}
	return problem.New("the server %s has not loaded the ducklake extension, and would give different rows the same id", location).
		Hint("run LOAD ducklake there, or start it with `lakectl serve`")
}
