package ducklake

import (
	"context"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// connection is for users' SQL.
type connection struct {
	*engine.Conn
	// readsPast means that a statement, view or macro may read an earlier snapshot.
	readsPast bool
	writable  bool
}

// connect attaches the lake with what the statements need.
func (l *Lake) connect(ctx context.Context, mode catalog.LakeMode, statements []sqltext.Statement) (c connection, err error) {
	s := session.Of(l)
	if err := s.CheckDataPath(ctx, !mode.ReadOnly); err != nil {
		return c, err
	}
	c.readsPast = mode.At.Valid || s.Catalog.ExtensionOnly()
	for _, statement := range statements {
		c.readsPast = c.readsPast || statement.Find("AT", "(") >= 0 || statement.Calls("table_changes", "table_insertions", "table_deletions", "query") != ""
		if err := s.Reach(ctx, remotePaths(statement)...); err != nil {
			return c, err
		}
		if err := s.Engine.Load(ctx, extensionsToLoad(statement)...); err != nil {
			return c, err
		}
	}
	if !c.readsPast {
		err := l.read(ctx, func(tx *catalog.Tx) error {
			return tx.Get(ctx, `SELECT
				EXISTS (FROM (SELECT sql FROM ducklake_view UNION ALL SELECT sql FROM ducklake_macro_impl)
				        WHERE regexp_matches(sql, '(?i)\bAT\s*\(|table_(changes|insertions|deletions)'))`, &c.readsPast)
		})
		if err != nil {
			return c, err
		}
	}
	if err := s.DistrustStatistics(ctx); err != nil {
		return c, err
	}
	c.writable = !mode.ReadOnly
	if c.Conn, err = s.AttachLake(ctx, mode); err != nil {
		return c, err
	}
	if err := hideMaintenance(ctx, c.Conn); err != nil {
		c.Close()
		return c, err
	}
	return c, nil
}

// guard calls run, which runs a statement, so that it reads the right rows. redefined is for [session.Read].
func (l *Lake) guard(ctx context.Context, conn connection, s sqltext.Statement, redefined []string, run func() error) error {
	if err := l.checkTimeTravel(ctx, conn.Conn, s); err != nil {
		return err
	}
	inner := s.Inner()
	if !mayFilter(inner) && !inner.At(0).Is("EXECUTE") {
		return run()
	}
	// The plan of a prepared statement may be made at either time, and with any values.
	unplanned := s.At(0).Is("PREPARE") || inner.At(0).Is("EXECUTE")
	// A PIVOT is several statements to DuckDB, and a failure to explain one would abort the transaction.
	unplanned = unplanned || slices.ContainsFunc(s.Tokens, func(t sqltext.Token) bool { return t.Is("PIVOT", "PIVOT_WIDER") })
	read := session.Read{SQL: inner.Text, Unplanned: unplanned, Past: conn.readsPast, Writing: conn.writable, Redefined: redefined, Vet: checkOperators}
	return session.Of(l).GuardFilters(ctx, conn.Conn, read, run)
}

// checkTimeTravel refuses AT (TIMESTAMP => t) in a gap of the history, where the extension would answer from an older snapshot.
func (l *Lake) checkTimeTravel(ctx context.Context, conn *engine.Conn, s sqltext.Statement) error {
	for i := range s.Tokens {
		if !s.Matches(i, "AT", "(", "TIMESTAMP", "=", ">") || s.Find("VIEW") >= 0 && s.Verb() == "CREATE" {
			continue
		}
		var t time.Time
		expression := s.Text[s.At(i+4).End:s.At(s.Closing(i+1)).Start]
		if err := conn.Get(ctx, "SELECT ("+expression+"\n)::TIMESTAMPTZ", &t); err != nil {
			continue // The statement itself will say what is wrong.
		}
		if err := l.read(ctx, func(tx *catalog.Tx) error { _, err := pointAt(ctx, tx, t); return err }); err != nil {
			return err
		}
	}
	return nil
}
