package read

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// mostInlinedValues in a file are held. More are left to DuckDB, since its driver hands them over one at a time.
const mostInlinedValues = 20_000

// HeldRows are the rows of a flush that are written without DuckDB, by the name of their inlined table.
type HeldRows map[string]datafile.Rows

// Values is about how much is held.
func (h HeldRows) Values() (values int64) {
	for _, rows := range h {
		values += int64(len(rows) * len(rows[0].Values))
	}
	return values
}

// InlinedRows reads those of a flush that are few and plain enough.
func InlinedRows(ctx context.Context, tx *catalog.Tx, t *plan.Table, flush *plan.Flush) (HeldRows, error) {
	held := HeldRows{}
	if !t.Direct() {
		return held, nil
	}
	for _, inlined := range flush.Rows {
		columns := t.Columns.At(inlined.Version)
		few := inlined.Count()*int64(len(columns)) <= mostInlinedValues
		if !few || !inlined.OneFile() || inlined.WrittenAs != inlined.Version || !datafile.AreFlat(columns) {
			continue
		}
		rows, err := datafile.ReadInlined(ctx, tx, inlined.InlinedRows, columns)
		if err != nil {
			return nil, err
		}
		if len(rows) > 0 {
			held[inlined.Name] = rows
		}
	}
	return held, nil
}
