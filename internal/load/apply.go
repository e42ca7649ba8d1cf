package load

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
)

// Result is what a load did.
type Result struct {
	// SnapshotID is nil if nothing changed.
	SnapshotID *int64 `json:"snapshot_id"`
	Inserted   int64  `json:"rows_inserted"`
	// Updated leaves out the rows that had the given values already.
	Updated int64 `json:"rows_updated"`
	Deleted int64 `json:"rows_deleted"`
}

// Apply commits the load as one snapshot. If another writer gets in its way, it starts again.
func (p *Plan) Apply(ctx context.Context) (Result, error) {
	var result Result
	if p.Rows == 0 && !p.CreatesTable {
		return result, nil
	}
	if !p.session.Config.Writable {
		return result, problem.Usage("the lake was opened read-only").Hint("open it with Options.Writable")
	}
	conn, err := p.session.AttachLake(ctx, catalog.LakeMode{})
	if err != nil {
		return result, err
	}
	defer conn.Close()
	if err := guard.DistrustStatistics(ctx, p.session); err != nil {
		return result, err
	}
	deletes := p.Mode == Replace || p.Mode == Upsert
	commit := guard.Commit{Author: p.request.Author, Message: p.message(), Deletes: deletes, Unprobed: p.merges()}
	id, err := guard.Write(ctx, p.session, conn, commit, func(w *guard.Writer) error {
		result = Result{}
		if err := w.GuardInlining(ctx, p.target.Name, p.tableTypes()); err != nil {
			return err
		}
		if slices.ContainsFunc(p.Columns, func(c Column) bool { return c.New && catalog.CreatedFormat.IsReserved(c.Name) }) {
			if err := w.Inline(ctx, 0); err != nil {
				return err
			}
		}
		if err := p.write(ctx, conn, w, &result); err != nil {
			return err
		}
		return p.checkWritten(ctx, conn, w)
	})
	if failure.Why(err) == failure.Exists {
		return Result{}, problem.New("cannot create %s: %v", p.Table, err).Kind(problem.ErrConflict).
			Hint("if another writer has just made it, run the load again").Because(err)
	}
	if err != nil {
		return Result{}, err
	}
	if result == (Result{}) && !slices.ContainsFunc(p.Columns, func(c Column) bool { return c.New }) {
		return result, nil
	}
	if id.Valid {
		result.SnapshotID = &id.V
		guard.FinishCommits(ctx, p.session, id.V)
	}
	return result, nil
}

func (p *Plan) merges() bool { return p.Mode == Upsert && !p.CreatesTable }

// checkWritten spares a large load the check of its table's files, if the input shows that there is nothing to find.
func (p *Plan) checkWritten(ctx context.Context, conn *engine.Conn, w *guard.Writer) error {
	table := p.target.Table
	if p.CreatesTable {
		table.ID = -1
	}
	mayInline := p.Rows <= guard.InlinedAtMost || p.session.Catalog.Settings.Policy().Writing(table).AlwaysInlines || w.Split()
	// An upsert also writes the other values of the rows that it updates.
	needed := p.Mode == Upsert || mayInline
	var conditions []string
	for _, column := range p.Columns {
		if slices.ContainsFunc(guard.Leaves(column.value, column.Type), guard.Leaf.HoldsText) {
			conditions = append(conditions, "regexp_matches("+column.cast()+"::VARCHAR, '"+catalog.PlaceholderPattern+"')")
		}
	}
	if !needed && len(conditions) > 0 {
		query := "SELECT EXISTS (FROM " + p.rows + " WHERE " + strings.Join(conditions, " OR ") + ")"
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

func (p *Plan) write(ctx context.Context, conn *engine.Conn, w *guard.Writer, result *Result) (err error) {
	if err := p.define(ctx, conn); err != nil {
		return err
	}
	if err := p.checkColumns(ctx, conn); err != nil {
		return err
	}
	table := p.target.SQL()
	rows := "SELECT " + join(p.Columns, ", ", func(c Column) string { return c.cast() + " AS " + c.ident() }) + " FROM " + p.rows
	if p.Mode == Replace && !p.CreatesTable {
		if result.Deleted, err = conn.Affected(ctx, "DELETE FROM "+table); err != nil {
			return err
		}
	}
	if p.merges() {
		err = p.upsert(ctx, conn, w, rows, result)
	} else if p.Rows > 0 {
		result.Inserted, err = w.InsertExactly(ctx, table, "("+rows+")")
	}
	return err
}

// checkColumns finds a type that has changed since the values were checked. An INSERT would cast them to it without a word.
func (p *Plan) checkColumns(ctx context.Context, conn *engine.Conn) error {
	present, err := resultset.Describe(ctx, conn, "FROM "+p.target.SQL())
	if err != nil {
		return err
	}
	typedNull := func(c Column) string { return "CAST(NULL AS " + c.Type + ") AS " + c.ident() }
	planned, err := resultset.Describe(ctx, conn, "SELECT "+join(p.Columns, ", ", typedNull))
	if err != nil {
		return err
	}
	for i, column := range planned {
		if !p.Columns[i].New && !slices.Contains(present, column) {
			return problem.New("another writer changed column %s of %s meanwhile, and nothing was loaded", column.Name, p.Table).
				Hint("run the load again").Kind(problem.ErrConflict)
		}
	}
	return nil
}

func (c Column) ident() string      { return engine.Ident(c.Name) }
func (c Column) definition() string { return c.ident() + " " + c.Type }

func (p *Plan) define(ctx context.Context, conn *engine.Conn) error {
	if p.CreatesTable {
		return p.createTable(ctx, conn)
	}
	for _, column := range p.Columns {
		if !column.New {
			continue
		}
		if err := conn.Exec(ctx, "ALTER TABLE "+p.target.SQL()+" ADD COLUMN "+column.definition()); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) createTable(ctx context.Context, conn *engine.Conn) error {
	createSchema := "CREATE SCHEMA IF NOT EXISTS " + engine.Ident(catalog.LakeName, p.target.Schema.Flat())
	createTable := "CREATE TABLE " + p.target.SQL() + " (" + join(p.Columns, ", ", Column.definition) + ")"
	if err := conn.Exec(ctx, createSchema+"; "+createTable); err != nil {
		return err
	}
	if err := p.setLayout(ctx, conn, "--partition-by", "PARTITIONED", p.partitionBy); err != nil {
		return err
	}
	return p.setLayout(ctx, conn, "--sort-by", "SORTED", p.request.SortBy)
}

func (p *Plan) setLayout(ctx context.Context, conn *engine.Conn, flag, clause string, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	err := conn.Exec(ctx, "ALTER TABLE "+p.target.SQL()+" SET "+clause+" BY ("+strings.Join(keys, ", ")+")")
	if err != nil && ctx.Err() == nil {
		return problem.Usage("%s does not work: %v", flag, err).
			Hint(`name columns as in SQL, such as region, month(day) or "Order Date"`).Because(err)
	}
	return err
}

func (p *Plan) upsert(ctx context.Context, conn *engine.Conn, w *guard.Writer, rows string, result *Result) error {
	keys, err := p.keys()
	if err != nil {
		return err
	}
	equals := func(c Column) string { return "old." + c.ident() + " = new." + c.ident() }
	table, sameKey := p.target.SQL()+" AS old", join(keys, " AND ", equals)
	differs := func(c Column) string {
		return engine.Exact("old."+c.ident(), c.Type) + " IS DISTINCT FROM " + engine.Exact("new."+c.ident(), c.Type)
	}
	count := "SELECT count(*) FROM (" + rows + ") AS new ANTI JOIN " + table + " ON " + sameKey
	err = guard.Filters(ctx, p.session, conn, guard.Read{SQL: count}, func() error { return conn.Get(ctx, count, &result.Inserted) })
	if err != nil {
		return err
	}
	merge := " AS old USING (" + rows + ") AS new ON " + sameKey
	others := slices.DeleteFunc(slices.Clone(p.Columns), func(c Column) bool { return slices.Contains(keys, c) })
	if len(others) > 0 {
		merge += " WHEN MATCHED AND (" + join(others, " OR ", differs) + ") THEN UPDATE SET " +
			join(others, ", ", func(c Column) string { return c.ident() + " = new." + c.ident() })
	}
	merge += " WHEN NOT MATCHED THEN INSERT BY NAME"
	change := guard.Change{
		Table: p.target.SQL(), SQL: "MERGE INTO " + p.target.SQL() + merge, Trial: "MERGE INTO " + guard.Scratch + merge,
		Rows: "SELECT old.* FROM " + table + " SEMI JOIN (" + rows + ") AS new ON " + sameKey,
	}
	return guard.Filters(ctx, p.session, conn, guard.Read{SQL: change.SQL}, func() error {
		run := func(ctx context.Context, sql string) (int64, error) { return conn.Affected(ctx, sql) }
		affected, err := w.ChangeExactly(ctx, change, run)
		result.Updated = affected - result.Inserted
		return err
	})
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
