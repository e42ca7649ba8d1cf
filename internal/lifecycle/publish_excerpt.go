package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
)

// excerpt is what is published of a data file that, or whose delete file, holds more than readers may see.
type excerpt struct {
	source  datafile.Source // of one file
	deletes []catalog.DeleteFile
	marks   [][]any // inlined, as rows of [datafile.MarkColumns]
	target  datafile.Target

	// newData means that the data file itself is written again. Otherwise only its deletes are.
	newData bool
	// stem follows from all that decides the content, so that a later run finds what an earlier one wrote.
	stem string
}

func (e *excerpt) file() catalog.DataFile { return e.source.Files[0] }

// excerptPlanner tells which files of a dump cannot be published as they are.
type excerptPlanner struct {
	snapshot int64
	history  bool

	tables   map[int64]catalog.Table
	columns  map[int64]catalog.ColumnHistory
	imported map[int64]int64
	deletes  map[int64][]catalog.DeleteFile
	marks    map[int64][][]any
	// described are the files that have statistics of a column which is gone.
	described []int64
}

// planExcerpts comes after [rewind] and before [dropHistory]. imported has, by table, the last snapshot that an import made.
func planExcerpts(ctx context.Context, tx *catalog.Tx, history bool, checksums catalog.RecordedChecksums, imported map[int64]int64) ([]*excerpt, error) {
	p := &excerptPlanner{history: history, imported: imported}
	if err := p.read(ctx, tx, checksums); err != nil {
		return nil, err
	}
	files, err := tx.DataFiles(ctx, p.published())
	if err != nil {
		return nil, err
	}
	var excerpts []*excerpt
	var mappingIDs []int64
	for _, file := range files {
		file.Checksum = checksums.Of(file.File)
		if e := p.excerptOf(file); e != nil {
			e.target = datafile.TargetOf(tx.Settings(), p.tables[file.TableID])
			excerpts, mappingIDs = append(excerpts, e), append(mappingIDs, file.MappingID.V)
		}
	}
	mappings, err := tx.Files().NameMappings(ctx, mappingIDs)
	for _, e := range excerpts {
		e.source.Mappings = mappings
	}
	return excerpts, err
}

// published is the condition for the files that readers get, on the alias f.
func (p *excerptPlanner) published() string {
	if p.history {
		return "true"
	}
	return "f.end_snapshot IS NULL AND f.table_id IN (SELECT table_id FROM ducklake_table WHERE end_snapshot IS NULL)"
}

func (p *excerptPlanner) read(ctx context.Context, tx *catalog.Tx, checksums catalog.RecordedChecksums) error {
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return err
	}
	p.snapshot, p.tables, p.deletes = latest.ID, map[int64]catalog.Table{}, map[int64][]catalog.DeleteFile{}
	tables, err := tx.Tables().Versions(ctx)
	if err != nil {
		return err
	}
	for _, table := range tables {
		p.tables[table.ID] = table
	}
	if p.columns, err = tx.Tables().Columns(ctx); err != nil {
		return err
	}
	deletes, err := tx.DeleteFiles(ctx, p.published())
	if err != nil {
		return err
	}
	for _, file := range deletes {
		file.Checksum = checksums.Of(file.File)
		p.deletes[file.DataFileID] = append(p.deletes[file.DataFileID], file)
	}
	p.described, err = engine.Column[int64](ctx, tx.Conn, `SELECT DISTINCT data_file_id FROM ducklake_file_column_stats
		ANTI JOIN (FROM ducklake_column WHERE end_snapshot IS NULL) USING (table_id, column_id) ORDER BY 1`)
	if err != nil {
		return err
	}
	return p.readMarks(ctx, tx)
}

func (p *excerptPlanner) readMarks(ctx context.Context, tx *catalog.Tx) error {
	p.marks = map[int64][][]any{}
	marked, err := tx.TablesWithMarks(ctx, slices.Collect(maps.Keys(p.tables)))
	if err != nil {
		return err
	}
	for _, table := range marked {
		if err := tx.Select(ctx, "SELECT file_id, row_id, begin_snapshot FROM "+catalog.MarksTable(table)+" ORDER BY ALL", func(row engine.Row) error {
			var file, position, died int64
			err := row.Scan(&file, &position, &died)
			p.marks[file] = append(p.marks[file], []any{file, position, died})
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// excerptOf returns nil for a file that is published as it is.
func (p *excerptPlanner) excerptOf(file catalog.DataFile) *excerpt {
	e := &excerpt{deletes: p.deletes[file.ID], marks: p.marks[file.ID]}
	laterRows := file.PartialMax.V > p.snapshot
	laterDeletes := slices.ContainsFunc(e.deletes, func(d catalog.DeleteFile) bool { return d.PartialMax.V > p.snapshot })
	columns := p.columns[file.TableID].At(file.Begin)
	e.newData = laterRows
	if !p.history {
		columns = p.columns[file.TableID].At(catalog.Present)
		e.newData = laterRows || len(e.deletes)+len(e.marks) > 0 || p.mayHoldOtherColumns(file)
	}
	if !e.newData && !laterDeletes {
		return nil
	}
	e.source = datafile.Source{Columns: columns, Files: []catalog.DataFile{file}}

	key := fmt.Append(nil, p.history, file.ID, path.Base(file.Path), file.Size, file.Rows, e.marks)
	if laterRows || laterDeletes {
		key = fmt.Append(key, " at ", p.snapshot)
	}
	for _, d := range e.deletes {
		key = fmt.Append(key, " ", path.Base(d.Path))
	}
	for _, c := range catalog.Flatten(columns) {
		key = fmt.Appendf(key, " %d %q %s %v", c.ID, c.Name, c.Type, c.InitialDefault)
	}
	e.stem = "ducklake-" + uuid.NewSHA1(uuid.NameSpaceOID, key).String()
	return e
}

// mayHoldOtherColumns reports whether a file may have values that no column shows: of one that was dropped, or was never imported.
func (p *excerptPlanner) mayHoldOtherColumns(file catalog.DataFile) bool {
	last, isImport := p.imported[file.TableID]
	if file.MappingID.Valid || !datafile.IsLakeName(file.Path) || (isImport && file.Begin <= last) {
		return true
	}
	if _, described := slices.BinarySearch(p.described, file.ID); described {
		return true
	}
	history := p.columns[file.TableID]
	return slices.ContainsFunc(history, func(old catalog.Column) bool {
		stillThere := func(c catalog.Column) bool { return c.ID == old.ID && !c.End.Valid }
		return old.End.Valid && old.End.V > file.Begin && !slices.ContainsFunc(history, stillThere)
	})
}

// detach takes out of the dump what the excerpt replaces, and gives the data file its new name.
func (e *excerpt) detach(ctx context.Context, tx *catalog.Tx) error {
	file := e.file()
	statements := []string{fmt.Sprint("DELETE FROM ducklake_delete_file WHERE data_file_id = ", file.ID)}
	if has, err := tx.Has(ctx, catalog.MarksTable(file.TableID)); err != nil {
		return err
	} else if has {
		statements = append(statements, fmt.Sprintf("DELETE FROM %s WHERE file_id = %d", catalog.MarksTable(file.TableID), file.ID))
	}
	if e.newData {
		// A partition's folder shows its values, so only a file that keeps its partition stays there.
		folder := "if(partition_id IS NOT NULL AND path_is_relative AND mapping_id IS NULL, regexp_extract(path, '^.*/'), '')"
		statements = append(statements, fmt.Sprintf("UPDATE ducklake_data_file SET path = %s || '%s.parquet', path_is_relative = true, mapping_id = NULL WHERE data_file_id = %d",
			folder, e.stem, file.ID))
	}
	return tx.Exec(ctx, strings.Join(statements, "; "))
}
