package survey

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/layout"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
)

// firstWithin returns the first retained snapshot of a period up to now, or else the next to be committed.
func firstWithin(ctx context.Context, tx *catalog.Tx, period time.Duration, latest catalog.Snapshot) (int64, error) {
	now, err := tx.Now(ctx)
	if err != nil {
		return 0, err
	}
	_, after, err := tx.Snapshots().AroundTime(ctx, now.Add(-period))
	if err != nil || after == nil {
		return latest.ID + 1, err
	}
	return after.ID, nil
}

// hotPartitions are those of a table in which users have inserted or deleted rows within QuietFor.
type hotPartitions struct {
	// named has them by [layout.Table.Partition].
	named map[string]bool
	// all means that there are rows whose partitions cannot be told.
	all bool
}

// excludeHot leaves out the files of hot partitions.
func (v *Surveyor) excludeHot(ctx context.Context, tables []*read.TableState) error {
	ids := make([]int64, len(tables))
	for i, s := range tables {
		ids[i] = s.Table.ID
	}
	if err := v.findHot(ctx, ids); err != nil {
		return err
	}
	reason := "in a partition that was written to within " + units.FormatDuration(v.QuietFor)
	for _, s := range tables {
		hot, partitions := v.hot[s.Table.ID], layout.Table{Layouts: s.Table.Layouts}
		for _, file := range s.Files {
			if hot.all || hot.named[partitions.Partition(file.DataFile)] {
				s.Goal.Excluded[file.ID] = reason
			}
		}
	}
	return nil
}

// findHot adds to what is known of some tables' hot partitions.
func (v *Surveyor) findHot(ctx context.Context, tables []int64) error {
	if len(tables) == 0 {
		return nil
	}
	var files []catalog.DataFile
	var inlined map[int64][]catalog.InlinedRows
	var columns map[int64]catalog.ColumnHistory
	var partitionings map[int64][]catalog.Partitioning
	err := v.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if files, err = tx.Files().Touched(ctx, tables, v.recent); err != nil {
			return err
		}
		if inlined, err = tx.Inlined().Rows(ctx, tables, catalog.Present, math.MaxInt64); err != nil {
			return err
		}
		if columns, err = tx.Tables().Columns(ctx, tables...); err != nil {
			return err
		}
		partitionings, err = tx.Tables().Partitionings(ctx, tables...)
		return err
	})
	if err != nil {
		return err
	}
	layouts := map[int64]*layout.Table{}
	for _, id := range tables {
		layouts[id] = &layout.Table{Layouts: catalog.Layouts{Partitionings: partitionings[id], Columns: columns[id]}}
		if v.hot[id] == nil {
			v.hot[id] = &hotPartitions{named: map[string]bool{}}
		}
		if err := v.addInlined(ctx, layouts[id], inlined[id], v.hot[id]); err != nil {
			return err
		}
	}
	for _, file := range files {
		v.hot[file.TableID].named[layouts[file.TableID].Partition(file)] = true
	}
	return nil
}

// addInlined adds the partitions of inlined rows that were inserted or deleted of late.
func (v *Surveyor) addInlined(ctx context.Context, t *layout.Table, all []catalog.InlinedRows, hot *hotPartitions) error {
	present := catalog.PartitioningAt(t.Partitionings, catalog.Present)
	for _, rows := range all {
		if rows.LastInserted < v.recent && !rows.AnyDeleted() {
			continue
		}
		own := t.Columns.At(rows.Version)
		partitioner, unknown := datafile.NewPartitionerFor(present, t.Columns.At(catalog.Present), own)
		if partitioner.Buckets { // the hash is the extension's
			if err := v.session.Engine.Load(ctx, "ducklake"); err != nil {
				return err
			}
		}
		names := []string{datafile.RowID, datafile.Inserted, datafile.Deleted}
		for _, column := range own {
			names = append(names, datafile.Name(column))
		}
		query := fmt.Sprintf("SELECT DISTINCT %s FROM %s inlined(%s) WHERE greatest(%s, %s) >= %d", partitioner.Values(),
			v.session.Catalog.InlinedRowsFrom(rows, own), strings.Join(names, ", "), datafile.Inserted, datafile.Deleted, v.recent)
		partitions, err := engine.Column[string](ctx, v.session.Conn(), query)
		if err != nil && (ctx.Err() != nil || v.session.Engine.Broken(ctx)) {
			return err
		}
		// One table's rows that cannot be read must not stop the others. Its flush says what is wrong with them.
		hot.all = hot.all || err != nil || (unknown != nil && len(partitions) > 0)
		for _, partition := range partitions {
			values, err := catalog.ParseValues(partition)
			if err != nil {
				return err
			}
			hot.named[t.Partition(catalog.DataFile{PartitionID: partitioner.ID, PartitionValues: values})] = true
		}
	}
	return nil
}
