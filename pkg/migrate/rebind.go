package migrate

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

// matchPrior sets the files of the first step against those that the lake has.
// One that the lake would no longer read as the source does ends there, and is added again.
func (j *job) matchPrior(ctx context.Context, view *lakeView) error {
	earlier, err := j.readEarlierDeletes(ctx)
	if err != nil {
		return err
	}
	first := map[string][]*stay{}
	for _, s := range j.stays {
		if s.Begin == 0 {
			first[s.key] = append(first[s.key], s)
		}
	}
	columnsAt := map[int64][]catalog.Column{}
	partitions := map[catalog.Optional][]catalog.PartitionKey{}
	for _, p := range j.prior.partitionings {
		partitions[catalog.Some(p.ID)] = p.Keys
	}
	misfits := 0
	for _, data := range j.prior.liveFiles() {
		if columnsAt[data.Begin] == nil {
			columnsAt[data.Begin] = j.prior.columns.At(data.Begin)
		}
		key := j.prior.keys[data.ID]
		s, misfit, err := j.successor(ctx, view, data, first[key], earlier[data.ID])
		if err != nil {
			return err
		}
		if misfit {
			misfits++
		}
		if s == nil {
			s = &stay{key: key}
			j.stays = append(j.stays, s)
		}
		if j.source.Additive && first[key] == nil {
			s.End = foreign.Forever
			if err := j.checkUnlisted(data); err != nil {
				return err
			}
		}
		s.registered, s.data, s.deleteFile = true, data, j.prior.deletes[data.ID]
		s.partition, s.columns = partitions[data.PartitionID], columnsAt[data.Begin]
	}
	if misfits > 0 {
		j.note("%s of earlier runs will be added again, since the lake would no longer read them as the source does", units.Plural(misfits, "file"))
	}
	return nil
}

// successor returns the stay that carries a file of the lake on, if one of the candidates can.
func (j *job) successor(
	ctx context.Context, view *lakeView, data catalog.DataFile, candidates []*stay, deletes []generation,
) (_ *stay, misfit bool, _ error) {
	for _, s := range candidates {
		if s.registered {
			continue
		}
		fits, err := j.stillFits(ctx, view, s, data)
		if err != nil || !fits {
			return nil, true, err
		}
		if s.continues(deletes) {
			return s, false, nil
		}
	}
	return nil, false, nil
}

// checkUnlisted refuses a change of type under a file that the source no longer has, and that so cannot be rewritten from it.
func (j *job) checkUnlisted(data catalog.DataFile) error {
	name := j.prior.retypedIn(j.steps[len(j.steps)-1].Shape)
	if name == "" {
		return nil
	}
	return problem.New("column %q changes its type, and %s, which an earlier run brought, is no longer in the source to be converted", name, data.Path).
		Hint("import the source afresh under another name with --as, or pass --resync to drop the files that it no longer has").
		Kind(problem.ErrConflict)
}

// retypedIn names a column whose type in a shape does not serve for the files of earlier runs.
func (p *prior) retypedIn(shape *foreign.Shape) string {
	if _, known := p.retyped[shape]; !known {
		p.retyped[shape] = retyped(p.layout.columns, shape.Columns)
	}
	return p.retyped[shape]
}

func retyped(old []catalog.Column, now []foreign.Column) string {
	for _, was := range old {
		is, kept := foreign.Find(now, was.ID)
		if !kept {
			continue
		}
		if !holdsAll(was.Type, is.Type) || catalog.RoundsFilters(was.Type, is.Type) {
			return is.Name
		}
		if name := retyped(was.Children, is.Children); name != "" {
			return name
		}
	}
	return ""
}

// stillFits reports whether the lake's file reads, throughout the stay, as the source's file does.
func (j *job) stillFits(ctx context.Context, view *lakeView, s *stay, data catalog.DataFile) (bool, error) {
	shape := j.steps[min(s.End, len(j.steps))-1].Shape
	f, columns := s.file, shape.Columns
	inPlace := !view.owns(data.Path)
	moved := inPlace && view.folders.Canonical(data.Path) != view.folders.Canonical(f.Path)
	sameBytes := inPlace || data.MappingID.Valid || data.Key == "" && data.Size == f.size && f.rewrite == ""
	switch {
	case f.misplaced && data.PartitionID.Valid, moved && j.options.Resync:
		return false, nil
	case sameBytes && (f.rewrite != "" || !f.mapsAs(j.prior.mappingOf(data), data.Path, columns)):
		return false, nil
	case !sameBytes && (j.prior.retypedIn(shape) != "" || f.holdsNewColumn(j.prior.layout.columns, columns)):
		return false, nil
	}
	same, err := j.holdsTheSame(ctx, f, data, columns, inPlace)
	if err == nil && !same && j.source.Additive {
		return false, foreign.Overwritten(f.Path)
	}
	return same, err
}

// holdsTheSame looks into a file of the lake, if there is a doubt about it.
func (j *job) holdsTheSame(
	ctx context.Context, f *sourceFile, data catalog.DataFile, columns []foreign.Column, inPlace bool,
) (bool, error) {
	remapped := j.source.Remapped && f.binding != nil && !f.binding.byID
	switch {
	case inPlace && f.Doubted:
		return j.sameStatistics(ctx, f, data)
	case inPlace, !f.Doubted && !remapped && !j.options.Resync:
		return true, nil
	case data.Rows != f.rows:
		return false, nil
	}
	return j.readsAlike(ctx, f, columns, data, j.prior.mappingOf(data), f.rows)
}

// sameStatistics reports whether what the catalog has of a file is what its footer says.
func (j *job) sameStatistics(ctx context.Context, f *sourceFile, data catalog.DataFile) (same bool, err error) {
	err = j.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		same = data.Rows == f.rows && data.FooterSize.V == f.footerSize
		return tx.Select(ctx, fmt.Sprint("SELECT column_id, null_count, min_value, max_value FROM ducklake_file_column_stats WHERE data_file_id = ", data.ID),
			func(row engine.Row) error {
				var was catalog.ColumnStats
				err := row.Scan(&was.ColumnID, &was.Nulls, &was.Min, &was.Max)
				if is := f.statsOf(was.ColumnID); is != nil && f.binding.present[was.ColumnID] {
					differ := func(a, b sql.NullString) bool { return a.Valid && b.Valid && a != b }
					sameNulls := !was.Nulls.Valid || !is.Nulls.Valid || was.Nulls == is.Nulls
					same = same && sameNulls && !differ(was.Min, is.Min) && !differ(was.Max, is.Max)
				}
				return err
			})
	})
	return same, err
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
			if foreign.Trail(columns, field.ColumnID) != nil {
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

// holdsNewColumn reports whether the source's file has values for a column that the table did not have when the lake made its copy.
func (f *sourceFile) holdsNewColumn(old []catalog.Column, now []foreign.Column) bool {
	return f.binding != nil && slices.ContainsFunc(gained(old, now), func(id int64) bool { return f.binding.present[id] })
}

// gained returns the ids of the columns and fields that are new.
func gained(old []catalog.Column, now []foreign.Column) []int64 {
	had := map[int64]bool{}
	for _, c := range catalog.Flatten(old) {
		had[c.ID] = true
	}
	var ids []int64
	for _, c := range catalog.Flatten(foreign.Lake(now)) {
		if !had[c.ID] {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// recheckKnown reads files of earlier runs again: all of them for a resync, and else those whose conversion a new type may break.
func (j *job) recheckKnown(ctx context.Context, files []*sourceFile) error {
	if !j.options.Resync && j.prior.retypedIn(j.steps[len(j.steps)-1].Shape) == "" {
		return nil
	}
	known := map[string]bool{}
	for _, key := range j.prior.keys {
		known[key] = true
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f *sourceFile) bool { return !known[f.Key] })
	return j.checkContents(ctx, files, j.options.Resync && j.options.readsFiles())
}
