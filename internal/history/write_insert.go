package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/session"
)

// insertPart is the staged rows that one INSERT writes.
type insertPart struct {
	condition string
	rows      int64
	// inlined means that Parquet cannot hold them. Other rows go there, where the comparison sees what is really stored.
	inlined bool
}

func (work *tableWork) inlines() bool {
	return slices.ContainsFunc(work.parts, func(part insertPart) bool { return part.inlined })
}

func (work *tableWork) inlineAll() {
	all := insertPart{condition: "true", inlined: true}
	for _, part := range work.parts {
		all.rows += part.rows
	}
	if all.rows > 0 {
		work.parts = []insertPart{all}
	}
}

// planInserts splits the rows so that each value arrives as it is.
func (w *workspace) planInserts(ctx context.Context, work *tableWork) (err error) {
	if work.insert == "" {
		return nil
	}
	lost, digits := []string{"false"}, []string{"''"}
	for _, column := range work.table.Columns {
		for _, leaf := range session.Leaves(datafile.Name(column), column.SQLType()) {
			if condition := leaf.LostInParquet(); condition != "" {
				lost = append(lost, condition)
			}
			apart, inline, err := w.keepApart(ctx, leaf, work.insert)
			if err != nil {
				return err
			}
			for _, condition := range apart {
				digits = append(digits, "("+condition+")::INTEGER")
			}
			lost = append(lost, inline...)
		}
	}
	const inlined = "inlined"
	kind := fmt.Sprintf("CASE WHEN %s THEN '%s' ELSE concat(%s) END", strings.Join(lost, " OR "), inlined, strings.Join(digits, ", "))
	work.parts, err = engine.Collect(ctx, w.conn, "SELECT "+kind+", count(*) FROM "+work.insert+" GROUP BY 1 ORDER BY 1",
		func(part *insertPart) []any { return []any{&part.condition, &part.rows} })
	for i, part := range work.parts {
		work.parts[i] = insertPart{condition: kind + " = " + engine.Literal(part.condition), rows: part.rows, inlined: part.condition == inlined}
	}
	return err
}

// keepApart returns conditions for the rows that need files of their own, and for those that must be inlined.
// DuckDB's Parquet writer merges a column's equal values: the two zeros, or 30 days and 1 month.
func (w *workspace) keepApart(ctx context.Context, leaf session.Leaf, rows string) (apart, inline []string, err error) {
	var mixed bool
	switch {
	case leaf.IsInterval():
		if err := w.conn.Get(ctx, "SELECT "+leaf.MixesIntervals(rows), &mixed); err != nil || !mixed {
			return nil, nil, err
		}
		days, hours := leaf.HasLongParts()
		return []string{days, hours}, nil, nil
	case leaf.IsFloat():
		negative, positive := leaf.HasZeros()
		if err := w.conn.Get(ctx, fmt.Sprintf("SELECT coalesce(bool_or(%s) AND bool_or(%s), false) FROM %s", negative, positive, rows), &mixed); err != nil || !mixed {
			return nil, nil, err
		}
		both := negative + " AND " + positive
		// A DuckDB catalog has no -0.0. A few rows with both signs stay exact in a file of their own, which the comparison makes sure of.
		if w.session.Catalog.Location.InlinesAsDuckDB() {
			return []string{negative, both}, nil, nil
		}
		return []string{negative}, []string{both}, nil
	}
	return nil, nil, nil
}

func insertRows(ctx context.Context, conn *engine.Conn, w *session.Writer, work tableWork) error {
	table := work.table
	for _, part := range work.parts {
		var limit int64
		if part.inlined {
			limit = part.rows
		}
		if err := w.Inline(ctx, limit); err != nil {
			return err
		}
		if err := w.GuardInlining(ctx, table.Name, []string{each(table.Columns, catalog.Column.SQLType)}); err != nil {
			return err
		}
		err := conn.Exec(ctx, "INSERT INTO "+table.SQL()+" SELECT "+each(table.Columns, datafile.Name)+" FROM "+work.insert+" WHERE "+part.condition)
		if err != nil {
			return err
		}
	}
	return nil
}
