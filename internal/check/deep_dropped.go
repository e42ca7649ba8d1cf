package check

import (
	"context"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
)

// checkDroppedColumns holds the statistics of columns that are gone against the files that still have them.
// Earlier snapshots filter by those statistics, and compaction takes no file that contradicts them.
func (c *checker) checkDroppedColumns(ctx context.Context, table int64, files []*storedFile) error {
	history := c.columns[table]
	// The versions of the columns with which a file was written, and with which it has been read.
	byVersions := map[[2]int64][]*storedFile{}
	for _, file := range files {
		if !file.broken && (!file.changed() || c.options.AcceptChangedFiles) {
			versions := [2]int64{history.ChangedAt(file.Begin), history.ChangedAt(c.lastRetained(file))}
			byVersions[versions] = append(byVersions[versions], file)
		}
	}
	inOrder := func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) }
	for _, versions := range slices.SortedFunc(maps.Keys(byVersions), inOrder) {
		written, read := history.At(versions[0]), history.At(versions[1])
		dropped := slices.DeleteFunc(slices.Clone(written), func(old catalog.Column) bool {
			return slices.ContainsFunc(read, func(column catalog.Column) bool { return column.ID == old.ID })
		})
		if len(dropped) == 0 {
			continue
		}
		for batch := range slices.Chunk(byVersions[versions], filesPerScan) {
			if err := c.scanOrSplit(ctx, written, batch, c.checkStatisticsOf(dropped)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *checker) checkStatisticsOf(columns []catalog.Column) judge {
	return func(_ context.Context, s scan) error {
		for _, file := range s.files {
			if measured := s.held[file.ID]; measured.Rows == file.Rows {
				c.checkStatistics(file, columns, s.stated[file.ID], measured)
			}
		}
		return nil
	}
}
