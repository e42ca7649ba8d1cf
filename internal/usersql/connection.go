package usersql

import (
	"context"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/reference"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// connection is for users' SQL.
type connection struct {
	*engine.Conn
	session *session.Session
	// readsPast means that a statement, view or macro may read an earlier snapshot.
	readsPast bool
	writable  bool
	rollback  *rollback
	// earlier has the settings that the script may change.
	earlier []setting
}

// connect attaches the lake with what the script needs.
func connect(ctx context.Context, s *session.Session, mode catalog.LakeMode, sc *script) (*connection, error) {
	if err := s.CheckDataPath(ctx, !mode.ReadOnly); err != nil {
		return nil, err
	}
	if !mode.Writes() {
		mode.Reads = &catalog.Reads{SQL: sc.texts()}
	}
	for i, statement := range sc.statements {
		if err := s.Reach(ctx, remotePaths(statement, sc.argsOf(i))...); err != nil {
			return nil, err
		}
		if err := s.Engine.Load(ctx, extensionsToLoad(statement)...); err != nil {
			return nil, err
		}
	}
	for _, assertion := range sc.assertions {
		if err := s.Reach(ctx, remotePaths(assertion, nil)...); err != nil {
			return nil, err
		}
	}
	readsPast, err := mayReadPast(ctx, s, mode, sc)
	if err != nil {
		return nil, err
	}
	if err := guard.DistrustStatistics(ctx, s); err != nil {
		return nil, err
	}
	conn, err := s.AttachLake(ctx, mode)
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: conn, session: s, readsPast: readsPast, writable: !mode.ReadOnly, rollback: sc.rollback}
	err = hideMaintenance(ctx, conn)
	if err == nil {
		c.earlier, err = sharedSettings(ctx, conn, sc)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

func (c *connection) Close() {
	c.Conn.Close()
	restoreSettings(c.Engine(), c.earlier)
}

func mayReadPast(ctx context.Context, s *session.Session, mode catalog.LakeMode, sc *script) (may bool, err error) {
	travels := func(statement sqltext.Statement) bool {
		return statement.Find("AT", "(") >= 0 || statement.Calls(catalog.ChangeFeedFunctions...) != "" || statement.Calls("query") != ""
	}
	if mode.At.Valid || s.Catalog.ExtensionOnly() || slices.ContainsFunc(sc.statements, travels) {
		return true, nil
	}
	err = s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		may, err = tx.Views().MayReadPast(ctx)
		return err
	})
	return may, err
}

// runGuarded calls run, which runs a statement, so that it reads the right rows. args and redefined are for [guard.Read].
func (c *connection) runGuarded(ctx context.Context, s sqltext.Statement, args []any, redefined []string, run func() error) error {
	if err := c.checkTimeTravel(ctx, s, args); err != nil {
		return err
	}
	inner := s.Inner()
	if !mayFilter(inner) && !inner.At(0).Is("EXECUTE") {
		return run()
	}
	// The plan of a prepared statement may be made at either time, and with any values.
	prepared := s.At(0).Is("PREPARE") || inner.At(0).Is("EXECUTE")
	// A failure to explain a PIVOT would abort the transaction.
	read := guard.Read{
		SQL: inner.Text, Args: args, Unplanned: prepared || s.Pivots(),
		Past: c.readsPast, Writing: c.writable, Redefined: redefined, Vet: c.vet,
	}
	return guard.Filters(ctx, c.session, c.Conn, read, run)
}

func (c *connection) vet(operators []string) error {
	if err := checkOperators(operators); err != nil || c.rollback == nil {
		return err
	}
	return c.rollback.checkOperators(operators)
}

// checkTimeTravel refuses AT (TIMESTAMP => t) in a gap of the history, where the extension would answer from an older snapshot.
func (c *connection) checkTimeTravel(ctx context.Context, s sqltext.Statement, args []any) error {
	if s.Verb() == "CREATE" && s.Find("VIEW") >= 0 {
		return nil
	}
	for i := range s.Tokens {
		if !s.Matches(i, "AT", "(", "TIMESTAMP", "=", ">") {
			continue
		}
		t, err := c.evaluateTime(ctx, s.Text[s.At(i+4).End:s.At(s.Closing(i+1)).Start], args)
		if err != nil {
			continue // The statement itself will say what is wrong.
		}
		err = c.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
			_, err := reference.At(ctx, tx, t)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// evaluateTime evaluates a part of a statement whose parameters have the values args.
func (c *connection) evaluateTime(ctx context.Context, expression string, args []any) (t time.Time, err error) {
	b, err := bindParameters(sqltext.Parse(expression), args)
	if err != nil {
		return t, err
	}
	err = c.Select(ctx, "SELECT ("+b.text+"\n)::TIMESTAMPTZ", func(row engine.Row) error { return row.Scan(&t) }, b.values...)
	return t, err
}
