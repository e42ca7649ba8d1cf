package ducklake

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/layout"
	"github.com/lakectl/lakectl/internal/units"
)

// SizeBand counts the data files that are smaller than Below, and in no earlier band. The last band has no limit.
type SizeBand struct {
	Below *int64 `json:"below_bytes"`
	Files int64  `json:"files"`
}

// mostFilesMeasured bounds the time and memory of the overlap, which takes each file's row and bounds.
const mostFilesMeasured = 100_000

func (d *Description) addLayout(ctx context.Context, tx *catalog.Tx, table catalog.Table, snapshot int64) error {
	counts, err := inventory.CountBands(ctx, tx, table.ID, snapshot)
	if err != nil {
		return err
	}
	for i, files := range counts {
		band := SizeBand{Files: files}
		if i < len(inventory.BandLimits) {
			band.Below = new(inventory.BandLimits[i])
		}
		d.FileSizes = append(d.FileSizes, band)
	}
	if snapshot != catalog.Present || len(d.SortBy) == 0 || d.Files == 0 {
		return nil
	}
	if d.Files > mostFilesMeasured {
		d.NoOverlap = "the table has more than " + units.Plural(mostFilesMeasured, "file")
		return nil
	}
	layouts, err := layout.Read(ctx, tx, []catalog.Table{table}, tx.Settings().Policy())
	if err != nil {
		return err
	}
	overlap, unknown := layouts[table.ID].Overlap()
	if unknown != nil {
		d.NoOverlap = unknown.Error()
	} else if overlap.Files > 0 {
		d.Overlap = &overlap.Mean
	}
	return nil
}
