package maintenance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// The columns that a rowSet has beside those of a scan, and those of its deleted rows.
const (
	partitionColumn  = "_lakectl_partition"
	generationColumn = "_lakectl_generation"
)

// writer writes one batch's files.
type writer struct {
	change
	catalog *catalog.Catalog
	files   *datafile.Files
	table   *table
	target  datafile.Target
	report  *Report
	// written names every file that was begun, and discarded those of them that were written again.
	written, discarded []string
}

// rowSet is rows on their way into files.
type rowSet struct {
	columns []catalog.Column
	// query gives the columns, RowID, Born, Died and partitionColumn.
	query string
	count int64
	// small means that it is worth holding the rows, so that their files are read once.
	small bool
	// earliest is the first snapshot at which the table had these columns.
	earliest    int64
	partitionID catalog.Optional
	// place turns partitionColumn into a file's values and folder.
	place func(partition string) ([]sql.NullString, string, error)
}

// part is the rows of one file.
type part struct {
	from, partition     string
	rows, withIDs       int64
	firstRow, lastRow   catalog.Optional
	firstBorn, lastBorn catalog.Optional
	firstDied, lastDied catalog.Optional
	digest              string
}

// writeRows writes rows so that every retained snapshot and change feed stays as it was.
//
// Live rows go to one file for each partition. Deleted rows that history still
// needs go to files of their own, which are registered as having ended with
// their last deletion, just as if a user had emptied them. So the present table
// is rid of them at once, expiry later frees them, and no false change appears.
func (w *writer) writeRows(ctx context.Context, set rowSet) error {
	conn := w.catalog.Conn()
	rows := "(" + set.query + ")"
	if set.small {
		rows = "lakectl_rows"
		if err := conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE lakectl_rows AS "+set.query); err != nil {
			return err
		}
	}
	parts, err := w.parts(ctx, set, rows, "("+datafile.Died+" IS NULL)::INTEGER")
	if err != nil {
		return err
	}
	var read int64
	for _, p := range parts {
		if read += p.rows; p.withIDs != p.rows || !p.firstBorn.Valid {
			return problem.New("some of its rows have no row id or snapshot").Hint("`lakectl check` says which files are affected")
		}
	}
	if read != set.count {
		return problem.New("its files hold %d rows where the catalog says %d", read, set.count).Hint("`lakectl check --deep` says which are affected")
	}
	dead := func(p part) bool { return p.lastDied.Valid }
	if slices.ContainsFunc(parts, dead) {
		// The feed looks a deletion up by row id, so two versions of one row cannot share a file.
		if err := conn.Exec(ctx, fmt.Sprintf(`CREATE OR REPLACE TEMP TABLE lakectl_dead AS
			SELECT *, row_number() OVER (PARTITION BY %s ORDER BY %s, %s) AS %s FROM %s WHERE %[3]s IS NOT NULL AND NOT %[6]s`,
			datafile.RowID, datafile.Born, datafile.Died, generationColumn, rows, w.table.history.unneeded(datafile.Born, datafile.Died))); err != nil {
			return err
		}
		generations, err := w.parts(ctx, set, "lakectl_dead", generationColumn)
		if err != nil {
			return err
		}
		parts = append(slices.DeleteFunc(parts, dead), generations...)
	}
	for _, p := range parts {
		if err := w.writePart(ctx, set, p); err != nil {
			return err
		}
	}
	return nil
}

// parts sums up a relation by partition and by one more integer key.
func (w *writer) parts(ctx context.Context, set rowSet, relation, key string) ([]part, error) {
	var parts []part
	err := w.catalog.Conn().Select(ctx, fmt.Sprintf(`
		SELECT %s, %s, count(*), count(%s), min(%[3]s), max(%[3]s), min(%s), max(%[4]s), min(%s), max(%[5]s), %s
		FROM %s GROUP BY 1, 2 ORDER BY 1, 2`,
		partitionColumn, key, datafile.RowID, datafile.Born, datafile.Died, datafile.Digest(set.columns), relation),
		func(row engine.Row) error {
			var p part
			var value int64
			err := row.Scan(&p.partition, &value, &p.rows, &p.withIDs, &p.firstRow, &p.lastRow,
				&p.firstBorn, &p.lastBorn, &p.firstDied, &p.lastDied, &p.digest)
			p.from = fmt.Sprintf("(FROM %s WHERE %s = %s AND %s = %d)", relation, partitionColumn, engine.Literal(p.partition), key, value)
			parts = append(parts, p)
			return err
		})
	return parts, err
}

var errAltered = errors.New("the rows written differ from the rows read")

func (w *writer) writePart(ctx context.Context, set rowSet, p part) error {
	values, dir, err := set.place(p.partition)
	if err != nil {
		return err
	}
	file := catalog.DataFile{PartitionID: set.partitionID, PartitionValues: values}
	file.TableID, file.Span = w.table.ID, catalog.Span{Begin: max(p.firstBorn.V, set.earliest), End: p.lastDied}
	content := datafile.Content{
		Columns: set.columns, From: p.from, RowIDs: true,
		Snapshots: p.firstBorn.V != file.Begin || p.lastBorn.V != file.Begin,
	}
	sorted := ""
	if !p.lastDied.Valid {
		sorted = w.sorted(ctx, set.columns, p.from)
	}
	switch {
	case sorted != "":
		content.From = sorted
	case p.lastRow.V-p.firstRow.V+1 == p.rows:
		// Consecutive row ids need no column, if the rows come in order. A large scan mostly gives them so.
		content.RowIDs, file.RowIDStart = false, p.firstRow
		if set.small {
			content.From += " ORDER BY " + datafile.RowID
		}
	}
	written, scan, err := w.writeChecked(ctx, dir, file, content, p.digest)
	if errors.Is(err, errAltered) && !content.RowIDs {
		w.discarded = append(w.discarded, written.Path)
		content.RowIDs, file.RowIDStart = true, catalog.Optional{}
		written, scan, err = w.writeChecked(ctx, dir, file, content, p.digest)
	}
	if errors.Is(err, errAltered) {
		return explainAltered(set.columns)
	}
	if err != nil {
		return err
	}
	out := output{DataFile: written}
	if p.firstDied != p.lastDied {
		deletes, err := w.writeDeletes(ctx, written, fmt.Sprintf("(SELECT f.%s, p.%s FROM %s f JOIN %s p USING (%s) WHERE p.%[2]s < %[6]d)",
			datafile.Position, datafile.Died, scan, p.from, datafile.RowID, p.lastDied.V))
		if err != nil {
			return err
		}
		out.deletes = &deletes
	}
	w.added = append(w.added, out)
	return nil
}

// writeChecked writes a file, reads it back as the lake will, and compares digests. It also returns that scan.
func (w *writer) writeChecked(ctx context.Context, dir string, file catalog.DataFile, content datafile.Content, digest string) (catalog.DataFile, string, error) {
	target := w.target
	target.Dir = dir
	written, err := w.files.Write(ctx, target, content)
	if w.written = append(w.written, written.Path); err != nil {
		return written, "", err
	}
	written.TableID, written.Span, written.RowIDStart = file.TableID, file.Span, file.RowIDStart
	written.PartitionID, written.PartitionValues = file.PartitionID, file.PartitionValues
	written.PartialMax.V = max(written.PartialMax.V, written.Begin)
	scan, err := w.files.Scan(ctx, datafile.Source{Columns: content.Columns, Files: []catalog.DataFile{written}})
	if err != nil {
		return written, "", err
	}
	var stored string
	err = w.catalog.Conn().Get(ctx, "SELECT "+datafile.Digest(content.Columns)+" FROM "+scan, &stored)
	if err == nil && stored != digest || engine.Says(err, "Conversion Error") {
		err = errAltered
	}
	return written, scan, err
}

func (w *writer) writeDeletes(ctx context.Context, data catalog.DataFile, marks string) (catalog.DeleteFile, error) {
	deletes, err := w.files.WriteDeletes(ctx, w.target, data, marks)
	w.written = append(w.written, deletes.Path)
	return deletes, err
}

func explainAltered(columns []catalog.Column) error {
	for _, column := range columns {
		if column.Contains("int128", "uint128", "interval", "timetz") {
			return problem.New("Parquet would change a value, probably in the column %s of type %s, so the rows were left as they are",
				catalog.DisplayName(column.Name), column.SQLType()).
				Hint("keep such values as DECIMAL or VARCHAR, or leave the table out with `lakectl options set auto_compact false --table TABLE`")
		}
	}
	return problem.New("%v, so the rows were left as they are", errAltered).Hint("check the storage; if it is sound, please report this")
}
