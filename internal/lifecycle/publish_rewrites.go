package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/excerpt"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/problem"
)

// rewrite is what is published of a data file that, or whose delete file, holds more than readers may see.
type rewrite struct {
	source  datafile.Source // of one file
	deletes []catalog.DeleteFile
	inlined []excerpt.InlinedDelete
	target  datafile.Target

	// newData means that the data file itself is written again. Otherwise only its deletes are.
	newData bool
	// stem follows from all that decides the content, so that a later run finds what an earlier one wrote.
	stem string
}

func (r *rewrite) file() catalog.DataFile { return r.source.Files[0] }

// inlinedRows has the inlined deletes as rows of [datafile.DeleteColumns].
func (r *rewrite) inlinedRows() [][]any {
	rows := make([][]any, len(r.inlined))
	for i, deleted := range r.inlined {
		rows[i] = []any{r.file().ID, deleted.Position, deleted.Snapshot}
	}
	return rows
}

// rewritePlanner tells which files of a dump cannot be published as they are.
type rewritePlanner struct {
	snapshot int64
	history  bool

	tables   map[int64]catalog.Table
	live     map[int64]bool // by table
	columns  map[int64]catalog.ColumnHistory
	imported map[int64]int64
	// deletes and inlined are by data file.
	deletes map[int64][]catalog.DeleteFile
	inlined map[int64][]excerpt.InlinedDelete
	// described are the files that have statistics of a column which is gone.
	described []int64
}

// planRewrites comes after [excerpt.Dump.Rewind] and before [excerpt.Dump.DropHistory].
// imported has, by table, the last snapshot that an import made.
func planRewrites(
	ctx context.Context, tx *catalog.Tx, history bool, checksums catalog.RecordedChecksums, imported map[int64]int64,
) ([]*rewrite, error) {
	p := &rewritePlanner{history: history, imported: imported}
	if err := p.readTables(ctx, tx); err != nil {
		return nil, err
	}
	if err := p.readDeletes(ctx, tx, checksums); err != nil {
		return nil, err
	}
	files, err := tx.Files().Data(ctx, p.published())
	if err != nil {
		return nil, err
	}
	var rewrites []*rewrite
	var mappingIDs []int64
	for _, file := range files {
		if !history && !p.live[file.TableID] {
			continue
		}
		file.Checksum = checksums.Of(file.File)
		r := p.rewriteOf(file)
		if r == nil {
			continue
		}
		table := p.tables[file.TableID]
		if err := tx.Settings().Format().CheckRewrite(r.source.Columns); err != nil && r.newData {
			return nil, problem.New("a file of %s would have to be written again, and %v", table, err).
				Hint("publish with --history and without --at, which copies every file as it is")
		}
		r.target = datafile.TargetOf(tx.Settings(), table)
		rewrites = append(rewrites, r)
		mappingIDs = append(mappingIDs, file.MappingID.V)
	}
	mappings, err := tx.Files().NameMappings(ctx, mappingIDs)
	for _, r := range rewrites {
		r.source.Mappings = mappings
	}
	return rewrites, err
}

// published chooses the files that readers get, and perhaps some of dropped tables.
func (p *rewritePlanner) published() catalog.FileFilter {
	if p.history {
		return catalog.FileFilter{}
	}
	return catalog.FileFilter{At: catalog.Some(catalog.Present)}
}

func (p *rewritePlanner) readTables(ctx context.Context, tx *catalog.Tx) error {
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return err
	}
	p.snapshot = latest.ID
	tables, err := tx.Tables().Versions(ctx)
	if err != nil {
		return err
	}
	p.tables = map[int64]catalog.Table{}
	p.live = map[int64]bool{}
	for _, table := range tables {
		p.tables[table.ID] = table
		if !table.End.Valid {
			p.live[table.ID] = true
		}
	}
	if p.columns, err = tx.Tables().Columns(ctx); err != nil {
		return err
	}
	p.described, err = excerpt.Of(tx).FilesWithDroppedColumns(ctx)
	return err
}

func (p *rewritePlanner) readDeletes(ctx context.Context, tx *catalog.Tx, checksums catalog.RecordedChecksums) error {
	deletes, err := tx.Files().Deletes(ctx, p.published())
	if err != nil {
		return err
	}
	p.deletes = map[int64][]catalog.DeleteFile{}
	for _, file := range deletes {
		file.Checksum = checksums.Of(file.File)
		p.deletes[file.DataFileID] = append(p.deletes[file.DataFileID], file)
	}
	p.inlined, err = excerpt.Of(tx).InlinedDeletes(ctx, slices.Collect(maps.Keys(p.tables)))
	return err
}

// rewriteOf returns nil for a file that is published as it is.
func (p *rewritePlanner) rewriteOf(file catalog.DataFile) *rewrite {
	r := &rewrite{deletes: p.deletes[file.ID], inlined: p.inlined[file.ID]}
	laterRows := file.PartialMax.V > p.snapshot
	laterDeletes := slices.ContainsFunc(r.deletes, func(d catalog.DeleteFile) bool { return d.PartialMax.V > p.snapshot })
	columns := p.columns[file.TableID].At(file.Begin)
	r.newData = laterRows
	if !p.history {
		columns = p.columns[file.TableID].At(catalog.Present)
		r.newData = laterRows || len(r.deletes)+len(r.inlined) > 0 || p.mayHoldOtherColumns(file)
	}
	if !r.newData && !laterDeletes {
		return nil
	}
	r.source = datafile.Source{Columns: columns, Files: []catalog.DataFile{file}}

	key := fmt.Append(nil, p.history, file.ID, path.Base(file.Path), file.Size, file.Rows, r.inlinedRows())
	if laterRows || laterDeletes {
		key = fmt.Append(key, " at ", p.snapshot)
	}
	for _, d := range r.deletes {
		key = fmt.Append(key, " ", path.Base(d.Path))
	}
	for _, c := range catalog.Flatten(columns) {
		key = fmt.Appendf(key, " %d %q %s %v", c.ID, c.Name, c.Type, c.InitialDefault)
	}
	r.stem = "ducklake-" + uuid.NewSHA1(uuid.NameSpaceOID, key).String()
	return r
}

// mayHoldOtherColumns reports whether a file may have values that no column shows: of one that was dropped, or was never imported.
func (p *rewritePlanner) mayHoldOtherColumns(file catalog.DataFile) bool {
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

// detach takes out of the dump the deletes that the rewrites replace, and gives the data files their new names.
func detach(ctx context.Context, tx *catalog.Tx, rewrites []*rewrite) error {
	var kept []catalog.FileState
	names := map[int64]string{}
	for _, r := range rewrites {
		kept = append(kept, catalog.FileState{DataFile: r.file(), Deletes: r.deletes, InlinedDeletes: int64(len(r.inlined))})
		if r.newData {
			names[r.file().ID] = r.stem + ".parquet"
		}
	}
	if _, err := tx.Files().Replace(ctx, catalog.Replacement{Kept: kept}); err != nil {
		return err
	}
	return excerpt.Of(tx).Rename(ctx, names)
}
