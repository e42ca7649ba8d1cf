package session

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// DistrustStatistics must precede any read of the past. The extension applies
// today's column bounds to old snapshots, and its rewrite narrows them.
func (s *Session) DistrustStatistics(ctx context.Context) error {
	return s.Engine.Exec(ctx, "SET disabled_optimizers = 'statistics_propagation'")
}

// CommitSQL commits what work does on a connection from [Session.AttachLake] as one snapshot.
func (s *Session) CommitSQL(ctx context.Context, conn *engine.Conn, author, message string, work func() error) error {
	return conn.Transaction(ctx, func() error {
		// An author alone would satisfy the extension's check for a message.
		if required, _ := s.Catalog.Settings.Option("require_commit_message"); required != "true" || message != "" {
			err := conn.Exec(ctx, "CALL ducklake_set_commit_message('"+catalog.LakeName+"', nullif("+engine.Literal(author)+", ''), nullif("+engine.Literal(message)+", ''))")
			if err != nil {
				return err
			}
		}
		return work()
	})
}

// LastCommitted is the last snapshot made through the attached lake, if any.
func LastCommitted(ctx context.Context, conn *engine.Conn) (id catalog.Optional, err error) {
	err = conn.Get(context.WithoutCancel(ctx), "SELECT id::BIGINT FROM ducklake_last_committed_snapshot('"+catalog.LakeName+"')", &id)
	return id, err
}

var garbledWhenInlined = regexp.MustCompile(`STRUCT\(|JSON\[`)

// GuardInlining comes before a write to the named table, whose columns have the given SQL types.
// The extension inlines structs into SQLite and PostgreSQL as SQL text that it
// cannot read back, or reads back changed, so such rows must go to Parquet.
func (s *Session) GuardInlining(ctx context.Context, conn *engine.Conn, table string, types []string) error {
	if s.Catalog.Location.InlinesAsDuckDB() || s.Catalog.Opaque() {
		return nil
	}
	if !slices.ContainsFunc(types, garbledWhenInlined.MatchString) {
		if !s.inliningOff {
			return nil
		}
		s.inliningOff = false
		return conn.Exec(ctx, "RESET ducklake_default_data_inlining_row_limit")
	}
	if err := s.Catalog.Reload(ctx); err != nil {
		return err
	}
	var tables []catalog.Table
	if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) { tables, err = tx.Tables(ctx, catalog.Present); return err }); err != nil {
		return err
	}
	if tables = slices.DeleteFunc(tables, func(t catalog.Table) bool { return !strings.EqualFold(t.Name, table) }); len(tables) == 0 {
		tables = []catalog.Table{{ID: -1}}
	}
	for _, t := range tables {
		if limit, set := s.Catalog.Settings.TableOption("data_inlining_row_limit", t); set && limit != "0" {
			return problem.New("this kind of catalog would garble the nested values of %s, and the option data_inlining_row_limit would put them there", table).
				Hint("unset that option, or set it to 0 for this table, with `lakectl options`")
		}
	}
	s.inliningOff = true
	return conn.Exec(ctx, "SET ducklake_default_data_inlining_row_limit = 0")
}
