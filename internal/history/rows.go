package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/inventory"
)

const (
	rowID = datafile.RowID
	born  = datafile.Born
	died  = datafile.Died
	// alive stands in the column died for a row that has not.
	alive = catalog.Present
)

// span is the snapshots after one, up to and including another.
type span struct{ after, upTo int64 }

func (s span) holds(column string) string {
	return fmt.Sprintf("(%s > %d AND %[1]s <= %[3]d)", column, s.after, s.upTo)
}

// touchedRows is a FROM item with each stored row of a table that was born or died in a span: the
// table's columns by [datafile.Name], rowID, born and died. It reads only the files that changed.
//
// It does not use the extension's feed, which misdates deletes from merged files.
func (w *workspace) touchedRows(ctx context.Context, table definition.Table, during span) (string, error) {
	return w.touchedWhile(ctx, tenure{Table: table, until: alive}, during)
}

// touchedWhile is [workspace.touchedRows] for a table whose rows all come when its tenure begins, and go when it ends.
func (w *workspace) touchedWhile(ctx context.Context, held tenure, during span) (string, error) {
	table, dropped := held.Table, held.until
	// The extension leaves the inlined rows of a dropped table unended.
	if versions := w.history.Versions()[table.ID]; !slices.ContainsFunc(versions, func(v catalog.Table) bool { return !v.End.Valid }) {
		dropped = min(dropped, slices.MaxFunc(versions, func(a, b catalog.Table) int { return int(a.End.V - b.End.V) }).End.V)
	}
	r := rowReader{workspace: w, table: table, during: during, inlined: w.newName("temp"), marks: w.newName("temp"), ends: w.newName("temp")}
	if err := w.session.Catalog.Read(ctx, func(tx *catalog.Tx) error { return r.readCatalog(ctx, tx, held.from, dropped) }); err != nil {
		return "", err
	}
	rows := "FROM " + r.inlined
	if len(r.source.Files) > 0 {
		stored, err := r.readFiles(ctx)
		if err != nil {
			return "", err
		}
		rows += " UNION ALL " + stored
	}
	return fmt.Sprintf("(FROM (SELECT * REPLACE (least(%[1]s, %[2]d) AS %[1]s, greatest(%[4]s, %[7]d) AS %[4]s) FROM (%[3]s)) WHERE %[4]s < %[1]s AND (%[5]s OR %[6]s))",
		died, dropped, rows, born, during.holds(born), during.holds(died), held.from), nil
}

type rowReader struct {
	*workspace
	table  definition.Table
	during span
	// inlined, marks and ends name temporary tables: of inlined rows, of delete marks, and of each file's span.
	inlined, marks, ends string
	source               datafile.Source
	deletes              []catalog.DeleteFile
}

func (r *rowReader) readCatalog(ctx context.Context, tx *catalog.Tx, from, dropped int64) error {
	inlined, err := inventory.FindInlined(ctx, tx, r.table.ID)
	if err != nil {
		return err
	}
	err = tx.Exec(ctx, fmt.Sprintf(`
		CREATE TEMP TABLE %[1]s AS SELECT data_file_id AS %[2]s, pos AS %[3]s, begin_snapshot AS %[4]s FROM %[5]s;
		CREATE TEMP TABLE %[6]s AS SELECT data_file_id AS %[2]s, begin_snapshot, end_snapshot FROM ducklake_data_file
		WHERE table_id = %[7]d AND begin_snapshot <= %[9]d AND coalesce(end_snapshot > %[8]d, true) AND (
			greatest(begin_snapshot, partial_max, %[12]d) > %[8]d OR least(end_snapshot, %[10]d) <= %[9]d
			OR data_file_id IN (SELECT data_file_id FROM ducklake_delete_file
			                    WHERE table_id = %[7]d AND begin_snapshot <= %[9]d AND greatest(begin_snapshot, partial_max) > %[8]d
			                    UNION ALL SELECT %[2]s FROM %[1]s WHERE %[11]s))`,
		r.marks, datafile.FileID, datafile.Position, died, inlined.Deletes, r.ends, r.table.ID, r.during.after, r.during.upTo, dropped, r.during.holds(died), from))
	if err != nil {
		return err
	}
	chosen := fmt.Sprintf("f.table_id = %d AND f.data_file_id IN (SELECT %s FROM %s)", r.table.ID, datafile.FileID, r.ends)
	r.source.Columns = r.table.Columns
	if r.source.Files, err = tx.DataFiles(ctx, chosen); err != nil {
		return err
	}
	if r.deletes, err = tx.DeleteFiles(ctx, fmt.Sprintf("%s AND coalesce(f.end_snapshot > %d, true)", chosen, r.during.after)); err != nil {
		return err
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
	return r.readInlined(ctx, tx)
}

func (r *rowReader) readInlined(ctx context.Context, tx *catalog.Tx) error {
	columns := each(r.table.Columns, func(c catalog.Column) string { return datafile.Name(c) + " " + c.SQLType() })
	if err := tx.Exec(ctx, fmt.Sprintf("CREATE TEMP TABLE %s (%s, %s BIGINT, %s BIGINT, %s BIGINT)", r.inlined, columns, rowID, born, died)); err != nil {
		return err
	}
	tables, err := tx.Inlined().Tables(ctx, r.table.ID)
	if err != nil {
		return err
	}
	for _, inlined := range tables {
		if inlined.Version > r.during.upTo {
			continue
		}
		then, _ := r.history.At(r.table.ID, inlined.Version)
		values := each(r.table.Columns, func(c catalog.Column) string { return evolve(then.Columns, c, tx.InlinedValue, 0) })
		err := tx.Exec(ctx, fmt.Sprintf(`INSERT INTO %s SELECT %s, row_id, begin_snapshot, end_snapshot FROM %s
			WHERE begin_snapshot <= %d AND coalesce(end_snapshot > %d, true)`,
			r.inlined, values, engine.Ident(inlined.Name), r.during.upTo, r.during.after))
		if err != nil {
			return err
		}
	}
	return nil
}

// evolve is SQL for a column, from the earlier columns that read spells. Columns and their fields correspond by id.
func evolve(earlier []catalog.Column, column catalog.Column, read func(catalog.Column) string, depth int) string {
	i := slices.IndexFunc(earlier, func(c catalog.Column) bool { return c.ID == column.ID })
	if i < 0 {
		return datafile.InitialDefault(column)
	}
	old, item := earlier[i], fmt.Sprint("item", depth)
	value := read(old)
	child := func(n int, read func(catalog.Column) string) string {
		return evolve(old.Children, column.Children[n], read, depth+1)
	}
	at := func(sql string) func(catalog.Column) string { return func(catalog.Column) string { return sql } }
	switch kind := strings.ToLower(column.Type); {
	case old.SQLType() == column.SQLType() && slices.Equal(ids([]catalog.Column{old}), ids([]catalog.Column{column})):
		return value
	case kind == "list":
		value = fmt.Sprintf("list_transform(%s, lambda %s: %s)", value, item, child(0, at(item)))
	case kind == "map":
		value = fmt.Sprintf("map_from_entries(list_transform(map_entries(%s), lambda %s: (%s, %s)))", value, item,
			child(0, at(item+"['key']")), child(1, at(item+"['value']")))
	case kind == "struct":
		fields := make([]string, len(column.Children))
		for n, field := range column.Children {
			fields[n] = byName(field) + ": " + child(n, func(f catalog.Column) string { return "(" + value + ")[" + engine.Literal(f.Name) + "]" })
		}
		value = "CASE WHEN " + value + " IS NOT NULL THEN {" + strings.Join(fields, ", ") + "} END"
	}
	return "CAST(" + value + " AS " + column.SQLType() + ")"
}

// ids lists the ids of columns and all their fields.
func ids(columns []catalog.Column) []int64 {
	var all []int64
	for _, column := range catalog.Flatten(columns) {
		all = append(all, column.ID)
	}
	return all
}

func (r *rowReader) readFiles(ctx context.Context) (string, error) {
	paths := make([]string, len(r.source.Files))
	for i, file := range r.source.Files {
		paths[i] = file.Path
	}
	if err := r.session.Reach(ctx, paths...); err != nil {
		return "", err
	}
	if err := r.files.ReadDeletes(ctx, r.marks, r.deletes); err != nil {
		return "", err
	}
	scan, err := r.files.Scan(ctx, r.source)
	return fmt.Sprintf(`SELECT %[1]s, %[2]s, greatest(%[3]s, begin_snapshot), least(%[4]s, end_snapshot)
		FROM %[5]s JOIN %[6]s USING (%[7]s)
		LEFT JOIN (SELECT %[7]s, %[8]s, min(%[4]s) AS %[4]s FROM %[9]s GROUP BY ALL) USING (%[7]s, %[8]s)`,
		each(r.table.Columns, datafile.Name), rowID, born, died, scan, r.ends, datafile.FileID, datafile.Position, r.marks), err
}
