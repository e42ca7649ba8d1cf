package migrate

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/migrate/internal/binding"
)

// matchExisting sets the files of the first step against those that the lake has.
// One that the lake would no longer read as the source does ends there, and is added again.
func (j *tableJob) matchExisting(ctx context.Context, view *lakeView) error {
	earlier, err := j.readEarlierDeletes(ctx)
	if err != nil {
		return err
	}
	first := map[string][]*fileEntry{}
	for _, e := range j.entries {
		if e.Begin == 0 {
			first[e.key] = append(first[e.key], e)
		}
	}
	columnsAt := map[int64][]catalog.Column{}
	partitions := map[catalog.Optional][]catalog.PartitionKey{}
	for _, p := range j.existing.history.Partitionings {
		partitions[catalog.Some(p.ID)] = p.Keys
	}
	misfits := 0
	for _, data := range j.existing.liveFiles() {
		if columnsAt[data.Begin] == nil {
			columnsAt[data.Begin] = j.existing.history.Columns.At(data.Begin)
		}
		key := j.existing.keys[data.ID]
		e, misfit, err := j.successor(ctx, view, data, first[key], earlier[data.ID])
		if err != nil {
			return err
		}
		if misfit {
			misfits++
		}
		if e == nil {
			e = &fileEntry{key: key}
			j.entries = append(j.entries, e)
		}
		if j.source.Additive && first[key] == nil {
			e.End = foreign.Forever
			if err := j.checkUnlisted(data); err != nil {
				return err
			}
		}
		e.registered = true
		e.data, e.deleteFile = data, j.existing.deletes[data.ID]
		e.partition, e.columns = partitions[data.PartitionID], columnsAt[data.Begin]
	}
	if misfits > 0 {
		j.note("%s of earlier runs will be added again, since the lake would no longer read them as the source does",
			units.Plural(misfits, "file"))
	}
	return nil
}

// successor returns the entry that carries a file of the lake on, if one of the candidates can.
func (j *tableJob) successor(
	ctx context.Context, view *lakeView, data catalog.DataFile, candidates []*fileEntry, deletes []deleteBatch,
) (_ *fileEntry, misfit bool, _ error) {
	for _, e := range candidates {
		if e.registered {
			continue
		}
		fits, err := j.stillFits(ctx, view, e, data)
		if err != nil || !fits {
			return nil, true, err
		}
		if e.continues(deletes) {
			return e, false, nil
		}
	}
	return nil, false, nil
}

// checkUnlisted refuses a change of type under a file that the source no longer has, and that so cannot be rewritten from it.
func (j *tableJob) checkUnlisted(data catalog.DataFile) error {
	name := j.existing.retypedIn(j.steps[len(j.steps)-1].Shape)
	if name == "" {
		return nil
	}
	return problem.New("column %q changes its type, and %s, which an earlier run brought, "+
		"is no longer in the source to be converted", name, data.Path).
		Hint("import the source afresh under another name with %s, or pass %s to drop the files that it no longer has",
			remedy.As, remedy.Resync).
		Kind(problem.ErrConflict)
}

// retypedIn names a column whose type in a shape does not serve for the files of earlier runs.
func (t *existingTable) retypedIn(shape *foreign.Shape) string {
	if _, known := t.retyped[shape]; !known {
		t.retyped[shape] = retyped(t.definition.Columns, shape.Columns)
	}
	return t.retyped[shape]
}

func retyped(old []catalog.Column, now []foreign.Column) string {
	for _, was := range old {
		is, kept := foreign.Find(now, was.ID)
		if !kept {
			continue
		}
		if !binding.HoldsAll(was.Type, is.Type) || catalog.RoundsFilters(was.Type, is.Type) {
			return is.Name
		}
		if name := retyped(was.Children, is.Children); name != "" {
			return name
		}
	}
	return ""
}

// stillFits reports whether the lake's file reads, throughout the entry, as the source's file does.
func (j *tableJob) stillFits(ctx context.Context, view *lakeView, e *fileEntry, data catalog.DataFile) (bool, error) {
	shape := j.steps[min(e.End, len(j.steps))-1].Shape
	f, columns := e.file, shape.Columns
	inPlace := !view.owns(data.Path)
	moved := inPlace && view.folders.Canonical(data.Path) != view.folders.Canonical(f.Path)
	sameBytes := inPlace || data.MappingID.Valid || data.Key == "" && data.Size == f.size && f.rewrite == ""
	switch {
	case f.misplaced && data.PartitionID.Valid, moved && j.options.Resync:
		return false, nil
	case sameBytes && (f.rewrite != "" || !f.mapsAs(j.existing.mappingOf(data), data.Path, columns)):
		return false, nil
	case !sameBytes && (j.existing.retypedIn(shape) != "" || f.storesAny(gained(j.existing.definition.Columns, columns))):
		// The lake's copy was converted to an old type, or lacks a column that the table has since gained.
		return false, nil
	}
	same, err := j.holdsTheSame(ctx, f, data, columns, inPlace)
	if err != nil {
		return false, err
	}
	if !same && j.source.Additive {
		return false, foreign.Overwritten(f.Path)
	}
	return same, nil
}

// holdsTheSame looks into a file of the lake, if there is a doubt about it.
func (j *tableJob) holdsTheSame(
	ctx context.Context, f *sourceFile, data catalog.DataFile, columns []foreign.Column, inPlace bool,
) (bool, error) {
	remapped := j.source.Remapped && f.binding != nil && !f.binding.ByID
	switch {
	case inPlace && f.MayHaveChanged:
		return j.sameStatistics(ctx, f, data)
	case inPlace, !f.MayHaveChanged && !remapped && !j.options.Resync:
		return true, nil
	case data.Rows != f.rows:
		return false, nil
	}
	return j.readsAlike(ctx, f, columns, data, j.existing.mappingOf(data), f.rows)
}

// sameStatistics reports whether what the catalog has of a file is what its footer says.
func (j *tableJob) sameStatistics(ctx context.Context, f *sourceFile, data catalog.DataFile) (bool, error) {
	if data.Rows != f.rows || data.FooterSize.V != f.footerSize {
		return false, nil
	}
	recorded, err := catalog.Get(ctx, j.session.Catalog, func(tx *catalog.Tx) (map[int64][]catalog.ColumnStats, error) {
		return tx.Stats().OfFiles(ctx, []int64{data.ID})
	})
	if err != nil {
		return false, err
	}
	differ := func(a, b sql.NullString) bool { return a.Valid && b.Valid && a != b }
	for _, was := range recorded[data.ID] {
		is := f.statsOf(was.ColumnID)
		if is == nil || !f.binding.Present[was.ColumnID] {
			continue
		}
		otherNulls := was.Nulls.Valid && is.Nulls.Valid && was.Nulls != is.Nulls
		if otherNulls || differ(was.Min, is.Min) || differ(was.Max, is.Max) {
			return false, nil
		}
	}
	return true, nil
}

// mapsAs reports whether a mapping gives the columns what the file's own does, when the file lies at path.
func (f *sourceFile) mapsAs(mapping catalog.NameMapping, path string, columns []foreign.Column) bool {
	type source struct {
		name     string
		fromPath bool
	}
	sources := func(mapping catalog.NameMapping) map[int64]source {
		byColumn := map[int64]source{}
		for _, field := range mapping {
			if foreign.PathTo(columns, field.ColumnID) != nil {
				byColumn[field.ColumnID] = source{field.Source, field.FromPath}
			}
		}
		return byColumn
	}
	misreadsFolder := slices.ContainsFunc(mapping, func(field catalog.MappedField) bool {
		c, found := foreign.Find(columns, field.ColumnID)
		if !found || !field.FromPath {
			return false
		}
		_, right := folderWith(path, c, f.Constants[c.ID])
		return !right
	})
	return !misreadsFolder && (slices.Equal(mapping, f.mapping) || maps.Equal(sources(mapping), sources(f.mapping)))
}

// gained returns the ids of the columns and fields that are new.
func gained(old []catalog.Column, now []foreign.Column) []int64 {
	had := map[int64]bool{}
	for _, c := range catalog.Flatten(old) {
		had[c.ID] = true
	}
	var ids []int64
	for _, c := range catalog.Flatten(foreign.ToCatalog(now)) {
		if !had[c.ID] {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// recheckKnown reads files of earlier runs again: all of them for a resync, and else those whose conversion a new type may break.
func (j *tableJob) recheckKnown(ctx context.Context, files []*sourceFile) error {
	if !j.options.Resync && j.existing.retypedIn(j.steps[len(j.steps)-1].Shape) == "" {
		return nil
	}
	known := map[string]bool{}
	for _, key := range j.existing.keys {
		known[key] = true
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f *sourceFile) bool { return !known[f.Key] })
	return j.checkContents(ctx, files, j.options.Resync && j.options.readsFiles())
}
