package maintenance

import (
	"context"
	"database/sql"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/problem"
)

// A merged file is compared with what was read of its inputs, so a misread or a damaged input would pass.
// The catalog's statistics of the inputs are the second witness.

// witnessed returns the batches whose output agrees with the catalog's record of their inputs, and gives up the others.
func (s *tablesRun) witnessed(ctx context.Context, group []writtenBatch) ([]writtenBatch, error) {
	if s.step != Compact {
		return group, nil
	}
	sources, files := make([]datafile.Source, len(group)), make([][]catalog.DataFile, len(group))
	for i, w := range group {
		sources[i] = w.source()
		files[i] = sources[i].Files
	}
	var sums []map[int64]catalog.StatsSum
	if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		sums, err = tx.Stats().Sum(ctx, files)
		return err
	}); err != nil {
		return nil, s.giveUpAll(ctx, group, err, true)
	}
	var agreed []writtenBatch
	for i, w := range group {
		var err error
		if !agrees(sources[i], sums[i], w.added) {
			err = s.examine(ctx, w)
		}
		if err == nil {
			agreed = append(agreed, w)
		} else if err := s.giveUp(ctx, w, err, true); err != nil {
			return nil, err
		}
	}
	return agreed, nil
}

// agrees reports whether the outputs' statistics lie within those of the inputs. It may
// doubt a sound merge, since writers shorten and spell bounds in different ways.
func agrees(source datafile.Source, stated map[int64]catalog.StatsSum, outputs []output) bool {
	var rowsIn, rowsOut int64
	for _, file := range source.Files {
		rowsIn += file.Rows
	}
	written := map[int64][]catalog.ColumnStats{}
	for _, file := range outputs {
		rowsOut += file.Rows
		for _, stats := range file.Stats {
			written[stats.ColumnID] = append(written[stats.ColumnID], stats)
		}
	}
	for _, leaf := range catalog.Flatten(source.Columns) {
		sum, out := stated[leaf.ID], written[leaf.ID]
		if !leaf.Parent.Valid {
			if !columnAgrees(leaf, sum, out, rowsIn) {
				return false
			}
			continue
		}
		hadValues := sum.Lows[0].Valid
		hasValues := slices.ContainsFunc(out, func(stats catalog.ColumnStats) bool { return stats.Min.Valid })
		if rowsOut > 0 && hadValues && !hasValues {
			return false
		}
	}
	return true
}

func columnAgrees(column catalog.Column, sum catalog.StatsSum, written []catalog.ColumnStats, rowsIn int64) bool {
	// Each candidate is one input's bound, so whatever lies within it lies within the inputs'.
	within := func(bound sql.NullString, candidates [2]sql.NullString, side int) bool {
		return !bound.Valid || !candidates[0].Valid || slices.ContainsFunc(candidates[:], func(candidate sql.NullString) bool {
			order, known := catalog.CompareBounds(column.Type, bound, candidate)
			return candidate.Valid && (!known || order*side >= 0)
		})
	}
	var nulls, values int64
	for _, stats := range written {
		nulls, values = nulls+stats.Nulls.V, values+stats.Values.V
		outOfBounds := sum.Bounded == rowsIn && (!within(stats.Min, sum.Lows, 1) || !within(stats.Max, sum.Highs, -1))
		newNaN := sum.FreeOfNaN == rowsIn && stats.HasNaN.Bool
		if outOfBounds || newNaN {
			return false
		}
	}
	// Deleted rows may have been dropped, so these are upper limits. With no row dropped, the two make them exact.
	uncounted := rowsIn - sum.Counted
	return nulls <= sum.Nulls+uncounted && values <= rowsIn-sum.Nulls
}

// examine settles a doubt. It reads each input again, and fails if one does not hold what the catalog says.
func (s *tablesRun) examine(ctx context.Context, w writtenBatch) error {
	files, err := s.reachFiles(ctx, w.table, w.replaced)
	if err != nil {
		return err
	}
	source := w.source()
	for inputs := range slices.Chunk(w.replaced, filesPerScan) {
		var stated map[int64][]catalog.ColumnStats
		if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
			stated, err = tx.Stats().OfFiles(ctx, inputIDs(inputs))
			return err
		}); err != nil {
			return err
		}
		source.Files = dataFiles(inputs)
		held, err := files.Measure(ctx, source)
		if err != nil {
			return err
		}
		for _, file := range inputs {
			if found, column := held[file.ID].Worst(source.Columns, stated[file.ID]); found != datafile.NoDiscrepancy {
				return problem.New("the file %s has other values in %s than the catalog says, so it was not merged", file.Path, catalog.DisplayName(column.Name)).
					Hint("`lakectl check --deep` says what to do about it")
			}
		}
	}
	return nil
}
