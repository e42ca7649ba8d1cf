package ducklake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// ExecOptions say how [Lake.Exec] commits.
type ExecOptions struct {
	// Author and Message go on every snapshot made.
	Author, Message string
	// SingleTransaction makes the script all or nothing, and one snapshot.
	SingleTransaction bool
	// Progress, if set, is told before each statement how many have run.
	Progress func(done, total int)
}

// ExecResult is what a script committed.
type ExecResult struct {
	Statements []Executed `json:"statements"`
	Snapshots  []int64    `json:"snapshots"`
}

// Executed is a committed statement.
type Executed struct {
	Line int    `json:"line"`
	Kind string `json:"kind"` // its keyword, such as INSERT
	Rows *int64 `json:"rows"` // that it changed; nil for a statement that changes none by nature
	// Snapshot is nil if its transaction changed nothing in the lake.
	Snapshot *int64 `json:"snapshot_id"`
}

// Exec runs SQL that writes. Each statement commits by itself, unless it stands
// between BEGIN and COMMIT. A transaction that loses to another writer is run again.
// It stops at the first failure, and then too returns what was committed.
func (l *Lake) Exec(ctx context.Context, sql string, options ExecOptions) (*ExecResult, error) {
	statements, err := splitScript(sql)
	if err != nil {
		return nil, err
	}
	keepViewsPortable(statements)
	discard, err := l.spoolPipes(ctx, statements)
	defer discard()
	if err != nil {
		return nil, err
	}
	batches, err := planBatches(statements, options.SingleTransaction)
	if err != nil {
		return nil, err
	}
	conn, err := l.connect(ctx, catalog.LakeMode{}, statements)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	run := &scriptRun{lake: l, conn: conn, options: options, total: len(statements), result: &ExecResult{}, columnTypes: map[string][]string{}}
	if run.lastCommit, err = session.LastCommitted(ctx, conn.Conn); err != nil {
		return nil, err
	}
	defer func() { session.Of(l).FinishCommits(ctx, run.result.Snapshots...) }()
	for _, b := range batches {
		if err := run.commit(ctx, b); err != nil {
			return run.result, run.explain(ctx, err)
		}
		if err := run.protect(context.WithoutCancel(ctx), b); err != nil {
			return run.result, err
		}
	}
	return run.result, session.Of(l).Catalog.Reload(context.WithoutCancel(ctx))
}

type scriptRun struct {
	lake       *Lake
	conn       connection
	options    ExecOptions
	total      int
	result     *ExecResult
	current    sqltext.Statement
	lastCommit catalog.Optional
	// columnTypes spares a long run of inserts from asking again, by table name.
	columnTypes map[string][]string
}

var errRollBack = errors.New("rolled back as the script asks")

func (r *scriptRun) commit(ctx context.Context, b batch) error {
	var done []Executed
	work := func(writer *session.Writer) (err error) {
		done, err = r.run(ctx, b, writer)
		return err
	}
	var last catalog.Optional
	var err error
	if b.bare {
		err = work(nil)
		last, _ = session.LastCommitted(ctx, r.conn.Conn) // The script may have detached the lake.
	} else {
		setsMessage := func(s sqltext.Statement) bool { return s.Calls("set_commit_message") != "" }
		commit := session.Commit{
			Author: r.options.Author, Message: r.options.Message, OwnMessage: slices.ContainsFunc(b.effects, setsMessage),
			Deletes: slices.ContainsFunc(b.effects, deletesRows), Unprobed: true,
		}
		last, err = session.Of(r.lake).Write(ctx, r.conn.Conn, commit, work)
	}
	endsPartitioning := func(s sqltext.Statement) bool { return s.Find("RESET", "PARTITIONED") >= 0 }
	if engine.Says(err, "INTERNAL Error") && slices.ContainsFunc(b.effects, endsPartitioning) {
		return problem.New("DuckLake cannot write files to a table in the transaction that ends its partitioning").
			Hint("commit RESET PARTITIONED BY by itself").Because(err)
	}
	if errors.Is(err, errRollBack) {
		clear(r.columnTypes)
		return nil
	} else if err != nil {
		return err
	}
	if last.Valid && last.V > r.lastCommit.V {
		r.lastCommit, r.result.Snapshots = last, append(r.result.Snapshots, last.V)
		for i := range done {
			done[i].Snapshot = &last.V
		}
	}
	r.result.Statements = append(r.result.Statements, done...)
	return nil
}

// protect follows a commit that may have resumed the extension's own expiry and cleanup, or given the lake files of others.
func (r *scriptRun) protect(ctx context.Context, b batch) error {
	c := session.Of(r.lake).Catalog
	matters := func(s sqltext.Statement) bool { return s.Calls("set_option", "add_data_files") != "" }
	if c.ExtensionOnly() || b.rollBack || !slices.ContainsFunc(b.effects, matters) {
		return nil
	}
	if err := c.Write(ctx, func(tx *catalog.Tx) error { return state.Protect(ctx, tx) }); err != nil {
		return problem.New("the script is committed up to line %d, but a plain DuckDB's CHECKPOINT may remove what tags, holds and imports keep: %v", r.current.Line, err).
			Hint("run `lakectl checkpoint`, which protects them").Kind(problem.ErrPartial).Because(err)
	}
	return nil
}

// run makes one attempt at a batch. A bare one has no writer.
func (r *scriptRun) run(ctx context.Context, b batch, writer *session.Writer) (done []Executed, err error) {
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
	err := w.lake.guard(ctx, w.conn, s, w.redefined, func() (err error) {
		rows, err = w.runExactly(ctx, s, effect)
		return err
	})
	if slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "COPY"}, executed.Kind) && s.Find("RETURNING") < 0 {
		executed.Rows = &rows
	}
	return executed, err
}

func (r *scriptRun) explain(ctx context.Context, err error) error {
	err = r.lake.explainSQL(ctx, r.current, catalog.Present, err)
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
