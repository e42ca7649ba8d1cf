// Package verify holds merged files against the catalog's statistics of their inputs. The writer
// compares a file only with what it has read, so a misread or a damaged input would pass there.
package verify

import (
	"context"
	"database/sql"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
)

// Merge is the inputs of a compaction, and the files that were made of them.
type Merge struct {
	Source  datafile.Source
	Outputs []catalog.NewFile
}

// Doubtful reports, for each merge, whether its outputs' statistics lie outside those of its inputs.
// It may doubt a sound merge, since writers shorten and spell bounds in different ways; see [Examine].
func Doubtful(ctx context.Context, c *catalog.Catalog, merges []Merge) ([]bool, error) {
	inputs := make([]catalog.FileGroup, len(merges))
	for i, merge := range merges {
		inputs[i] = catalog.FileGroup{Files: merge.Source.Files, Columns: merge.Source.Columns}
	}
	sums, err := catalog.Get(ctx, c, func(tx *catalog.Tx) ([]map[int64]catalog.StatsSum, error) { return tx.Stats().Sum(ctx, inputs) })
	if err != nil {
		return nil, problem.During("read the inputs' statistics", err)
	}
	doubtful := make([]bool, len(merges))
	for i, merge := range merges {
		doubtful[i] = !merge.agrees(sums[i])
	}
	return doubtful, nil
}

func (m Merge) agrees(stated map[int64]catalog.StatsSum) bool {
	var rowsIn, rowsOut int64
	for _, file := range m.Source.Files {
		rowsIn += file.Rows
	}
	written := map[int64][]catalog.ColumnStats{}
	for _, file := range m.Outputs {
		rowsOut += file.Written.Rows
		for _, stats := range file.Written.Stats {
			written[stats.ColumnID] = append(written[stats.ColumnID], stats)
		}
	}
	for _, leaf := range catalog.Flatten(m.Source.Columns) {
		sum, out := stated[leaf.ID], written[leaf.ID]
		if !leaf.Parent.Valid {
			if !columnAgrees(leaf, sum, out, rowsIn) {
				return false
			}
			continue
		}
		hadValues := sum.Lows[0].Valid
		hasValues := slices.ContainsFunc(out, func(stats catalog.ColumnStats) bool { return stats.Min.Valid || stats.Values.V > 0 })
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
		nulls += stats.Nulls.V
		values += stats.Values.V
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

// Examine settles a doubt. It reads each input again, and fails if one does not hold what the catalog says.
func Examine(ctx context.Context, c *catalog.Catalog, files *datafile.Files, source datafile.Source) error {
	for inputs := range slices.Chunk(source.Files, datafile.FilesPerScan) {
		stated, err := catalog.Get(ctx, c, func(tx *catalog.Tx) (map[int64][]catalog.ColumnStats, error) {
			return tx.Stats().OfFiles(ctx, catalog.FileIDs(inputs))
		})
		if err != nil {
			return err
		}
		held, err := files.Measure(ctx, datafile.Source{Columns: source.Columns, Files: inputs, Mappings: source.Mappings})
		if err != nil {
			return err
		}
		for _, file := range inputs {
			if found, column := held[file.ID].Worst(source.Columns, stated[file.ID]); found != datafile.NoDiscrepancy {
				const message = "the file %s has other values in %s than the catalog says, so it was not merged"
				return problem.New(message, file.Path, catalog.DisplayName(column.Name)).Hint("%s says what to do about it",
					remedy.DeepCheck)
			}
		}
	}
	return nil
}
