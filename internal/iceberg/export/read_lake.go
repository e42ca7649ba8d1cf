package export

import (
	"context"
	"fmt"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// exporter is the work for one table.
type exporter struct {
	*plan
	report   Table
	err      error // why it has failed
	table    catalog.Table
	to, lake string // the export's folder, and the lake's id
	// namesakes are the other tables whose names give the same location.
	namesakes []int64

	history       catalog.ColumnHistory
	columns       []catalog.Column
	comments      map[int64]string // the table's own is under -1
	stored        []catalog.Column // the same, with the types that copies are written in
	schema        *ice.Schema
	partitionings []catalog.Partitioning
	fields        []metadata.SpecField
	mappings      map[int64]catalog.NameMapping
	files         []*exportFile
	deleted       string // a temporary table of the rows that are not in the snapshot

	inlined        []string // the tables that hold its inlined rows
	inlinedIDs     []int64  // their row ids
	inlinedDeletes string   // a copy of them in the engine's memory
	previous       *previousExport
}

// exportFile is a data file of the Iceberg snapshot.
type exportFile struct {
	source  catalog.DataFile // has no Path for the inlined rows
	footer  *footer.Footer   // of what the export names
	copied  bool
	deleted int64
	// key and deleteKey change whenever the file or its deletes must be written again.
	key, deleteKey string
}

func (x *exporter) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(x.report.Notes, note) {
		x.report.Notes = append(x.report.Notes, note)
	}
}

func (x *exporter) prepare(ctx context.Context) (err error) {
	data, location := storage.Canonical(x.session.DataPath()), storage.Canonical(x.report.Location)
	if storage.Within(data, location) || storage.Within(location, data) {
		return problem.Usage("%s overlaps the lake's data path, where one format's cleanup would delete the other's files",
			x.report.Location).Hint("choose a folder outside it with --to")
	}
	deletes, err := catalog.Get(ctx, x.session.Catalog, func(tx *catalog.Tx) ([]catalog.DeleteFile, error) {
		return x.readCatalog(ctx, tx)
	})
	if err != nil {
		return err
	}
	if err := x.createDeleted(ctx); err != nil {
		return err
	}
	hasKey := func(f *exportFile) bool { return f.source.Key != "" }
	encrypted := x.session.Catalog.Settings.Encrypted || slices.ContainsFunc(x.files, hasKey)
	if encrypted && !x.options.Decrypt {
		return problem.New("the table is encrypted, and an export would write its rows in the clear").Hint("pass --decrypt to allow that")
	}
	if err := x.convertSchema(); err != nil {
		return err
	}
	x.convertPartitioning()
	if x.previous, err = x.readPrevious(ctx); err != nil {
		return err
	}
	if err := x.findDeleted(ctx, deletes); err != nil {
		return err
	}
	if err := x.chooseCopies(ctx); err != nil {
		return err
	}
	x.summarise()
	return nil
}

func (x *exporter) readCatalog(ctx context.Context, tx *catalog.Tx) ([]catalog.DeleteFile, error) {
	id := x.table.ID
	visible := catalog.FileFilter{Tables: []int64{id}, At: catalog.Some(x.snapshot)}
	lake, err := tx.Lake().ID(ctx)
	if err != nil {
		return nil, err
	}
	columns, err := tx.Tables().Columns(ctx, id)
	if err != nil {
		return nil, err
	}
	partitionings, err := tx.Tables().Partitionings(ctx, id)
	if err != nil {
		return nil, err
	}
	x.lake = lake
	x.history, x.partitionings = columns[id], partitionings[id]
	x.columns = x.history.At(x.snapshot)
	if err := x.findNamesakes(ctx, tx); err != nil {
		return nil, err
	}
	if x.comments, err = tx.Tables().Comments(ctx, id, x.snapshot); err != nil {
		return nil, err
	}
	files, err := tx.Files().Data(ctx, visible)
	if err != nil {
		return nil, err
	}
	var mappings []int64
	x.files = nil
	for _, f := range files {
		x.files = append(x.files, &exportFile{source: f})
		if f.MappingID.Valid {
			mappings = append(mappings, f.MappingID.V)
		}
	}
	if x.mappings, err = tx.Files().NameMappings(ctx, mappings); err != nil {
		return nil, err
	}
	if err := x.readInlined(ctx, tx); err != nil {
		return nil, err
	}
	return tx.Files().Deletes(ctx, visible)
}

func (x *exporter) findNamesakes(ctx context.Context, tx *catalog.Tx) error {
	tables, err := tx.Tables().At(ctx, x.snapshot)
	x.namesakes = nil
	for _, t := range tables {
		if t.ID != x.table.ID && locationOf(x.to, t.Schema, t.Name) == x.report.Location {
			x.namesakes = append(x.namesakes, t.ID)
		}
	}
	return err
}

// readInlined counts the rows that live in the catalog, and saves the inlined deletes.
func (x *exporter) readInlined(ctx context.Context, tx *catalog.Tx) error {
	visible, err := tx.Inlined().VisibleAt(ctx, x.table.ID, x.snapshot)
	if err != nil {
		return err
	}
	file := &exportFile{copied: true, key: "inlined"}
	x.inlined, x.inlinedIDs = nil, nil
	for _, rows := range visible {
		x.inlined = append(x.inlined, rows.Name)
		x.inlinedIDs = append(x.inlinedIDs, rows.RowIDs...)
		file.key += " " + rows.Digest
	}
	file.source.Rows = int64(len(x.inlinedIDs))
	if file.source.Rows > 0 {
		x.files = append(x.files, file)
	}
	x.inlinedDeletes, err = tx.Inlined().ExportDeletes(ctx, "export_inlined_deletes", x.table.ID)
	return err
}

// createDeleted makes the table of deleted positions, and moves the inlined deletes into it.
func (x *exporter) createDeleted(ctx context.Context) error {
	x.deleted = "temp.main.export_deletes_" + strings.ReplaceAll(uuid.NewString(), "-", "")
	statements := fmt.Sprintf("CREATE TEMP TABLE %[1]s (%[2]s); INSERT INTO %[1]s FROM %[3]s; DROP TABLE %[3]s",
		x.deleted, datafile.DeleteColumns, x.inlinedDeletes)
	return problem.During("collect the inlined deletes", x.session.Conn().Exec(ctx, statements))
}

// findDeleted collects every row of the files that is not in the snapshot:
// those deleted by then, and those of a merged file that were inserted later.
func (x *exporter) findDeleted(ctx context.Context, deletes []catalog.DeleteFile) error {
	byID := map[int64]*exportFile{}
	paths := []string{x.report.Location}
	var younger []catalog.DataFile
	for _, f := range x.files {
		if f.source.Path == "" {
			continue
		}
		byID[f.source.ID] = f
		paths = append(paths, f.source.Path)
		if f.source.PartialMax.V > x.snapshot {
			younger = append(younger, f.source)
		}
	}
	if err := x.session.Reach(ctx, paths...); err != nil {
		return err
	}
	conn := x.session.Conn()
	files := datafile.New(conn, x.session.Storage)
	defer files.Close()
	if err := files.ReadDeletes(ctx, x.deleted, deletes); err != nil {
		return err
	}
	if younger != nil {
		rows, err := files.Scan(ctx, datafile.Source{Columns: x.columns[:1], Files: younger, Mappings: x.mappings})
		if err != nil {
			return err
		}
		insertedLater := fmt.Sprintf("INSERT INTO %s SELECT %s, %s, 0 FROM %s WHERE %s > %d",
			x.deleted, datafile.FileID, datafile.Position, rows, datafile.Inserted, x.snapshot)
		if err := conn.Exec(ctx, insertedLater); err != nil {
			return err
		}
	}
	keepEarlier := fmt.Sprintf(`
		CREATE OR REPLACE TEMP TABLE %[1]s AS
		SELECT DISTINCT %[2]s, %[3]s FROM %[1]s WHERE %[4]s <= %[5]d ORDER BY ALL`,
		x.deleted, datafile.FileID, datafile.Position, datafile.Deleted, x.snapshot)
	if err := conn.Exec(ctx, keepEarlier); err != nil {
		return err
	}
	perFile := fmt.Sprintf("SELECT %s, count(*), sum(hash(%s))::VARCHAR FROM %s GROUP BY 1", datafile.FileID, datafile.Position, x.deleted)
	return conn.Select(ctx, perFile, func(row engine.Row) error {
		var id, deleted int64
		var digest string
		err := row.Scan(&id, &deleted, &digest)
		if f := byID[id]; f != nil {
			f.deleted, f.deleteKey = deleted, fmt.Sprint(deleted, ":", digest)
		}
		return err
	})
}

// chooseCopies leaves each file where it is, unless an Iceberg reader would fail on it or read it differently.
func (x *exporter) chooseCopies(ctx context.Context) error {
	x.files = slices.DeleteFunc(x.files, func(f *exportFile) bool { return f.deleted >= f.source.Rows })
	reasons := make([]string, len(x.files))
	err := foreign.Each(ctx, x.session.DataPath(), len(x.files), func(ctx context.Context, i int) (err error) {
		switch f := x.files[i]; {
		case f.copied:
			reasons[i] = "rows that are inlined in the catalog are written to a file of the export's own"
		case f.source.Key != "":
			reasons[i] = "encrypted files are copied in the clear"
		case f.source.MappingID.Valid:
			reasons[i] = "files that are read by name, and not by field id, are copied"
		default:
			if f.footer, err = footer.Read(ctx, x.session.Storage, f.source.Path); err != nil {
				return err
			}
			if name := misread(f.footer.Fields, x.stored); name != "" {
				reasons[i] = fmt.Sprintf("files are copied in which Iceberg would not read %q as the lake does", name)
			}
		}
		return nil
	})
	for i, f := range x.files {
		f.key += f.source.Path
		if reasons[i] != "" {
			x.note("%s", reasons[i])
			f.copied, f.footer = true, nil
			f.key = fmt.Sprint(f.key, " less ", f.deleteKey, " as ", foreign.Digest(x.schema.String()+x.defaults()))
			f.deleteKey = ""
		}
		f.key += " by " + foreign.Digest(fmt.Sprint(x.fields))
		if f.deleteKey != "" {
			f.deleteKey = f.key + " deletes " + f.deleteKey
		}
	}
	return err
}

func (x *exporter) summarise() {
	r := &x.report
	r.Status, r.Files = "exported", len(x.files)
	var keys []string
	for _, f := range x.files {
		r.Rows += f.source.Rows - f.deleted
		if _, known := x.previous.Files[f.key]; !known && f.copied {
			r.CopiedFiles++
		}
		keys = append(keys, f.key)
		if f.deleteKey == "" {
			continue
		}
		if _, known := x.previous.Files[f.deleteKey]; !known {
			r.DeleteFiles++
		}
		keys = append(keys, f.deleteKey)
	}
	version := x.previous.version + 1
	if x.previous.Definition == x.definition() && len(keys) == len(x.previous.Files) &&
		!slices.ContainsFunc(keys, func(key string) bool { return x.previous.Files[key].Path == "" }) {
		r.Status, version = "up_to_date", x.previous.version
	}
	r.Metadata = fmt.Sprintf("%s/metadata/v%d.metadata.json", r.Location, version)
}
