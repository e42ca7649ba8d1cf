package load

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Result is what a load did.
type Result struct {
	// SnapshotID is nil if nothing changed.
	SnapshotID *int64 `json:"snapshot_id"`
	Inserted   int64  `json:"rows_inserted"`
	// Updated leaves out the rows that had the given values already.
	Updated int64 `json:"rows_updated"`
	Deleted int64 `json:"rows_deleted"`
	// Stale counts the rows of the input that were left out because the table has a later version.
	Stale int64 `json:"rows_stale"`
}

// NeedsTrial reports whether the plan leaves open what the load would delete, or whether it would commit.
func (p *Plan) NeedsTrial() bool {
	r := p.request
	return len(p.inputs) > 0 && (len(r.Assert) > 0 || r.Where != "" || r.DeleteWhen != "" || r.DeleteMissing || r.LatestBy != "")
}

// Try applies the plan to a copy of its lake, and writes no rejects file.
func (p *Plan) Try(ctx context.Context, copied *ducklake.Lake) (Result, error) {
	trial := *p
	trial.session, trial.isTrial, trial.leases = session.Of(copied), true, nil
	for _, in := range p.inputs {
		if err := trial.session.Reach(ctx, in.Path); err != nil {
			return Result{}, err
		}
	}
	result, err := trial.Apply(ctx)
	result.SnapshotID = nil
	return result, err
}

// Apply commits the load as one snapshot. If another writer gets in its way, it starts again.
func (p *Plan) Apply(ctx context.Context) (Result, error) {
	if !p.session.Config.Writable {
		return Result{}, problem.Usage("the lake was opened read-only").Hint("open it with Options.Writable")
	}
	if len(p.inputs) == 0 {
		return Result{}, nil
	}
	conn, err := p.session.AttachLake(ctx, catalog.LakeMode{})
	if err != nil {
		return Result{}, err
	}
	defer conn.Close()
	if err := guard.DistrustStatistics(ctx, p.session); err != nil {
		return Result{}, err
	}
	forgetRejects, err := p.saveRejects(ctx, conn)
	if err != nil {
		return Result{}, err
	}
	result, err := p.commitInParallel(ctx, conn)
	if err != nil && !errors.Is(err, problem.ErrInDoubt) {
		forgetRejects()
	}
	return result, err
}

var errMiscounted = errors.New("another number of rows was written than was checked")

// commitInParallel lets DuckDB's threads guess where rows start, and commits from one thread if they have guessed wrong.
// Only an insert of all rows shows every wrong guess.
func (p *Plan) commitInParallel(ctx context.Context, conn *engine.Conn) (Result, error) {
	if p.parallel == "" || p.Mode == Upsert || p.request.Where != "" {
		return p.commit(ctx, conn)
	}
	guessing := *p
	guessing.sets = []rowSet{{from: p.parallel, columns: p.sets[0].columns}}
	result, err := guessing.commit(ctx, conn)
	if errors.Is(err, errMiscounted) || engine.IsType(err, engine.ConversionError, engine.InvalidInput, engine.NotImplemented) {
		return p.commit(ctx, conn)
	}
	return result, err
}

func (p *Plan) commit(ctx context.Context, conn *engine.Conn) (result Result, err error) {
	commit := guard.Commit{
		Author: p.request.Author, Message: p.message(), Info: catalog.CommitInfo{Load: p.record()},
		Deletes: p.Mode == Replace || p.Mode == Upsert, Unprobed: p.merges(),
	}
	id, err := guard.Write(ctx, p.session, conn, commit, func(w *guard.Writer) error {
		result = Result{}
		if p.Rows > 0 || p.CreatesTable {
			if err := p.write(ctx, conn, w, &result); err != nil {
				return err
			}
		}
		if err := w.Assert(ctx, p.request.Assert); err != nil {
			return err
		}
		if err := eachInput(ctx, p.inputs, p.checkUnchanged); err != nil {
			return err
		}
		return p.leases.require(ctx, p.session.Catalog)
	})
	changesColumns := (p.Rows > 0 || p.CreatesTable) && slices.ContainsFunc(p.Columns, func(c Column) bool { return c.New })
	switch {
	case failure.Why(err) == failure.Exists:
		return Result{}, problem.New("cannot create %s: %v", p.Table, err).Kind(problem.ErrConflict).
			Hint("if another writer has just made it, run the load again").Because(err)
	case err != nil:
		return Result{}, err
	case result.Inserted+result.Updated+result.Deleted == 0 && !changesColumns:
		return result, p.recordWithoutCommit(ctx)
	case id.Valid:
		result.SnapshotID = &id.V
		guard.FinishCommits(ctx, p.session, id.V)
	}
	return result, nil
}

func (p *Plan) merges() bool { return p.Mode == Upsert && !p.CreatesTable }

func (p *Plan) write(ctx context.Context, conn *engine.Conn, w *guard.Writer, result *Result) (err error) {
	if err := w.GuardInlining(ctx, p.target.Name, p.tableTypes()); err != nil {
		return err
	}
	if slices.ContainsFunc(p.Columns, func(c Column) bool { return c.New && catalog.CreatedFormat.IsReserved(c.Name) }) {
		if err := w.Inline(ctx, 0); err != nil {
			return err
		}
	}
	if err := p.define(ctx, conn); err != nil {
		return err
	}
	if err := p.checkColumns(ctx, conn); err != nil {
		return err
	}
	if p.Mode == Replace && !p.CreatesTable {
		if result.Deleted, err = p.deleteReplaced(ctx, conn); err != nil {
			return err
		}
	}
	switch {
	case p.Rows == 0:
	case p.Mode == Upsert:
		err = p.upsert(ctx, conn, w, result)
	default:
		result.Inserted, err = p.insert(ctx, conn, w, p.rows())
		if err == nil && result.Inserted != p.Rows {
			err = problem.New("the input had %d rows when it was checked and now has %d, so nothing was loaded", p.Rows, result.Inserted).
				Hint("load it when it is complete").Because(errMiscounted)
		}
	}
	if err != nil {
		return p.explainCondition(err)
	}
	if result.Updated > 0 { // After a compaction nothing else tells them from deletes and inserts.
		counted := p.record()
		counted.Inserted, counted.Updated, counted.Deleted = result.Inserted, result.Updated, result.Deleted
		if err := w.RecordLoad(ctx, counted); err != nil {
			return err
		}
	}
	return p.checkWritten(ctx, conn, w, result.Inserted)
}

func (p *Plan) deleteReplaced(ctx context.Context, conn *engine.Conn) (int64, error) {
	statement := "DELETE FROM " + p.target.SQL()
	if p.request.Where == "" {
		return conn.Affected(ctx, statement)
	}
	// A condition such as day = current_date may have come to mean other rows since the check.
	var hasMoved bool
	if err := conn.Get(ctx, "SELECT EXISTS (FROM "+p.rows()+" WHERE "+isNotTrue(p.request.Where)+")", &hasMoved); err != nil {
		return 0, err
	}
	if hasMoved {
		return 0, problem.New("--where no longer holds for all rows of the input").
			Hint("give it a condition that does not depend on the time")
	}
	return p.delete(ctx, conn, statement+" WHERE ("+p.request.Where+")")
}

func (p *Plan) delete(ctx context.Context, conn *engine.Conn, statement string) (deleted int64, err error) {
	err = guard.Filters(ctx, p.session, conn, p.filtering(statement), func() (err error) {
		deleted, err = conn.Affected(ctx, statement)
		return err
	})
	return deleted, err
}

// filtering describes a statement that filters the table, which the transaction may have changed.
func (p *Plan) filtering(statement string) guard.Read {
	read := guard.Read{SQL: statement, Writing: p.request.DeleteWhen != "" || p.request.DeleteMissing}
	if slices.ContainsFunc(p.Columns, func(c Column) bool { return c.New }) {
		read.Redefined = []string{p.target.Name}
	}
	return read
}

// stored is a FROM item with only those columns of another that the table has.
func (p *Plan) stored(rows string) string {
	return "(SELECT " + join(p.Columns, ", ", Column.ident) + " FROM " + rows + ")"
}

// insert spares a pass over text in which no value was found that Parquet could change.
func (p *Plan) insert(ctx context.Context, conn *engine.Conn, w *guard.Writer, rows string) (int64, error) {
	isFragile := func(c Column) bool {
		hasFloat := slices.ContainsFunc(guard.Leaves(c.ident(), c.Type), guard.Leaf.IsFloat)
		return guard.HasLossyType(c.Type) || (hasFloat && (c.text == nil || c.text.MayHaveNegativeZero()))
	}
	if slices.ContainsFunc(p.Columns, isFragile) {
		return w.InsertExactly(ctx, p.target.SQL(), p.stored(rows))
	}
	return conn.Affected(ctx, "INSERT INTO "+p.target.SQL()+" BY NAME FROM "+p.stored(rows))
}

// checkWritten spares a large load the check of its table's files, if the input shows that there is nothing to find.
func (p *Plan) checkWritten(ctx context.Context, conn *engine.Conn, w *guard.Writer, inserted int64) error {
	table := p.target.Table
	if p.CreatesTable {
		table.ID = -1
	}
	mayInline := inserted <= guard.InlinedAtMost || p.session.Catalog.Settings.Policy().Writing(table).AlwaysInlines || w.Split()
	// An upsert also writes the other values of the rows that it updates.
	needed := p.Mode == Upsert || mayInline
	var conditions []string
	for _, c := range p.Columns {
		// A cast to a nested type undoes escapes, which may hide a brace.
		isCleared := c.text != nil && !c.text.MayHaveBraces() && (c.Type == "VARCHAR" || c.text.FromJSON)
		if !isCleared && slices.ContainsFunc(guard.Leaves(c.ident(), c.Type), guard.Leaf.HoldsText) {
			conditions = append(conditions, "regexp_matches("+c.ident()+"::VARCHAR, '"+catalog.PlaceholderPattern+"')")
		}
	}
	if !needed && len(conditions) > 0 {
		query := "SELECT EXISTS (FROM " + p.rows() + " WHERE " + strings.Join(conditions, " OR ") + ")"
		if err := conn.Get(ctx, query, &needed); err != nil {
			return err
		}
	}
	if !needed {
		return nil
	}
	return w.CheckRows(ctx, table)
}

// tableTypes lists the types of all the columns that the table will have.
func (p *Plan) tableTypes() (types []string) {
	for _, column := range p.target.columns {
		types = append(types, column.SQLType())
	}
	for _, column := range p.Columns {
		types = append(types, column.Type)
	}
	return types
}

func (p *Plan) message() string {
	switch {
	case p.request.Message != "", p.session.Catalog.Settings.Policy().RequiresMessage():
		return p.request.Message
	case len(p.Files) == 1:
		return "Load " + catalog.WithoutPlaceholders(path.Base(p.Files[0].Path))
	}
	return fmt.Sprintf("Load %d files", len(p.Files))
}
