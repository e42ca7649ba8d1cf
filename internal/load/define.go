package load

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
)

func (c Column) definition() string { return c.ident() + " " + c.Type }
func (c Column) typedNull() string  { return "CAST(NULL AS " + c.Type + ") AS " + c.ident() }

// define creates the table, or the columns that it lacks.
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

// checkColumns finds a type that has changed since the values were checked. An INSERT would cast them to it without a word.
func (p *Plan) checkColumns(ctx context.Context, conn *engine.Conn) error {
	present, err := resultset.Describe(ctx, conn, "FROM "+p.target.SQL())
	if err != nil {
		return err
	}
	planned, err := resultset.Describe(ctx, conn, "SELECT "+join(p.Columns, ", ", Column.typedNull))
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
