package write

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
)

// listRows has DuckDB list the rows of each file, in their order.
func (d *division) listRows(ctx context.Context, partition string) error {
	defer d.dropTables(ctx)
	rows, err := d.placed(ctx, partition)
	if err != nil {
		return err
	}
	parts, err := d.Writer.parts(ctx, rowSet{}, rows, partColumn)
	if err != nil {
		return err
	}
	order := []string{partitionColumn, partColumn}
	narrow := []string{partitionColumn, partColumn, datafile.Number}
	if keyed, applies := d.keyed(ctx, d.set.columns, rows); applies {
		rows, order, narrow = keyed.From, append(order, keyed.Order...), append(narrow, keyed.Keys...)
	}
	if d.Task.Compaction.Pieces() > 1 { // the join with every row's place and the sort would not fit in memory together
		held := rowSet{held: true, queries: []string{"SELECT " + strings.Join(narrow, ", ") + " FROM " + rows}}
		if rows, err = held.relation(ctx, d.tools.Conn); err != nil {
			return err
		}
	}
	numbers, err := d.tools.Files.Numbers(ctx, rows+" ORDER BY "+strings.Join(append(order, datafile.Number), ", "))
	if err != nil {
		return err
	}
	if int64(len(numbers)) != d.set.count {
		return errMiscounted(int64(len(numbers)), d.set.count)
	}
	for _, p := range parts {
		p.numbers, numbers = numbers[:p.rows], numbers[p.rows:]
		p.firstRow = catalog.Optional{} // their order is not that of their ids
		if err := d.addListed(p); err != nil {
			return err
		}
	}
	return nil
}

// addListed sees that a part's rows are all live or all deleted, as DuckDB has said.
func (d *division) addListed(p part) error {
	var deleted []datafile.DeletedRow
	for _, number := range p.numbers {
		at, found := slices.BinarySearchFunc(d.deleted, datafile.DeletedRow{Number: number}, byNumber)
		if found != p.isDeleted() {
			return explainAltered(nil)
		}
		if found {
			deleted = append(deleted, d.deleted[at])
		}
	}
	if p.isDeleted() {
		d.addHistory(p.partition, deleted)
	} else {
		d.parts = append(d.parts, p)
	}
	return nil
}

// placed returns a FROM item of all rows, with their numbers, partitions and partColumn.
func (d *division) placed(ctx context.Context, partition string) (string, error) {
	set := d.set
	join := ", (SELECT NULL::BIGINT AS " + datafile.Deleted + ")"
	if d.deletes != "" {
		join = fmt.Sprintf(" LEFT JOIN %s USING (%s, %s)", d.deletes, datafile.FileID, datafile.Position)
	}
	err := d.eachScan(ctx, func(scan string) {
		set.queries = append(set.queries, fmt.Sprintf("SELECT *, %s + %s AS %s, %s AS %s FROM %s JOIN %s USING (%s)%s",
			datafile.FirstNumber, datafile.Position, datafile.Number, partition, partitionColumn,
			scan, d.source.Starts(), datafile.FileID, join))
	})
	c := d.Task.Compaction
	if err != nil || c.Pieces() <= 1 {
		return fmt.Sprintf("(SELECT *, %s AS %s FROM %s)", wholePartitions, partColumn, set.union()), err
	}
	placed := fmt.Sprintf("(SELECT * REPLACE (coalesce(%s, 0) AS %[1]s) FROM %s LEFT JOIN %s USING (%s, %s))",
		partColumn, set.union(), placesTable, datafile.FileID, datafile.Position)
	return placed, d.placeRows(ctx, set, c.RowsPerFile())
}
