package lifecycle

import (
	"context"
	"database/sql"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// Load is the new rows of one table.
type Load struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
	// Creates means that the backup has no table with these columns, so the rows go into a new one.
	Creates bool `json:"creates"`
}

// batch is the newer data files that go into one table.
type batch struct {
	table   catalog.Table
	creates bool
	columns []catalog.Column
	files   []*NewerFile
	// Rows from these ids on are newer than the backup.
	nextRow, nextSnapshot int64
}

// planLoads gives each readable file its kind. A table that fails leaves its files unexamined, and the others loadable.
func (n *Newer) planLoads(ctx context.Context, s *session.Session) error {
	readable := slices.DeleteFunc(slices.Clone(n.NewerFiles), func(f *NewerFile) bool { return f.Rows == nil })
	if len(readable) == 0 {
		return nil
	}
	batches, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) ([]*batch, error) { return batchFiles(ctx, tx, readable) })
	if err != nil {
		return err
	}
	reads := &catalog.Reads{}
	for _, b := range batches {
		if !b.creates {
			reads.Tables = append(reads.Tables, b.table.ID)
		}
	}
	conn, err := s.AttachLake(ctx, catalog.LakeMode{ReadOnly: true, Reads: reads})
	if err != nil {
		return err
	}
	defer conn.Close()
	var statements []string
	var failures []error
	for _, b := range batches {
		rows, err := b.examine(ctx, conn)
		if err != nil {
			failures = append(failures, err)
			b.rekind(Unexamined, NewRows, SomeNewRows)
		} else if rows > 0 {
			n.Loads = append(n.Loads, Load{Table: b.table.String(), Rows: rows, Creates: b.creates})
			statements = append(statements, b.statement())
		}
	}
	if len(statements) > 0 {
		n.SQL = script(statements)
	}
	return errors.Join(failures...)
}

// batchFiles goes by folder and columns, since a file does not name its table.
func batchFiles(ctx context.Context, tx *catalog.Tx, files []*NewerFile) (batches []*batch, _ error) {
	tables, err := tx.Tables().At(ctx, catalog.Present)
	if err != nil {
		return nil, err
	}
	histories, err := tx.Tables().Columns(ctx)
	if err != nil {
		return nil, err
	}
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return nil, err
	}
	byDir := map[string][]catalog.Table{}
	for _, table := range tables {
		byDir[table.Dir] = append(byDir[table.Dir], table)
	}
	existing, created := map[int64]*batch{}, map[string]*batch{}
	for _, file := range files {
		dir := tableFolder(file.Path, byDir)
		fitting := slices.DeleteFunc(slices.Clone(byDir[dir]), func(t catalog.Table) bool {
			return !fitsColumns(file.fields, histories[t.ID].At(latest.ID))
		})
		if len(fitting) != 1 {
			if created[dir] == nil {
				table := newTableFor(dir, tx.Settings().DataPath, byDir[dir], tables)
				tables = append(tables, table)
				created[dir] = &batch{table: table, creates: true, nextSnapshot: latest.ID + 1}
				batches = append(batches, created[dir])
			}
			created[dir].files = append(created[dir].files, file)
			continue
		}
		table := fitting[0]
		if existing[table.ID] == nil {
			nextRow, err := tx.Stats().NextRowID(ctx, table.ID)
			if err != nil && !errors.Is(err, sql.ErrNoRows) {
				return nil, err
			}
			columns := histories[table.ID].At(latest.ID)
			existing[table.ID] = &batch{table: table, columns: columns, nextRow: nextRow, nextSnapshot: latest.ID + 1}
			batches = append(batches, existing[table.ID])
		}
		existing[table.ID].files = append(existing[table.ID].files, file)
	}
	return batches, nil
}

// tableFolder goes up from a file through the folders of partitions.
func tableFolder(file string, known map[string][]catalog.Table) string {
	dir := storage.Parent(file)
	for known[dir] == nil && strings.Contains(path.Base(dir), "=") {
		dir = storage.Parent(dir)
	}
	return dir
}

func isInternal(column string) bool {
	return column == native.RowIDColumn || column == native.SnapshotColumn
}

// fitsColumns reports whether a table has a place for every field of a file.
func fitsColumns(fields []footer.Field, columns []catalog.Column) bool {
	for _, field := range fields {
		if isInternal(field.Name) {
			continue
		}
		i := slices.IndexFunc(columns, func(c catalog.Column) bool { return field.ID == catalog.Some(c.ID) && field.Name == c.Name })
		if i < 0 || !fitsNested(field, columns[i]) {
			return false
		}
	}
	return true
}

// fitsNested goes by position in a list or a map, whose fields' names vary.
func fitsNested(field footer.Field, column catalog.Column) bool {
	switch column.Type {
	case "struct":
		return fitsColumns(field.Children, column.Children)
	case "list", "map":
		return slices.EqualFunc(field.Children, column.Children, fitsNested)
	}
	return true
}

// newTableFor names a table after the one whose folder this is, or else after the folder, as DuckLake names folders after tables.
func newTableFor(dir, dataPath string, inDir, taken []catalog.Table) catalog.Table {
	table := catalog.Table{Schema: catalog.MainSchema, Name: path.Base(dir)}
	if len(inDir) > 0 {
		table.Schema, table.Name = inDir[0].Schema, inDir[0].Name
	} else if parts := strings.Split(strings.Trim(strings.TrimPrefix(dir, dataPath), "/"), "/"); len(parts) == 2 {
		table.Schema = catalog.SchemaOf(parts[0])
	}
	hasItsName := func(t catalog.Table) bool { return t.Schema.Same(table.Schema) && engine.SameName(t.Name, table.Name) }
	for slices.ContainsFunc(taken, hasItsName) {
		table.Name += "_recovered"
	}
	return table
}

// examine gives the files their kinds, and counts the rows to load.
func (b *batch) examine(ctx context.Context, conn *engine.Conn) (rows int64, _ error) {
	for _, f := range b.files {
		f.Kind = b.kindOf(f)
	}
	if err := b.findRepeats(ctx, conn); err != nil {
		return 0, err
	}
	var inserted int64
	for _, f := range b.ofKind(NewRows) {
		inserted += *f.Rows
	}
	if len(b.ofKind(SomeNewRows)) == 0 {
		return inserted, nil
	}
	if err := conn.Get(ctx, "SELECT count(*) FROM ("+b.query()+")", &rows); err != nil {
		return 0, err
	}
	if rows == inserted {
		b.rekind(RepeatedRows, SomeNewRows)
	}
	return rows, nil
}

// kindOf goes by the row ids and snapshots that only updates and maintenance store in a file.
func (b *batch) kindOf(f *NewerFile) FileKind {
	switch {
	case f.isBelow(native.SnapshotColumn, b.nextSnapshot):
		return RepeatedRows
	case f.isBelow(native.RowIDColumn, b.nextRow):
		return ChangedRows
	case f.has(native.RowIDColumn), f.has(native.SnapshotColumn):
		return SomeNewRows
	}
	return NewRows
}

func (b *batch) ofKind(kinds ...FileKind) []*NewerFile {
	return slices.DeleteFunc(slices.Clone(b.files), func(f *NewerFile) bool { return !slices.Contains(kinds, f.Kind) })
}

func (b *batch) rekind(to FileKind, from ...FileKind) {
	for _, f := range b.ofKind(from...) {
		f.Kind = to
	}
}
