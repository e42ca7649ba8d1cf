package usersql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// ExecOptions mirrors ducklake.ExecOptions, which converts to it.
type ExecOptions struct {
	Author, Message   string
	SingleTransaction bool
	Progress          func(done, total int)
}

// ExecResult is what a script committed.
type ExecResult struct {
	Statements []Executed
	Snapshots  []int64
}

// Executed mirrors ducklake.Executed, to which it converts.
type Executed struct {
	Line     int
	Kind     string
	Rows     *int64
	Snapshot *int64
}

// IsShared reports whether a location is that of a catalog which other processes can use while this one has it open for writing.
func IsShared(location, schema string) bool {
	parsed, err := catalog.ParseLocation(location, schema)
	return err == nil && parsed.MayHaveOtherWriters()
}

// CheckExec refuses a lake on which [Exec] can run nothing.
func CheckExec(lake session.Lake) error {
	return session.Of(lake).Catalog.CheckExtension("SQL that changes the lake", "")
}

// Exec runs SQL that writes. It stops at the first failure, and then too returns what was committed, unless nothing has run.
func Exec(ctx context.Context, lake session.Lake, sql string, options ExecOptions, args []any) (*ExecResult, error) {
	s := session.Of(lake)
	if err := CheckExec(lake); err != nil {
		return nil, err
	}
	sc, err := parseScript(sql)
	if err != nil {
		return nil, err
	}
	if err := sc.bindWrite(args); err != nil {
		return nil, err
	}
	keepViewsPortable(sc.statements)
	discard, err := sc.spoolPipes(ctx, s.Config.Engine.TempDir)
	defer discard()
	if err != nil {
		return nil, err
	}
	batches, err := planBatches(sc.statements, options.SingleTransaction)
	if err != nil {
		return nil, err
	}
	conn, err := connect(ctx, s, catalog.LakeMode{}, sc)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	run := &scriptRun{
		conn: conn, options: options, args: sc.args, total: len(sc.statements),
		result: &ExecResult{}, columnTypes: map[string][]string{},
	}
	if run.lastCommit, err = catalog.LastCommitted(ctx, conn.Conn); err != nil {
		return nil, err
	}
	defer func() { guard.FinishCommits(ctx, s, run.result.Snapshots...) }()
	for _, b := range batches {
		if err := run.commit(ctx, b); err != nil {
			return run.result, run.explain(ctx, err)
		}
		if err := run.protect(context.WithoutCancel(ctx), b); err != nil {
			return run.result, err
		}
	}
	return run.result, s.Catalog.Reload(context.WithoutCancel(ctx))
}

// bindWrite admits arguments only in rows, which are checked as they are written. Definitions are checked by their text.
func (sc *script) bindWrite(args []any) error {
	if len(args) == 0 {
		return nil
	}
	changesRows := slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "MERGE"}, sc.statements[0].Verb())
	if len(sc.statements) > 1 || !changesRows {
		return problem.Usage("only a single INSERT, UPDATE, DELETE or MERGE takes arguments").Hint("run that statement by itself")
	}
	return sc.bind(args)
}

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
		done, err = r.run(ctx, b, writer)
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
	if s.IsQuery() && s.Calls(writingFunctions...) == "" {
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

func (r *scriptRun) explain(ctx context.Context, err error) error {
	err = r.conn.explain(ctx, r.current, catalog.Present, err)
	if r.total == 1 || ctx.Err() != nil {
		return err
	}
	outcome := "nothing was committed"
	switch {
	case errors.Is(err, problem.ErrInDoubt):
		outcome = "its transaction may have been committed"
	case errors.Is(err, problem.ErrUnsound):
		outcome = "the lake needs repair"
	case len(r.result.Snapshots) > 0:
		outcome = "earlier statements were committed"
	}
	return problem.New("the statement on line %d failed, and %s: %v", r.current.Line, outcome, err).Because(err)
}
