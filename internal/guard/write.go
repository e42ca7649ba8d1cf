package guard

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
)

// Commit describes a transaction of the extension's.
type Commit struct {
	Author, Message string
	// Info is recorded with the commit. [Write] gives it its id.
	Info catalog.CommitInfo
	// Deletes means that it may delete or update rows.
	Deletes bool
	// OwnMessage means that its SQL sets the commit's message, and so replaces the commit id by which it could be looked up.
	OwnMessage bool
	// Unprobed means that nothing has looked at its rows for values that Parquet changes; see [Writer.Careful].
	Unprobed bool
}

// Writer is an open transaction of the extension's.
type Writer struct {
	session *session.Session
	conn    *engine.Conn
	commit  Commit
	// parquetOnly is set once an attempt has inlined rows that the catalog cannot hold.
	parquetOnly bool
	careful     bool
	split       bool
	committing  bool
	// earlier has the values of the settings that the attempt has changed.
	earlier map[string]int64
}

// InlinedAtMost is the most rows of a write that the extension inlines, unless an option says otherwise.
const InlinedAtMost = 10

// Write commits what work does on a connection to the attached lake as one snapshot. It runs work again, which must therefore
// start afresh, after losing to another writer, and after [Writer.CheckRows] has found rows that must go to Parquet.
// It returns the last snapshot made through the attached lake, which is an earlier one if work changed nothing.
func Write(ctx context.Context, s *session.Session, conn *engine.Conn, commit Commit, work func(*Writer) error) (catalog.Optional, error) {
	if !commit.OwnMessage {
		commit.Info = commit.Info.Identified()
	}
	w := &Writer{session: s, conn: conn, commit: commit, earlier: map[string]int64{}}
	var outcome error
	lookedUp, err := s.Catalog.RetryLakeWrite(ctx, commit.Info.ID, func() error {
		outcome = w.attempt(ctx, work)
		for w.adapt(outcome) {
			outcome = w.attempt(ctx, work)
		}
		// Before the commit, a duplicate key or the like comes from the user's own SQL.
		class := failure.Of(outcome)
		atCommit := w.committing && (class == failure.Conflict || class == failure.Transient)
		if atCommit || failure.Why(outcome) == failure.Locked {
			return outcome
		}
		return nil
	})
	switch {
	case err != nil:
		return catalog.Optional{}, err
	case lookedUp.Valid:
		return lookedUp, checkFilesRemain(ctx, s, lookedUp.V)
	case outcome != nil:
		return catalog.Optional{}, explainUnwritable(outcome)
	}
	last, _ := catalog.LastCommitted(ctx, conn) // It is committed, even if its SQL has detached the lake and the id cannot be told.
	if commit.Info.BearsOnLoads() {
		// If this fails the log still tells, and the next load or expiry saves it.
		_ = s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return state.SaveLoads(ctx, tx) })
	}
	return last, nil
}

// explainUnwritable explains a failure on rows that the extension cannot write to a file, and leaves any other as it is.
func explainUnwritable(err error) error {
	switch {
	case engine.Says(err, `Unsupported type "TIME_NS" in Parquet`):
		return problem.New("DuckLake cannot write a TIME_NS to Parquet").Hint("give the column the type TIME or VARCHAR").Because(err)
	case engine.Says(err, "(byte sequence mismatch) detected in value construction"):
		return problem.New("the DuckLake extension met bytes that are not UTF-8, as it does in a partition by a BLOB or GEOMETRY column").
			Hint("partition the table by bucket(N, column) or by another column").Because(err)
	case engine.Says(err, "Failed to create directory") && engine.Says(err, "File name too long"):
		return problem.New("a partition's value is too long for the name of a folder").
			Hint("run `lakectl options set hive_file_pattern false`, after which partitions get no folders").Because(err)
	}
	return err
}

// adapt reports whether another attempt, made another way, may avoid an error.
func (w *Writer) adapt(err error) bool {
	switch {
	case errors.Is(err, errGarbled) && !w.parquetOnly:
		w.parquetOnly = true
	case errors.Is(err, errSuspect) && !w.careful:
		w.careful = true
	default:
		return false
	}
	return true
}

// checkFilesRemain follows a commit that was made although the extension got no answer, whereupon it deletes the new files.
func checkFilesRemain(ctx context.Context, s *session.Session, snapshot int64) error {
	const lost = "snapshot %d was committed, but the DuckLake extension lost the answer"
	err := statFilesOf(ctx, s, snapshot)
	switch {
	case failure.Of(err) == failure.NotFound:
		return problem.New(lost+" and deleted its new files", snapshot).
			Hint("run `lakectl check`, which names the missing files").Kind(problem.ErrUnsound).Because(err)
	case err != nil:
		// The cause stays hidden: a transient one would invite a second commit.
		return problem.New(lost+" and may have deleted its new files: %v", snapshot, err).
			Hint("run `lakectl check`").Kind(problem.ErrInDoubt)
	}
	return nil
}

func statFilesOf(ctx context.Context, s *session.Session, snapshot int64) error {
	var files []catalog.File
	err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		files, err = tx.Files().WrittenIn(ctx, []int64{snapshot})
		return err
	})
	if err != nil {
		return err
	}
	for _, file := range files {
		if _, err := s.Storage.Stat(ctx, file.Path); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) attempt(ctx context.Context, work func(*Writer) error) error {
	defer w.restoreSettings(context.WithoutCancel(ctx))
	w.committing = false
	return transact(ctx, w.session, w.conn, w.commit, func() error {
		if w.parquetOnly {
			if err := w.Inline(ctx, 0); err != nil {
				return err
			}
		}
		if err := work(w); err != nil {
			return err
		}
		// The extension's own retry would commit deletes on files that a compaction has merged away meanwhile.
		if w.commit.Deletes {
			if err := w.set(ctx, catalog.RetrySetting, 0); err != nil {
				return err
			}
		}
		if err := w.checkUnchanged(ctx); err != nil {
			return err
		}
		w.committing = true
		return nil
	})
}

// checkUnchanged is needed since the extension keeps the data path that it read on attaching.
func (w *Writer) checkUnchanged(ctx context.Context) error {
	c := w.session.Catalog
	if c.ExtensionOnly() || c.Location.IsExclusive() {
		return nil
	}
	return c.Read(ctx, func(tx *catalog.Tx) error { return tx.Lake().CheckUnchanged(ctx) })
}

func (w *Writer) set(ctx context.Context, setting string, value int64) error {
	_, changed := w.earlier[setting]
	if !changed {
		var earlier int64
		if err := w.conn.Get(ctx, "SELECT current_setting('"+setting+"')::BIGINT", &earlier); err != nil {
			return err
		}
		w.earlier[setting] = earlier
	}
	return w.conn.Exec(ctx, fmt.Sprintf("SET %s = %d", setting, value))
}

func (w *Writer) restoreSettings(ctx context.Context) {
	for setting, value := range w.earlier {
		_ = w.conn.Exec(ctx, fmt.Sprintf("SET %s = %d", setting, value)) // only a broken engine cannot
	}
	clear(w.earlier)
}

// Inline has later statements inline up to so many rows, unless the lake has an option for that.
func (w *Writer) Inline(ctx context.Context, rows int64) error {
	return w.set(ctx, catalog.InliningSetting, rows)
}

var garbledOutsideDuckDB = regexp.MustCompile(`STRUCT\(|JSON\[|TIME_NS`)

// GuardInlining comes before a write to the named table, whose columns have the given SQL types.
// The extension inlines structs into SQLite and PostgreSQL as SQL text that it
// cannot read back, or reads back changed, so such rows must go to Parquet.
func (w *Writer) GuardInlining(ctx context.Context, table string, types []string) error {
	c := w.session.Catalog
	if c.Location.InlinesAsDuckDB() || c.ExtensionOnly() || !slices.ContainsFunc(types, garbledOutsideDuckDB.MatchString) {
		return nil
	}
	// After the reload, a change would go unnoticed.
	if err := w.checkUnchanged(ctx); err != nil {
		return err
	}
	if err := c.Reload(ctx); err != nil {
		return err
	}
	var tables []catalog.Table
	err := c.Read(ctx, func(tx *catalog.Tx) (err error) {
		tables, err = tx.Tables().At(ctx, catalog.Present)
		return err
	})
	if err != nil {
		return err
	}
	tables = slices.DeleteFunc(tables, func(t catalog.Table) bool { return !engine.SameName(t.Name, table) })
	if len(tables) == 0 {
		tables = []catalog.Table{{ID: -1}}
	}
	// No setting overrides an option.
	if slices.ContainsFunc(tables, func(t catalog.Table) bool { return c.Settings.Policy().Writing(t).AlwaysInlines }) {
		return refuseInlining("the nested values of " + table)
	}
	return w.Inline(ctx, 0)
}

func refuseInlining(values string) *problem.Error {
	return problem.New("this kind of catalog would garble %s, and the option data_inlining_row_limit would put them there", values).
		Hint("unset that option, or set it to 0 for this table, with `lakectl options`")
}
