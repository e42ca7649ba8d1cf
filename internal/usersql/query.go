package usersql

import (
	"context"
	"errors"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// Stream gives a sink the result of read-only SQL, in constant memory. The lake is the default database, as it was at
// a snapshot, or for nil as it is now. The query may follow statements that prepare it, such as SET or CREATE TEMP MACRO.
func Stream(ctx context.Context, lake session.Lake, sql string, at *int64, sink resultset.Sink) error {
	sc, err := parseScript(sql)
	if err != nil {
		return err
	}
	return query(ctx, session.Of(lake), sc, at, func(conn *engine.Conn, text string, isQuery bool) error {
		if isQuery {
			return resultset.Stream(ctx, conn, text, sink)
		}
		return resultset.Fetch(ctx, conn, text, sink)
	})
}

// Query is [Stream] for a query with parameters, whose whole result it returns as Go values.
func Query(ctx context.Context, lake session.Lake, sql string, at *int64, args []any) (*resultset.Buffer, error) {
	sc, err := parseScript(sql)
	if err != nil {
		return nil, err
	}
	if err := sc.bind(args); err != nil {
		return nil, err
	}
	var result *resultset.Buffer
	err = query(ctx, session.Of(lake), sc, at, func(conn *engine.Conn, text string, isQuery bool) (err error) {
		read := resultset.Read
		if isQuery {
			read = resultset.ReadQuery
		}
		result, err = read(ctx, conn, text, sc.args...)
		return err
	})
	return result, err
}

// reader reads the result of a statement. isQuery means that its text could stand in parentheses after FROM.
type reader func(conn *engine.Conn, text string, isQuery bool) error

// query runs a read-only script, and leaves its last statement to read.
func query(ctx context.Context, s *session.Session, sc *script, at *int64, read reader) error {
	if err := checkReadOnly(sc.statements); err != nil {
		return err
	}
	discard, err := sc.spoolPipes(ctx, s.Config.Engine.TempDir)
	defer discard()
	if err != nil {
		return err
	}
	mode := catalog.LakeMode{ReadOnly: true}
	snapshot := int64(catalog.Present)
	if at != nil {
		mode.At, snapshot = catalog.Some(*at), *at
	}
	conn, err := connect(ctx, s, mode, sc)
	if err != nil {
		return err
	}
	defer conn.Close()
	for i, given := range sc.statements {
		statement := s.Twin().Translate(given)
		err := conn.runGuarded(ctx, statement, sc.argsOf(i), nil, func() error {
			if i < sc.last() {
				return conn.Exec(ctx, statement.Text)
			}
			return readResult(ctx, conn.Conn, statement, read)
		})
		if err != nil {
			return conn.explain(ctx, given, snapshot, err)
		}
	}
	return nil
}

func readResult(ctx context.Context, conn *engine.Conn, s sqltext.Statement, read reader) error {
	query := s.Text
	switch {
	case s.Verb() == "CALL":
		query = "FROM " + s.Text[s.At(0).End:]
	case !s.IsQuery():
		return read(conn, query, false)
	}
	err := read(conn, query, true)
	failure, fromEngine := errors.AsType[*engine.Error](err)
	if !fromEngine {
		return err
	}
	// The excerpt would show the SQL wrapped around the user's. Preparing theirs alone gives a clean one.
	failure.Excerpt = ""
	prepared, ownErr := conn.Raw().PrepareContext(ctx, s.Text)
	if ownErr == nil {
		_ = prepared.Close()
		return err
	}
	if guard.FailedToBind(err) {
		return conn.Engine().Explain(ctx, ownErr)
	}
	return err
}
