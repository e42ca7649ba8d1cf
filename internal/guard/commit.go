// Package guard reads and writes rows through the DuckLake extension, and keeps them from its known faults:
// filters that skip rows which match, and writes that change a value on its way to Parquet or to the catalog.
package guard

import (
	"context"
	"errors"
	"slices"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
)

// CommitSQL commits what work does on a connection to the attached lake as one snapshot. Rows are written with [Write].
func CommitSQL(ctx context.Context, s *session.Session, conn *engine.Conn, author, message string, work func() error) error {
	return transact(ctx, s, conn, Commit{Author: author, Message: message}, work)
}

func transact(ctx context.Context, s *session.Session, conn *engine.Conn, commit Commit, work func() error) error {
	if err := CheckText("the commit's author or message", commit.Author, commit.Message); err != nil {
		return err
	}
	return conn.Transaction(ctx, func() error {
		if err := commit.describe(ctx, s, conn); err != nil {
			return err
		}
		return work()
	})
}

func (c Commit) describe(ctx context.Context, s *session.Session, conn *engine.Conn) error {
	// An author alone would satisfy the extension's check for a message.
	if c.Message == "" && s.Catalog.Settings.Policy().RequiresMessage() {
		return nil
	}
	return catalog.SetCommitInfo(ctx, conn, c.Author, c.Message, c.Info)
}

// RecordCounts gives the commit its [catalog.CommitInfo.Updated] and Deleted, unless its own SQL describes it.
func (w *Writer) RecordCounts(ctx context.Context, updated, deleted map[string]int64) error {
	if len(updated)+len(deleted) == 0 || w.commit.OwnMessage {
		return nil
	}
	commit := w.commit
	commit.Info.Updated, commit.Info.Deleted = updated, deleted
	return commit.describe(ctx, w.session, w.conn)
}

// RecordLoad gives the commit its [catalog.CommitInfo.Load] anew.
func (w *Writer) RecordLoad(ctx context.Context, load *catalog.Load) error {
	commit := w.commit
	commit.Info.Load = load
	return commit.describe(ctx, w.session, w.conn)
}

// CheckText refuses texts that the extension would change on their way into the catalog. place says where they are.
func CheckText(place string, texts ...string) error {
	for _, text := range texts {
		found := catalog.FindPlaceholder(text)
		if found != "" {
			return problem.New("%s holds %s, which the DuckLake extension would replace with a value of its own", place, found).
				Hint("spell it another way, such as in lower case or without the braces")
		}
	}
	return nil
}

// FailedToBind reports whether DuckDB turned a statement down before it ran any of it, which leaves the transaction open.
func FailedToBind(err error) bool {
	failure, ok := errors.AsType[*engine.Error](err)
	return ok && slices.Contains([]duckdb.ErrorType{duckdb.ErrorTypeParser, duckdb.ErrorTypeBinder, duckdb.ErrorTypeCatalog}, failure.Type)
}
