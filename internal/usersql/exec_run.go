package usersql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/sqltext"
)

type scriptRun struct {
	conn    *connection
	options ExecOptions
	// args are those of a script's only statement.
	args       []any
	total      int
	result     *ExecResult
	current    sqltext.Statement
	lastCommit catalog.Optional
	// columnTypes spares a long run of inserts from asking again, by table name.
	columnTypes map[string][]string
	dryRun      bool
	// sessionLines are those of the statements so far whose effect ends with the connection.
	sessionLines []string
	// asserting is set while a failure would be an assertion's, and not that of current.
	asserting bool
	// lasting means that a statement may have changed something without a snapshot: an option, a file or another database.
	lasting          bool
	attachedWritable bool
}

var errRollBack = errors.New("rolled back as the script asks")

func (r *scriptRun) commit(ctx context.Context, b batch) error {
	done, last, err := r.transact(ctx, b)
	endsPartitioning := func(s sqltext.Statement) bool { return s.Find("RESET", "PARTITIONED") >= 0 }
	switch {
	case engine.Says(err, "INTERNAL Error") && slices.ContainsFunc(b.effects, endsPartitioning):
		return problem.New("DuckLake cannot write files to a table in the transaction that ends its partitioning").
			Hint("commit RESET PARTITIONED BY by itself").Because(err)
	case errors.Is(err, errRollBack):
		clear(r.columnTypes)
		return nil
	case err != nil:
		return err
	}
	if last.Valid && last.V > r.lastCommit.V {
		r.lastCommit = last
		r.result.Snapshots = append(r.result.Snapshots, last.V)
		for i := range done {
			done[i].Snapshot = &last.V
		}
	}
	r.noteLasting(b)
	r.result.Statements = append(r.result.Statements, done...)
	return nil
}

// transact runs a batch, and returns the last snapshot that the connection has made.
func (r *scriptRun) transact(ctx context.Context, b batch) (done []Executed, last catalog.Optional, err error) {
	if b.bare {
		done, err = r.run(ctx, b, nil)
		last, _ = catalog.LastCommitted(ctx, r.conn.Conn) // The script may have detached the lake.
		return done, last, err
	}
	commit := guard.Commit{
		Author:     r.options.Author,
		Message:    r.options.Message,
		OwnMessage: b.calls(catalog.CommitMessageFunctions),
		Deletes:    slices.ContainsFunc(b.effects, deletesRows),
		Unprobed:   true,
	}
	last, err = guard.Write(ctx, r.conn.session, r.conn.Conn, commit, func(writer *guard.Writer) (err error) {
		r.asserting = false
		done, err = r.run(ctx, b, writer)
		if err != nil {
			return err
		}
		if err := writer.RecordCounts(ctx, b.changedOnlyBy("UPDATE", done), b.changedOnlyBy("DELETE", done)); err != nil {
			return err
		}
		err = writer.Assert(ctx, r.options.Assertions)
		r.asserting = err != nil
		return err
	})
	return done, last, err
}

// protect follows a commit that may have resumed the extension's own expiry and cleanup, or given the lake files of others.
func (r *scriptRun) protect(ctx context.Context, b batch) error {
	c := r.conn.session.Catalog
	matters := b.calls(catalog.SetOptionFunctions) || b.calls(catalog.AddFilesFunctions)
	if c.ExtensionOnly() || b.rollBack || !matters {
		return nil
	}
	if err := c.Write(ctx, func(tx *catalog.Tx) error { return state.Protect(ctx, tx) }); err != nil {
		const risk = "a plain DuckDB's CHECKPOINT may remove what tags, holds and imports keep"
		return problem.New("the script is committed up to line %d, but %s: %v", r.current.Line, risk, err).
			Hint("run `lakectl checkpoint`, which protects them").Kind(problem.ErrPartial).Because(err)
	}
	return nil
}

// run makes one attempt at a batch. A bare one has no writer.
func (r *scriptRun) run(ctx context.Context, b batch, writer *guard.Writer) (done []Executed, err error) {
	w := &writes{scriptRun: r, writer: writer}
	for i, s := range b.statements {
		r.current = s
		if r.options.Progress != nil {
			r.options.Progress(len(r.result.Statements)+i, r.total)
		}
		if err := w.before(ctx, b.effects[i]); err != nil {
			return nil, err
		}
		executed, err := w.execute(ctx, s, b.effects[i])
		if err != nil {
			return nil, err
		}
		w.after(b.effects[i])
		done = append(done, executed)
	}
	if b.rollBack {
		return nil, errRollBack
	}
	return done, w.check(ctx)
}

func (w *writes) execute(ctx context.Context, s, effect sqltext.Statement) (Executed, error) {
	executed := Executed{Line: s.Line, Kind: s.Verb()}
	if s.IsQuery() && s.Calls(guard.WritingFunctions...) == "" {
		w.conn.Engine().Notify(fmt.Sprintf("The rows of the query on line %d are not shown. Use `lakectl query` for that.", s.Line))
	}
	var rows int64
	err := w.conn.runGuarded(ctx, s, w.args, w.redefined, func() (err error) {
		rows, err = w.runExactly(ctx, s, effect)
		return err
	})
	if slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "COPY"}, executed.Kind) && s.Find("RETURNING") < 0 {
		executed.Rows = &rows
	}
	return executed, err
}

// noteLasting follows a commit, and finds the changes that make no snapshot.
func (r *scriptRun) noteLasting(b batch) {
	for i, s := range b.effects {
		if lastsForSession(s) {
			r.sessionLines = append(r.sessionLines, fmt.Sprint(b.statements[i].Line))
		}
		r.attachedWritable = r.attachedWritable || attachesWritable(s)
		exports := s.At(0).Is("EXPORT") || s.At(0).Is("COPY") && !writesRows(s)
		defines := s.At(0).Is("CREATE", "ALTER", "DROP") && !prepares(s)
		elsewhere := r.attachedWritable && (defines || writesRows(s) || deletesRows(s))
		r.lasting = r.lasting || exports || elsewhere || s.Calls(guard.WritingFunctions...) != ""
	}
}

func lastsForSession(s sqltext.Statement) bool {
	isTemporary := s.At(0).Is("CREATE") && (s.At(1).Is("TEMP", "TEMPORARY", "SECRET") || s.At(3).Is("TEMP", "TEMPORARY", "SECRET"))
	return isTemporary || s.At(0).Is("USE", "SET", "RESET", "ATTACH", "LOAD")
}

// fail says where the script stopped, and what of it stands.
func (r *scriptRun) fail(ctx context.Context, b batch, err error) error {
	if r.asserting {
		return err
	}
	r.result.FailedLine = r.current.Line
	err = r.conn.explain(ctx, r.current, catalog.Present, err)
	failed := func(outcome string) *problem.Error {
		return problem.New("the statement on line %d failed, and %s: %v", r.current.Line, outcome, err).Because(err)
	}
	committed := r.lasting || len(r.result.Snapshots) > 0
	switch {
	case r.total == 1 || ctx.Err() != nil:
		return err
	case r.dryRun && committed:
		return failed("a real run would have committed earlier statements")
	case errors.Is(err, problem.ErrInDoubt) && committed:
		return failed("its transaction may have been committed, as earlier statements were").Kind(problem.ErrPartial)
	case errors.Is(err, problem.ErrInDoubt):
		return failed("its transaction may have been committed")
	case errors.Is(err, problem.ErrUnsound):
		return failed("the lake needs repair")
	case !committed:
		return failed("nothing was committed")
	}
	partial := failed("earlier statements were committed, " + r.lastCommitted()).Kind(problem.ErrPartial)
	next := fmt.Sprintf("%s, and run only what was not committed, which starts on line %d with the script's statement %d",
		cmp.Or(problem.HintOf(err), "mend it"), b.line(), b.before+1)
	if len(r.sessionLines) > 0 {
		next += "; before that, repeat what ended with this run, such as USE and temporary tables, from line " +
			strings.Join(r.sessionLines, ", ")
	}
	return partial.Hint("%s", next)
}

func (r *scriptRun) lastCommitted() string {
	statements, snapshots := r.result.Statements, r.result.Snapshots
	last := fmt.Sprint("up to line ", statements[len(statements)-1].Line)
	if len(snapshots) == 0 {
		return last
	}
	return fmt.Sprintf("%s and snapshot %d", last, snapshots[len(snapshots)-1])
}
