package translate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// hidden is the rows of a file that are not in some snapshots: those deleted by then, and those of a merged file that were inserted later.
type hidden struct {
	catalog.Span
	count  int64
	digest string // of their positions
}

// hiddenAt reports false if files have to be read to tell.
func (f *file) hiddenAt(snapshot int64) (hidden, bool) {
	if !f.HasDeletes() && f.PartialMax.V <= snapshot {
		return hidden{Span: catalog.Span{Begin: f.PartialMax.V}}, true
	}
	at := slices.IndexFunc(f.hidden, func(h hidden) bool { return h.Covers(snapshot) })
	if at < 0 {
		return hidden{}, false
	}
	return f.hidden[at], true
}

// deleteTables are in the engine, and have [datafile.DeleteColumns].
type deleteTables struct {
	inlined string
	// ofFiles has what delete files hold, by their own ids. later has the snapshot that inserted each row of a merged file.
	ofFiles, later       string
	filesRead, laterRead map[int64]bool
}

// findHidden makes [file.hiddenAt] known.
func (r *Reading) findHidden(ctx context.Context, files []*file, snapshot int64) error {
	unknown := map[int64]*file{}
	found := map[int64]hidden{}
	for _, f := range files {
		if _, known := f.hiddenAt(snapshot); known {
			continue
		}
		var span catalog.Span
		for _, d := range f.Deletes {
			span = narrow(span, snapshot, d.Span)
		}
		unknown[f.ID] = f
		found[f.ID] = hidden{Span: narrow(span, snapshot, catalog.Span{Begin: f.PartialMax.V})}
	}
	if len(unknown) == 0 {
		return nil
	}
	changes, err := r.changesOf(ctx, slices.Collect(maps.Values(unknown)), snapshot)
	if err != nil {
		return err
	}
	query := fmt.Sprintf(`
		SELECT file, count(DISTINCT pos) FILTER (hides), coalesce(sum(DISTINCT hash(pos)) FILTER (hides), 0)::VARCHAR,
		       coalesce(max(snapshot) FILTER (snapshot <= %[1]d), 0), min(snapshot) FILTER (snapshot > %[1]d)
		FROM %[2]s GROUP BY file`, snapshot, changes)
	err = r.lake.Conn().Select(ctx, query, func(row engine.Row) error {
		var id int64
		var rows hidden
		var sum string
		err := row.Scan(&id, &rows.count, &sum, &rows.Begin, &rows.End)
		rows.Span = narrow(found[id].Span, snapshot, rows.Span)
		if rows.count > 0 {
			rows.digest = fmt.Sprint(rows.count, ":", sum)
		}
		found[id] = rows
		return err
	})
	if err != nil {
		return problem.During("count the deleted rows", err)
	}
	for id, f := range unknown {
		f.hidden = append(f.hidden, found[id])
	}
	return nil
}

// changesOf returns a FROM item with the rows of files that come or go at some snapshot: file, pos, that snapshot, and
// as hides whether the row is therefore missing at the given one.
func (r *Reading) changesOf(ctx context.Context, files []*file, snapshot int64) (string, error) {
	var deletes []catalog.DeleteFile
	var merged []catalog.DataFile
	for _, f := range files {
		for _, d := range f.Deletes {
			if d.Covers(snapshot) {
				deletes = append(deletes, d)
			}
		}
		if f.PartialMax.V > snapshot {
			merged = append(merged, f.DataFile)
		}
	}
	if err := r.readChanges(ctx, deletes, merged); err != nil {
		return "", err
	}
	ids := make([]int64, len(files))
	for i, f := range files {
		ids[i] = f.ID
	}
	owners := []string{"(NULL::BIGINT, NULL::BIGINT)"}
	for _, d := range deletes {
		owners = append(owners, fmt.Sprintf("(%d, %d)", d.ID, d.DataFileID))
	}
	return fmt.Sprintf(`(
		SELECT file::BIGINT AS file, pos::BIGINT AS pos, snapshot::BIGINT AS snapshot, snapshot <= %[1]d AS hides
		FROM %[2]s i(file, pos, snapshot) WHERE %[3]s
		UNION ALL SELECT file, pos, snapshot, snapshot <= %[1]d
		FROM %[4]s d(id, pos, snapshot) JOIN (VALUES %[5]s) o(id, file) USING (id)
		UNION ALL SELECT file, pos, snapshot, snapshot > %[1]d FROM %[6]s l(file, pos, snapshot) WHERE %[7]s)`,
		snapshot, r.deletes.inlined, engine.Among("file", ids), r.deletes.ofFiles, strings.Join(owners, ", "),
		r.deletes.later, engine.Among("file", catalog.FileIDs(merged))), nil
}

// readChanges reads each delete file and each merged file once.
func (r *Reading) readChanges(ctx context.Context, deletes []catalog.DeleteFile, merged []catalog.DataFile) error {
	if err := r.createDeleteTables(ctx); err != nil {
		return err
	}
	tables := &r.deletes
	deletes = slices.DeleteFunc(slices.Clone(deletes), func(d catalog.DeleteFile) bool { return tables.filesRead[d.ID] })
	merged = slices.DeleteFunc(slices.Clone(merged), func(f catalog.DataFile) bool { return tables.laterRead[f.ID] })
	if err := r.reach(ctx, catalog.AllFiles(merged, deletes)); err != nil {
		return err
	}
	for i, d := range deletes {
		deletes[i].DataFileID = d.ID
	}
	files := datafile.New(r.lake.Conn(), r.lake.Storage)
	defer files.Close()
	if err := files.ReadDeletes(ctx, tables.ofFiles, deletes); err != nil {
		return err
	}
	for _, d := range deletes {
		tables.filesRead[d.ID] = true
	}
	for _, f := range merged {
		source := datafile.Source{Columns: r.history.At(f.Begin)[:1], Files: []catalog.DataFile{f}, Mappings: r.mappings}
		rows, err := files.Scan(ctx, source)
		if err != nil {
			return err
		}
		insertedLater := fmt.Sprintf("INSERT INTO %s SELECT %s, %s, %s FROM %s WHERE %[4]s > %[6]d",
			tables.later, datafile.FileID, datafile.Position, datafile.Inserted, rows, f.Begin)
		if err := r.lake.Conn().Exec(ctx, insertedLater); err != nil {
			return err
		}
		tables.laterRead[f.ID] = true
		files.Reset()
	}
	return nil
}

func (r *Reading) createDeleteTables(ctx context.Context) error {
	if r.deletes.filesRead != nil {
		return nil
	}
	for _, name := range []*string{&r.deletes.ofFiles, &r.deletes.later} {
		*name = "temp.main." + r.newName()
		r.created = append(r.created, *name)
		if err := r.lake.Conn().Exec(ctx, "CREATE TEMP TABLE "+*name+" ("+datafile.DeleteColumns+")"); err != nil {
			return err
		}
	}
	r.deletes.filesRead, r.deletes.laterRead = map[int64]bool{}, map[int64]bool{}
	return nil
}

func (r *Reading) reach(ctx context.Context, files []catalog.File) error {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.Path
	}
	return r.lake.Reach(ctx, paths...)
}

// hiddenPositions is a FROM item with the [datafile.Position] of each row of a file that is not in its snapshot.
func (r *Reading) hiddenPositions(ctx context.Context, f *File) (string, error) {
	changes, err := r.changesOf(ctx, []*file{f.file}, f.snapshot)
	return "(SELECT DISTINCT pos AS " + datafile.Position + " FROM " + changes + " WHERE hides)", err
}
