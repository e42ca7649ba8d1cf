package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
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
	var leaves []guard.Leaf
	for _, column := range work.table.Columns {
		leaves = append(leaves, guard.Leaves(datafile.Name(column), column.SQLType())...)
	}
	apart, inline, err := w.partConditions(ctx, leaves, work.insert)
	if err != nil {
		return err
	}
	const inlined = "inlined"
	key := fmt.Sprintf("CASE WHEN %s THEN '%s' ELSE %s END", strings.Join(inline, " OR "), inlined, guard.PartKey(apart))
	work.parts, err = engine.Collect(ctx, w.conn, "SELECT "+key+", count(*) FROM "+work.insert+" GROUP BY 1 ORDER BY 1",
		func(part *insertPart) []any { return []any{&part.condition, &part.rows} })
	for i, part := range work.parts {
		work.parts[i].inlined = part.condition == inlined
		work.parts[i].condition = key + " = " + engine.Literal(part.condition)
	}
	return err
}

// partConditions returns conditions for the rows that need files of their own, and for those that must be inlined.
func (w *workspace) partConditions(ctx context.Context, leaves []guard.Leaf, rows string) (apart, inline []string, err error) {
	inline = []string{"false"}
	var separations []guard.Separation
	var questions []string
	for _, leaf := range leaves {
		if leaf.LostInParquet() != "" {
			inline = append(inline, leaf.LostInParquet())
		}
		separation := leaf.KeepApart(rows)
		if separation.Needed != "" {
			separations = append(separations, separation)
			questions = append(questions, separation.Needed)
		}
	}
	needed, err := guard.Holds(ctx, w.conn, rows, questions)
	if err != nil {
		return nil, nil, err
	}
	for i, separation := range separations {
		if !needed[i] {
			continue
		}
		apart = append(apart, separation.By...)
		switch {
		case separation.InOneRow == "":
		case w.session.Catalog.Location.InlinesAsDuckDB():
			// Such a catalog has no -0.0. A few rows with both signs stay exact in a file of their own, which the comparison makes sure of.
			apart = append(apart, separation.InOneRow)
		default:
			inline = append(inline, separation.InOneRow)
		}
	}
	return apart, inline, nil
}

func insertRows(ctx context.Context, conn *engine.Conn, w *guard.Writer, work tableWork) error {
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
		rows := "SELECT " + each(table.Columns, datafile.Name) + " FROM " + work.insert + " WHERE " + part.condition
		if err := conn.Exec(ctx, "INSERT INTO "+table.SQL()+" "+rows); err != nil {
			return err
		}
	}
	return nil
}
