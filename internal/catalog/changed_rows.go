package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Window is a table in the snapshots after one, up to and including another.
type Window struct {
	Table, After, UpTo int64
	// All its rows count as inserted at Begins if they are older, and as deleted at Ends if they live longer.
	Begins, Ends int64
	// Unchanged asks also for the rows that are there all through the window.
	Unchanged bool
}

// Last is the last snapshot of the window at which the table has rows.
func (w Window) Last() int64 { return min(w.UpTo, w.Ends-1) }

// ChangedIn returns the data files that hold a row which was inserted or deleted in a window, and their delete files of that time.
func (f Files) ChangedIn(ctx context.Context, w Window) ([]DataFile, []DeleteFile, error) {
	inlined, err := f.tx.Inlined().deletesOf(ctx, w.Table)
	if err != nil {
		return nil, nil, err
	}
	ofTable := fmt.Sprint("table_id = ", w.Table)
	after, upTo := fmt.Sprint(" > ", w.After), fmt.Sprint(" <= ", w.UpTo)
	outlivesStart := fmt.Sprint("coalesce(f.end_snapshot > ", max(w.After, w.Begins), ", true)")
	ids, err := engine.Column[int64](ctx, f.sql.Conn, `
		SELECT data_file_id FROM ducklake_data_file f
		WHERE `+ofTable+` AND begin_snapshot <= `+fmt.Sprint(w.Last())+` AND `+outlivesStart+` AND (
			`+fmt.Sprint(w.Unchanged)+`
			OR greatest(begin_snapshot, partial_max, `+fmt.Sprint(w.Begins)+`)`+after+`
			OR least(end_snapshot, `+fmt.Sprint(w.Ends)+`)`+upTo+`
			OR data_file_id IN (
				SELECT data_file_id FROM ducklake_delete_file
				WHERE `+ofTable+` AND begin_snapshot`+upTo+` AND greatest(begin_snapshot, partial_max)`+after+`
				UNION ALL
				SELECT file_id FROM `+inlined+` WHERE begin_snapshot`+after+` AND begin_snapshot`+upTo+`))`)
	if err != nil || len(ids) == 0 {
		return nil, nil, problem.During("find the files that changed", err)
	}
	chosen := "f." + ofTable + " AND " + engine.Among("f.data_file_id", ids)
	data, err := f.dataWhere(ctx, chosen)
	if err != nil {
		return nil, nil, err
	}
	deletes, err := f.deletesWhere(ctx, chosen+" AND "+outlivesStart)
	return data, deletes, err
}

// deletesOf is a FROM item with a table's inlined deletes, if it has any: file_id, row_id and begin_snapshot.
func (i Inlined) deletesOf(ctx context.Context, table int64) (string, error) {
	found, err := i.withDeletes(ctx, []int64{table})
	if len(found) == 0 {
		return "(SELECT NULL::BIGINT AS file_id, NULL::BIGINT AS row_id, NULL::BIGINT AS begin_snapshot WHERE false)", err
	}
	return engine.Ident(i.tx.format.Inlined.DeleteTable(table)), err
}

// ExportDeletes saves a table's inlined deletes in the engine's memory, and returns the full name of that table.
// Its columns are the data file's id, the position, and the snapshot that deleted it.
func (i Inlined) ExportDeletes(ctx context.Context, name string, table int64) (string, error) {
	deletes, err := i.deletesOf(ctx, table)
	if err != nil {
		return "", err
	}
	exported, err := i.sql.Export(ctx, name, "SELECT file_id, row_id, begin_snapshot FROM "+deletes)
	return exported, problem.During("read the inlined deletes", err)
}

// ExportRows saves the rows of an inlined table that are visible at some time in a window, as [Inlined.ExportDeletes] does.
// Each has the list of expressions that values makes of its own columns, its id, and the snapshots that inserted and deleted it.
func (i Inlined) ExportRows(
	ctx context.Context, name string, table InlinedTable, w Window, values func(read func(Column) string) string,
) (string, error) {
	names := i.tx.format.Inlined
	exported, err := i.sql.Export(ctx, name, fmt.Sprintf(`
		SELECT %s, %s, %s, %s FROM %s
		WHERE %[3]s <= %[6]d AND coalesce(%[4]s > %[7]d, true)`,
		values(i.tx.catalog.inlinedValue), names.RowID, names.Begin, names.End, engine.Ident(table.Name), w.UpTo, w.After))
	return exported, problem.During("read the inlined rows", err)
}
