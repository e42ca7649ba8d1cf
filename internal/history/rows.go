package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/definition"
)

const (
	rowID      = datafile.RowID
	insertedAt = datafile.Inserted
	deletedAt  = datafile.Deleted
	// alive stands in the column deletedAt for a row that is not deleted.
	alive = catalog.Present
)

// span is the snapshots after one, up to and including another.
type span struct{ after, upTo int64 }

func (s span) holds(column string) string {
	return fmt.Sprintf("(%s > %d AND %[1]s <= %[3]d)", column, s.after, s.upTo)
}

// touchedRows is a FROM item with each stored row of a table that was inserted or deleted in a span: the
// table's columns by [datafile.Name], rowID, insertedAt and deletedAt. It reads only the files that changed.
//
// It does not use the extension's feed, which misdates deletes from merged files.
func (w *workspace) touchedRows(ctx context.Context, table definition.Table, during span) (string, error) {
	return w.rowsWhile(ctx, tenure{Table: table, until: alive}, during, changedRows)
}

// rowsWhile is [workspace.touchedRows] for a table whose rows all come when its tenure begins, and go when it ends.
func (w *workspace) rowsWhile(ctx context.Context, held tenure, during span, which scope) (string, error) {
	window := catalog.Window{
		Table: held.ID, After: during.after, UpTo: during.upTo,
		Begins: held.from, Ends: min(held.until, w.droppedAt(held.ID)), Unchanged: which == retainedRows,
	}
	if err := w.checkHorizon(window, which); err != nil {
		return "", err
	}
	r := rowReader{workspace: w, table: held.Table, window: window, scope: which}
	if err := w.session.Catalog.Read(ctx, func(tx *catalog.Tx) error { return r.readCatalog(ctx, tx) }); err != nil {
		return "", err
	}
	rows, err := r.inlinedRows(ctx)
	if err != nil {
		return "", err
	}
	if len(r.source.Files) > 0 {
		stored, err := r.fileRows(ctx)
		if err != nil {
			return "", err
		}
		rows += " UNION ALL " + stored
	}
	within := fmt.Sprintf("greatest(%[1]s, %[2]d) AS %[1]s, least(%[3]s, %[4]d) AS %[3]s",
		insertedAt, window.Begins, deletedAt, window.Ends)
	chosen := during.holds(insertedAt) + " OR " + during.holds(deletedAt)
	if which == retainedRows {
		chosen = fmt.Sprintf("%s <= %d AND %s > %d", insertedAt, during.upTo, deletedAt, during.after)
	}
	return `(
		FROM (SELECT * REPLACE (` + within + `) FROM (` + rows + `))
		WHERE ` + insertedAt + ` < ` + deletedAt + ` AND (` + chosen + `))`, nil
}

// droppedAt returns the snapshot that dropped a table, or alive. The extension leaves the inlined rows of a dropped table unended.
func (w *workspace) droppedAt(table int64) int64 {
	var last int64
	for _, version := range w.history.Versions()[table] {
		if !version.End.Valid {
			return alive
		}
		last = max(last, version.End.V)
	}
	return last
}

type rowReader struct {
	*workspace
	table  definition.Table
	window catalog.Window
	scope  scope

	source      datafile.Source
	deleteFiles []catalog.DeleteFile
	// inlined and inlinedDeletes name tables in memory, with what the catalog holds itself.
	inlined        []string
	inlinedDeletes string
}

func (r *rowReader) readCatalog(ctx context.Context, tx *catalog.Tx) (err error) {
	r.source.Columns = r.table.Columns
	if r.source.Files, r.deleteFiles, err = tx.Files().ChangedIn(ctx, r.window); err != nil {
		return err
	}
	needs := r.needsFile(r.window, r.scope)
	r.source.Files = slices.DeleteFunc(r.source.Files, func(f catalog.DataFile) bool { return !needs(f.Span) })
	r.deleteFiles = slices.DeleteFunc(r.deleteFiles, func(f catalog.DeleteFile) bool { return !needs(f.Span) })
	if err := r.exportInlined(ctx, tx); err != nil {
		return err
	}
	if len(r.source.Files) == 0 {
		return nil
	}
	var mappings []int64
	for _, file := range r.source.Files {
		if file.MappingID.Valid && !slices.Contains(mappings, file.MappingID.V) {
			mappings = append(mappings, file.MappingID.V)
		}
	}
	if r.source.Mappings, err = tx.Files().NameMappings(ctx, mappings); err != nil {
		return err
	}
	r.inlinedDeletes, err = tx.Inlined().ExportDeletes(ctx, r.newName(), r.table.ID)
	return err
}

func (r *rowReader) exportInlined(ctx context.Context, tx *catalog.Tx) error {
	tables, err := tx.Inlined().Tables(ctx, r.table.ID)
	if err != nil {
		return err
	}
	r.inlined = nil
	for _, inlined := range tables {
		if inlined.Version > r.window.Last() {
			continue
		}
		then, _ := r.history.At(r.table.ID, inlined.Version)
		values := func(read func(catalog.Column) string) string {
			return each(r.table.Columns, func(c catalog.Column) string {
				return "CAST(" + evolve(then.Columns, c, read, 0) + " AS " + c.SQLType() + ") AS " + datafile.Name(c)
			})
		}
		exported, err := tx.Inlined().ExportRows(ctx, r.newName(), inlined, r.window, values)
		if err != nil {
			return err
		}
		r.inlined = append(r.inlined, exported)
	}
	return nil
}

// inlinedRows is a query for the inlined rows of all of the table's versions.
func (r *rowReader) inlinedRows(ctx context.Context) (string, error) {
	columns := each(r.table.Columns, func(c catalog.Column) string { return datafile.Name(c) + " " + c.SQLType() })
	all, err := r.create(ctx, columns+", "+bigints(rowID, insertedAt, deletedAt))
	if err != nil {
		return "", err
	}
	for _, exported := range r.inlined {
		if err := r.conn.Exec(ctx, "INSERT INTO "+all+" FROM "+exported+"; DROP TABLE "+exported); err != nil {
			return "", err
		}
	}
	return "FROM " + all, nil
}

// fileRows is a query for the rows of the data files. A row lives no longer than its file.
func (r *rowReader) fileRows(ctx context.Context) (string, error) {
	paths := make([]string, len(r.source.Files))
	for i, file := range r.source.Files {
		paths[i] = file.Path
	}
	if err := r.session.Reach(ctx, paths...); err != nil {
		return "", err
	}
	spans, err := r.stageSpans(ctx)
	if err != nil {
		return "", err
	}
	deletes, err := r.stageDeletes(ctx)
	if err != nil {
		return "", err
	}
	scan, err := r.files.Scan(ctx, r.source)
	place := datafile.FileID + ", " + datafile.Position
	return `
		SELECT ` + each(r.table.Columns, datafile.Name) + `, ` + rowID + `,
		       greatest(` + insertedAt + `, file_begins), least(` + deletedAt + `, file_ends)
		FROM ` + scan + `
		JOIN ` + spans + ` USING (` + datafile.FileID + `)
		LEFT JOIN (SELECT ` + place + `, min(` + deletedAt + `) AS ` + deletedAt + ` FROM ` + deletes + ` GROUP BY ALL)
		USING (` + place + `)`, err
}

func (r *rowReader) stageSpans(ctx context.Context) (string, error) {
	table, err := r.create(ctx, bigints(datafile.FileID, "file_begins", "file_ends"))
	if err != nil {
		return "", err
	}
	rows := make([][]any, len(r.source.Files))
	for i, file := range r.source.Files {
		rows[i] = []any{file.ID, file.Begin, file.End}
	}
	return table, r.conn.Insert(ctx, table, rows)
}

// stageDeletes gathers the deleted positions of the catalog and of the delete files.
func (r *rowReader) stageDeletes(ctx context.Context) (string, error) {
	table, err := r.create(ctx, bigints(datafile.FileID, datafile.Position, deletedAt))
	if err != nil {
		return "", err
	}
	if err := r.conn.Exec(ctx, "INSERT INTO "+table+" FROM "+r.inlinedDeletes); err != nil {
		return "", err
	}
	return table, r.files.ReadDeletes(ctx, table, r.deleteFiles)
}

func bigints(names ...string) string { return strings.Join(names, " BIGINT, ") + " BIGINT" }
