// Package aged deletes the rows that are older than their table's rule allows.
package aged

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/retention"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/where"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/write"
)

// Rule is a table and its rule for rows.
type Rule struct {
	Table catalog.Table
	state.Rule
	// Cutoff is the time before which a row is too old.
	Cutoff time.Time
}

// Found is a table's rows that are too old.
type Found struct {
	// Rows counts them, and Ended has the files of which no other row is left.
	Rows  int64
	Ended []catalog.FileState
	// Reasons say why any were left.
	Reasons []string

	rule    Rule
	table   *plan.Table
	column  catalog.Column
	upTo    int64
	inlined map[string][]int64
	// thinned are the files that lose some rows. deletedTable has all that each then lacks.
	thinned []catalog.FileState
}

// deletedTable has the files and the positions of rows.
const deletedTable = "lakectl_aged"

// Find reads only the files whose statistics leave a doubt. open returns what reaches some paths.
func Find(ctx context.Context, c *catalog.Catalog, rule Rule, open write.Opener) (*Found, error) {
	var found *Found
	var files []catalog.FileState
	err := c.Read(ctx, func(tx *catalog.Tx) (err error) {
		found = &Found{rule: rule, inlined: map[string][]int64{}}
		files, err = found.read(ctx, tx)
		return err
	})
	if err != nil || len(files) == 0 {
		return found, err
	}
	tools, err := open(ctx)
	if err != nil {
		return nil, err
	}
	doubtful, err := found.sort(ctx, tools.Conn, files)
	if err != nil || len(doubtful) == 0 {
		return found, err
	}
	if tools, err = open(ctx, write.PathsOf(doubtful)...); err != nil {
		return nil, err
	}
	return found, found.scan(ctx, tools, doubtful)
}

// read finds the inlined rows, and returns the present files with the statistics of the column.
func (f *Found) read(ctx context.Context, tx *catalog.Tx) ([]catalog.FileState, error) {
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return nil, err
	}
	f.upTo = latest.ID
	whole, err := read.Whole(ctx, tx, f.rule.Table, catalog.Some(catalog.Present))
	if err != nil {
		return nil, err
	}
	f.table = whole.Table
	if f.column, err = retention.AgeColumn(f.table.Table, f.table.Columns, f.rule.Column, f.rule.Snapshot); err != nil {
		return nil, err
	}
	if err := f.findInlined(ctx, tx); err != nil {
		return nil, err
	}
	stats, err := tx.Stats().OfColumns(ctx, map[int64][]int64{f.table.ID: {f.column.ID}})
	for i, file := range whole.Files {
		whole.Files[i].Stats = stats[file.ID]
	}
	return whole.Files, err
}

func (f *Found) cutoff() string { return retention.Cutoff(f.column, f.rule.Cutoff) }

func (f *Found) findInlined(ctx context.Context, tx *catalog.Tx) error {
	tables, err := tx.Inlined().Tables(ctx, f.table.ID)
	if err != nil {
		return err
	}
	for _, table := range tables {
		own := slices.DeleteFunc(f.table.Columns.At(table.Version), func(c catalog.Column) bool { return c.ID != f.column.ID })
		ids, err := tx.Inlined().LiveWhere(ctx, table, own, datafile.Name, datafile.ValueAs(f.column, own)+" < "+f.cutoff())
		if err != nil {
			return err
		}
		if len(ids) > 0 {
			f.inlined[table.Name] = ids
			f.Rows += int64(len(ids))
		}
	}
	return nil
}

// sort ends the files that have only old rows by their statistics, and returns those that may have some.
func (f *Found) sort(ctx context.Context, conn *engine.Conn, files []catalog.FileState) (doubtful []catalog.FileState, _ error) {
	rulesOut := func(condition string, files []catalog.FileState) (map[int64]bool, error) {
		predicate, err := where.Parse(ctx, conn, fmt.Sprintf(condition, engine.Ident(f.column.Name), f.cutoff()))
		if err != nil {
			return nil, err
		}
		return predicate.RulesOut(ctx, conn, where.Table{Table: f.table.Table, Layouts: f.table.Layouts}, catalog.DataFilesOf(files))
	}
	young, err := rulesOut("%s < %s", files)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file catalog.FileState) bool { return young[file.ID] })
	old, err := rulesOut("%[1]s >= %[2]s OR %[1]s IS NULL", files)
	var undone int
	for _, file := range files {
		switch {
		case old[file.ID]:
			f.Ended = append(f.Ended, file)
			f.Rows += file.Rows - file.DeletedRows()
		case file.HasUndoneDeletes():
			undone++
		default:
			doubtful = append(doubtful, file)
		}
	}
	if undone > 0 {
		f.Reasons = append(f.Reasons, "left "+units.Plural(undone, "file")+" that "+plan.UndoneDeletes)
	}
	return doubtful, err
}

// scan finds the old rows of files that are not deleted yet.
func (f *Found) scan(ctx context.Context, tools write.Tools, files []catalog.FileState) error {
	deletes, err := tools.ReadDeletes(ctx, f.table.ID, files)
	if err != nil {
		return err
	}
	key := datafile.FileID + ", " + datafile.Position
	create := "CREATE OR REPLACE TEMP TABLE " + deletedTable + " AS SELECT " + key + ", false AS new FROM " + deletes
	if err := tools.Conn.Exec(ctx, create); err != nil {
		return err
	}
	// A file without field ids is read by the order of its columns, so the scan names them all. It reads only one.
	columns := slices.DeleteFunc(f.table.Columns.At(catalog.Present), catalog.Column.NeedsNewerDuckDB)
	err = tools.EachScan(ctx, datafile.Source{Columns: columns, Files: catalog.DataFilesOf(files), Mappings: f.table.Mappings},
		func(scan string) error {
			return tools.Conn.Exec(ctx, fmt.Sprintf("INSERT INTO %s SELECT %s, true FROM %s ANTI JOIN %[1]s USING (%[2]s) WHERE %[4]s",
				deletedTable, key, scan, write.OnEveryRow(datafile.Name(f.column)+" < "+f.cutoff())))
		})
	if err != nil {
		return err
	}
	byID := map[int64]catalog.FileState{}
	for _, file := range files {
		byID[file.ID] = file
	}
	counts := fmt.Sprintf("SELECT %s, count(*) FILTER (new) AS n, count(*) FROM %s GROUP BY 1 HAVING n > 0 ORDER BY 1",
		datafile.FileID, deletedTable)
	return tools.Conn.Select(ctx, counts, func(row engine.Row) error {
		var id, rows, deleted int64
		err := row.Scan(&id, &rows, &deleted)
		f.Rows += rows
		if deleted == byID[id].Rows {
			f.Ended = append(f.Ended, byID[id])
		} else {
			f.thinned = append(f.thinned, byID[id])
		}
		return err
	})
}
