package erase

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/write"
)

// Changes returns what the catalog is to lose, without the new files.
func (f *Found) Changes(ctx context.Context) (all []catalog.Erasure, _ error) {
	for _, m := range f.matchers {
		if m.Versions == 0 {
			continue
		}
		positions, inlined := map[int64][]int64{}, make([]catalog.ErasedInlined, len(m.inlined))
		query := fmt.Sprintf("SELECT %s, %s FROM %s ORDER BY ALL", rowColumns, datafile.Deleted, m.versions())
		err := f.conn.Select(ctx, query, func(row engine.Row) error {
			var file, position int64
			var version catalog.RowVersion
			err := row.Scan(&file, &position, &version.RowID, &version.Begin, &version.End)
			if at := -1 - file; at >= 0 {
				inlined[at] = catalog.ErasedInlined{Name: m.inlined[at].Name, Versions: append(inlined[at].Versions, version)}
			} else {
				positions[file] = append(positions[file], position)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		erasure := catalog.Erasure{Table: m.Table.Table, PlannedAt: f.Latest.ID}
		erasure.Inlined = slices.DeleteFunc(inlined, func(i catalog.ErasedInlined) bool { return i.Name == "" })
		for _, file := range m.files {
			if len(positions[file.ID]) > 0 {
				erasure.Files = append(erasure.Files, catalog.ErasedFile{Old: file, Positions: positions[file.ID]})
			}
		}
		all = append(all, erasure)
	}
	return all, nil
}

// Rewriter writes files again without some rows. It keeps them from one attempt at the commit to the next.
type Rewriter struct {
	// Begun names every file that may have been left.
	Begun []string
	// written has the data files by their originals' ids.
	written map[int64]catalog.ErasedFile
}

// Rewrite gives the changes their new files. progress is told how many are done.
func (w *Rewriter) Rewrite(ctx context.Context, f *Found, changes []catalog.Erasure, progress func(done, total int64)) error {
	if w.written == nil {
		w.written = map[int64]catalog.ErasedFile{}
	}
	for _, erasure := range changes {
		s := f.Subjects[slices.Index(f.TableIDs(), erasure.Table.ID)]
		for i := range erasure.Files {
			progress(int64(i), int64(len(erasure.Files)))
			if err := w.rewrite(ctx, f, s, &erasure.Files[i]); err != nil {
				return err
			}
		}
	}
	// Writers change deletes more often than data, so those are read last.
	for _, erasure := range changes {
		s := f.Subjects[slices.Index(f.TableIDs(), erasure.Table.ID)]
		for _, file := range erasure.Files {
			if err := w.rewriteDeletes(ctx, f, s, file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Rewriter) rewrite(ctx context.Context, f *Found, s *Subject, file *catalog.ErasedFile) error {
	old := file.Old
	if int64(len(file.Positions)) == old.Rows {
		return nil
	}
	if earlier := w.written[old.ID]; earlier.New != nil && slices.Equal(earlier.Positions, file.Positions) {
		file.New = &catalog.NewFile{Written: earlier.New.Written, Origin: originOf(old)}
		return nil
	}
	tools, err := f.open(ctx, old.Path)
	if err != nil {
		return err
	}
	rewrite := func() (err error) {
		file.New, err = w.writeData(ctx, tools, s, *file)
		return err
	}
	err = guard.JoinAsWritten(ctx, tools.Conn.Engine(), func() error { return tools.Files.WithinMemory(ctx, rewrite) })
	w.written[old.ID] = *file
	return err
}

func originOf(old catalog.FileState) catalog.Origin {
	return catalog.Origin{StoresRowIDs: true, FirstInserted: old.Begin, LastDeleted: old.End}
}

// erasedIn is a FROM item with the positions that a file loses.
func (s *Subject) erasedIn(file int64) string {
	return fmt.Sprintf("(SELECT %s FROM %s WHERE %s = %d)", datafile.Position, s.versions(), datafile.FileID, file)
}

// targetOf is the old file's partition. Positions are worked out from the order of rows, which a limit on a row group's bytes would upset.
func (s *Subject) targetOf(old catalog.FileState) datafile.Target {
	policy := s.Writing
	policy.Parquet.RowGroupBytes = ""
	return datafile.NewTarget(write.PartitionFolder(s.Table, &plan.Compaction{Files: []catalog.FileState{old}, Version: old.Begin}), policy)
}

func (w *Rewriter) writeData(ctx context.Context, tools write.Tools, s *Subject, file catalog.ErasedFile) (*catalog.NewFile, error) {
	old, columns := file.Old, s.Columns.At(file.Old.Begin)
	if err := s.Writing.Format.CheckRewrite(columns); err != nil {
		return nil, problem.New("a file of %s would have to be written again, and %v", s, err).
			Hint("nothing was changed; delete the rows with DuckDB 2.0, and expire that history")
	}
	stored := datafile.Source{Columns: columns, Files: []catalog.DataFile{old.DataFile}, Mappings: s.Mappings}
	source, removeCopy, err := tools.Files.Fetch(ctx, stored)
	if err != nil {
		return nil, err
	}
	defer removeCopy()
	scan, err := tools.Files.Scan(ctx, source)
	if err != nil {
		return nil, err
	}
	content := datafile.Content{
		Columns:   columns,
		From:      fmt.Sprintf("%s ANTI JOIN %s USING (%s) ORDER BY %[3]s", scan, s.erasedIn(old.ID), datafile.Position),
		RowIDs:    true,
		Snapshots: old.PartialMax.Valid,
		RowBytes:  old.Size / old.Rows,
	}
	written, abandoned, err := tools.Files.WriteVerified(ctx, s.targetOf(old), content, func(written *catalog.DataFile) {
		written.TableID, written.Span = s.ID, old.Span
		written.PartitionID, written.PartitionValues = old.PartitionID, old.PartitionValues
	})
	w.Begun = append(w.Begun, abandoned...)
	if err != nil {
		return nil, problem.During("write "+old.Path+" again", err)
	}
	w.Begun = append(w.Begun, written.Path)
	if written.Rows != old.Rows-int64(len(file.Positions)) {
		return nil, problem.New("%s has another number of rows than the catalog says, so nothing was changed", old.Path).
			Hint("%s says what to do about it", remedy.DeepCheck)
	}
	return &catalog.NewFile{Written: written, Origin: originOf(old)}, s.compare(ctx, tools, source, written)
}

// compare holds a new file against the old: the order of its rows, and their values in every column that the table has gained since.
// Another writer's file may have values of such a column already.
func (s *Subject) compare(ctx context.Context, tools write.Tools, source datafile.Source, written catalog.DataFile) error {
	old := source.Files[0]
	var later []catalog.Column
	if s.Columns.ChangedAt(catalog.Present) > old.Begin {
		source.Columns = s.storedSince(old.Begin)
		later = source.Columns
	}
	before, err := tools.Files.Scan(ctx, source)
	if err != nil {
		return err
	}
	after, err := tools.Files.Scan(ctx, datafile.Source{Columns: source.Columns, Files: []catalog.DataFile{written}})
	if err != nil {
		return err
	}
	digest := datafile.DigestOfHashes(engine.RowHash(datafile.RowHash(later), datafile.Position))
	var same bool
	query := fmt.Sprintf("SELECT (SELECT %s FROM %s) = (SELECT %[1]s FROM %[3]s)", digest, s.renumbered(before, old.ID), after)
	if err := tools.Conn.Get(ctx, query, &same); err != nil || same {
		return err
	}
	return problem.New("%s cannot be written again as it is, so nothing was changed", old.Path).
		Hint("if it was imported before a change of columns, expire the history before that change, and compact the table")
}

// renumbered is a FROM item with rows of a file, less the erased ones, at the positions that they then have.
func (s *Subject) renumbered(rows string, file int64) string {
	return fmt.Sprintf(`(
		SELECT r.* REPLACE (r.%s - coalesce(e.nth, 0) AS %[1]s)
		FROM %s r ASOF LEFT JOIN (SELECT %[1]s, row_number() OVER (ORDER BY %[1]s) AS nth FROM %[3]s) e ON r.%[1]s >= e.%[1]s
		WHERE r.%[1]s IS DISTINCT FROM e.%[1]s)`, datafile.Position, rows, s.erasedIn(file))
}

// rewriteDeletes makes one delete file of the old ones. The commit takes the inlined deletes over itself.
func (w *Rewriter) rewriteDeletes(ctx context.Context, f *Found, s *Subject, file catalog.ErasedFile) error {
	old := file.Old
	if file.New == nil || len(old.Deletes) == 0 {
		return nil
	}
	old.InlinedDeletes = 0
	tools, err := f.open(ctx, write.PathsOf([]catalog.FileState{old})...)
	if err != nil {
		return err
	}
	deletes, err := tools.ReadDeletes(ctx, s.ID, []catalog.FileState{old})
	if err != nil {
		return err
	}
	within := fmt.Sprintf("(FROM %s WHERE %s < %d)", deletes, datafile.Position, old.Rows)
	written, err := tools.Files.WriteDeletes(ctx, s.Target(), file.New.Row(), s.renumbered(within, old.ID))
	if written.Path != "" {
		w.Begun = append(w.Begun, written.Path)
	}
	if written.Rows > 0 {
		file.New.Deletes = &written
	}
	return err
}
