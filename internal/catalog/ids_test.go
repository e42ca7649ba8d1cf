package catalog

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/laketest"
)

func TestRemovingManyFilesLeavesExactlyTheOthers(t *testing.T) {
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		laketest.Stock(t, place).Close()
		c, _ := open(t, place)
		ctx := t.Context()
		// Few survivors give ranges and many a list. Both take more rows than the SQLite scanner fetches at once.
		for _, spareEvery := range []int64{1000, 7} {
			var files []DataFile
			var removed, spared []int64
			for i := range int64(3000) {
				id := 3 * (3000 - i)
				files = append(files, DataFile{File: File{ID: id, Path: fmt.Sprint("f", id)}, Stats: []ColumnStats{{ColumnID: 1}}})
				if i%spareEvery == 1 {
					spared = append(spared, id)
				} else {
					removed = append(removed, id)
				}
			}
			must(t, c.Write(ctx, func(tx *Tx) error { return tx.Files().insertData(ctx, nil, files) }))
			must(t, c.Write(ctx, func(tx *Tx) error { return tx.Files().remove(ctx, removal{data: removed}) }))
			for _, table := range []string{"ducklake_data_file", "ducklake_file_column_stats"} {
				left, err := engine.Column[int64](ctx, c.db.Local(), "SELECT data_file_id FROM "+table+" ORDER BY 1 DESC")
				if err != nil || !slices.Equal(left, spared) {
					t.Errorf("%s has %d rows, want %d; error %v", table, len(left), len(spared), err)
				}
				must(t, c.Write(ctx, func(tx *Tx) error { return tx.sql.DeleteByID(ctx, table, "data_file_id", spared) }))
			}
		}
	})
}
