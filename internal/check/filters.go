package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/audit"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/units"
)

// This file finds what makes a filter miss rows that a full scan has, other than a table's bounds.

// checkBuckets finds, by the catalog, the files that lookups skip because they were written under other buckets or none.
func (c *checker) checkBuckets(ctx context.Context, tx *catalog.Tx) (err error) {
	if c.partitionings, err = tx.Tables().Partitionings(ctx); err != nil {
		return err
	}
	now, past := map[int64]int{}, map[int64]int{}
	for _, file := range c.stored {
		layouts := c.layouts(file.TableID)
		if file.isDelete || file.Rows == 0 || !slices.ContainsFunc(layouts.Partitionings, catalog.Partitioning.HasBuckets) {
			continue
		}
		buckets := layouts.BucketsOfFile(c.dataFile(file.ID).PartitionID, file.Begin)
		retained := c.retained(file.Span)
		skipped := func(at int64) bool { return !buckets.Serve(layouts.BucketsAt(at)) }
		switch {
		case !file.End.Valid && skipped(catalog.Present):
			file.misbucketed = true
			now[file.TableID]++
		case slices.ContainsFunc(layouts.BucketChanges(catalog.Span{Begin: retained[0], End: file.End}), skipped):
			past[file.TableID]++
		}
	}
	for _, table := range slices.Sorted(maps.Keys(now)) {
		c.report(Finding{
			Code:    "wrong_buckets",
			Table:   c.name(table),
			Problem: "the table has " + units.Plural(now[table], "file") + " written under other buckets, or under none",
			Affects: "a plain DuckDB that looks up a value of the bucketed column misses rows, also in a DELETE, UPDATE or MERGE",
			Advice: "run `lakectl compact`, which writes them again or says why it cannot; " +
				"`ALTER TABLE ... RESET PARTITIONED BY` mends the lookups at once",
		})
	}
	for _, table := range slices.Sorted(maps.Keys(past)) {
		c.report(Finding{
			Code:     "wrong_buckets",
			Severity: Warning,
			Table:    c.name(table),
			Problem:  "at past snapshots the table has " + units.Plural(past[table], "file") + " without their buckets",
			Affects:  "a plain DuckDB that looks up a value of the bucketed column at those snapshots misses rows",
			Advice:   "compare by a range there, as in BETWEEN 4 AND 4.5, or let those snapshots expire",
		})
	}
	return nil
}

// checkPromotions finds, by the catalog, the files that were written before a column took a finer type.
func (c *checker) checkPromotions() {
	for _, file := range c.stored {
		if file.isDelete {
			continue
		}
		for _, column := range c.columns[file.TableID].Promoted(file.Begin, c.lastRetained(file)) {
			c.reportPromoted(file.TableID, column)
		}
	}
}

// checkInlinedPromotions finds the same in inlined rows, which keep the types of their time.
func (c *checker) checkInlinedPromotions(ctx context.Context, tx *catalog.Tx, table catalog.InlinedTable) error {
	for _, column := range c.columns[table.TableID].Promoted(table.Version, catalog.Present) {
		if hasRows, err := audit.Of(tx).HasRows(ctx, table); err != nil || !hasRows {
			return err
		}
		c.reportPromoted(table.TableID, column)
	}
	return nil
}

// checkStoredTypes finds the same in files of other writers, of whose types the catalog knows nothing.
func (c *checker) checkStoredTypes(ctx context.Context, source datafile.Source) error {
	finer := slices.DeleteFunc(slices.Clone(source.Columns), func(column catalog.Column) bool {
		return !strings.HasPrefix(column.Type, "float") && !strings.HasPrefix(column.Type, "decimal")
	})
	for _, file := range source.Files {
		if len(finer) == 0 || !file.MappingID.Valid || file.Key != "" {
			continue
		}
		described, err := footer.Read(ctx, c.session.Storage, file.Path)
		if err != nil {
			return err
		}
		for _, mapped := range source.Mappings[file.MappingID.V] {
			column := slices.IndexFunc(finer, func(c catalog.Column) bool { return c.ID == mapped.ColumnID })
			field := slices.IndexFunc(described.Fields, func(f footer.Field) bool { return f.Name == mapped.Source && f.Type != "null" })
			if column >= 0 && field >= 0 && catalog.RoundsFilters(described.Fields[field].Type, finer[column].Type) {
				c.reportPromoted(file.TableID, finer[column])
			}
		}
	}
	return nil
}

// reportPromoted reports each column once.
func (c *checker) reportPromoted(table int64, column catalog.Column) {
	key := [2]int64{table, column.ID}
	if c.promoted[key] {
		return
	}
	c.promoted[key] = true
	name, top := catalog.DisplayName(column.Name), column
	for history := c.columns[table]; top.Parent.Valid; {
		at := slices.IndexFunc(history, func(c catalog.Column) bool { return c.ID == top.Parent.V && c.Covers(column.Begin) })
		if at < 0 {
			break
		}
		top = history[at]
		name = catalog.DisplayName(top.Name) + "." + name
	}
	c.report(Finding{
		Code:     "promoted_column",
		Severity: Warning,
		Table:    c.name(table),
		Problem:  "some files or inlined rows store " + name + " in a coarser type than the table's " + column.SQLType(),
		Affects:  "a plain DuckDB rounds a filter's constant to that type, so that > 1.5 misses a 2, and = 1.5 finds it",
		Advice: "write the rows again, with an UPDATE that sets " + catalog.DisplayName(top.Name) +
			" to itself; past snapshots stay so until they expire",
	})
}

func (c *checker) layouts(table int64) catalog.Layouts {
	return catalog.Layouts{Partitionings: c.partitionings[table], Columns: c.columns[table]}
}

// checkBucketValues holds the buckets that the catalog states of live files against their rows.
func (c *checker) checkBucketValues(ctx context.Context, source datafile.Source, batch []*storedFile) error {
	table := batch[0].TableID
	partitioning := catalog.PartitioningAt(c.partitionings[table], catalog.Present)
	var live []int64
	for _, file := range batch {
		if !file.End.Valid && !file.misbucketed {
			live = append(live, file.ID)
		}
	}
	if !partitioning.HasBuckets() || len(live) == 0 {
		return nil
	}
	partitioner, err := datafile.NewPartitioner(partitioning, source.Columns)
	if err != nil {
		return err
	}
	if err := c.session.Engine.Load(ctx, "ducklake"); err != nil {
		return err
	}
	scan, err := c.files.Scan(ctx, source)
	if err != nil {
		return err
	}
	reported := map[int64]bool{}
	query := fmt.Sprintf("SELECT DISTINCT %s, %s FROM %s WHERE %s ORDER BY 1",
		datafile.FileID, partitioner.Values(), scan, engine.Among(datafile.FileID, live))
	return c.conn.Select(ctx, query, func(row engine.Row) error {
		var id int64
		var text string
		if err := row.Scan(&id, &text); err != nil {
			return err
		}
		held, err := catalog.ParseValues(text)
		if err != nil {
			return err
		}
		file := c.dataFile(id)
		for i, key := range partitioning.Keys {
			// No lookup finds a NULL, wherever it lies.
			misplaced := key.IsBucket() && held[i].Valid && (i >= len(file.PartitionValues) || held[i] != file.PartitionValues[i])
			if misplaced && !reported[id] {
				reported[id] = true
				c.report(Finding{
					Code:    "wrong_buckets",
					Table:   c.name(table),
					Path:    file.Path,
					Problem: "the file holds rows of another bucket than the catalog says",
					Affects: "a lookup of those rows by the bucketed column misses them",
					Advice:  "copy the table with CREATE OR REPLACE TABLE ... AS, or run `ALTER TABLE ... RESET PARTITIONED BY`",
				})
			}
		}
		return nil
	})
}

// checkStatistics holds what the catalog states of a file's columns against what was measured.
func (c *checker) checkStatistics(file *storedFile, columns []catalog.Column, stated []catalog.ColumnStats, held datafile.Measured) {
	worst, column := held.Worst(columns, stated)
	if worst == datafile.NoDiscrepancy {
		c.checkExactness(file, columns, stated, held)
		return
	}
	f := Finding{
		Code:    "wrong_statistics",
		Table:   c.name(file.TableID),
		Path:    file.Path,
		Problem: "the file has other values in " + catalog.DisplayName(column.Name) + " than the catalog says",
		Affects: "either the file is damaged, or filters miss its rows " + c.when(file.Span),
		Advice:  adviceAccept,
	}
	// The catalog is at fault only if the file is known not to be.
	if file.intact() || c.options.AcceptChangedFiles {
		f.Advice = adviceRepair
		f.fix = inCatalog(repair.CorrectStatistics{File: file.File, Stats: corrected(columns, stated, held)})
	}
	c.report(f)
}

// corrected returns what was measured of each column that the catalog is wrong about.
func corrected(columns []catalog.Column, stated []catalog.ColumnStats, held datafile.Measured) (right []catalog.ColumnStats) {
	for _, stats := range stated {
		found, column := held.Worst(columns, []catalog.ColumnStats{stats})
		if found == datafile.NoDiscrepancy {
			continue
		}
		measured := held.Stats[stats.ColumnID]
		if column.Parent.Valid { // a nested column's NULLs are not measured
			measured.Values, measured.Nulls = catalog.Optional{}, catalog.Optional{}
		}
		right = append(right, measured)
	}
	return right
}

// checkBloomFilters counts the files that have a Bloom filter on a column, and a value there that DuckDB does not find in one.
func (c *checker) checkBloomFilters(ctx context.Context, source datafile.Source, missed map[string]int) error {
	for _, column := range source.Columns {
		kind := strings.ToLower(column.Type)
		if !slices.Contains(datafile.MissedByBloomFilters, kind) {
			continue
		}
		value := datafile.Name(column)
		unfindable := value + " = 0 AND signbit(" + value + ")"
		if kind == "blob" {
			unfindable = "strlen(" + value + "::VARCHAR) <> octet_length(" + value + ")"
		}
		scan, err := c.files.Scan(ctx, source)
		if err != nil {
			return err
		}
		query := "SELECT DISTINCT " + datafile.FileID + " FROM " + scan + " WHERE if(" + unfindable + ", true, false)"
		ids, err := engine.Column[int64](ctx, c.conn, query)
		if err != nil {
			return err
		}
		for _, id := range ids {
			file := c.dataFile(id)
			has, err := c.files.HasBloomFilter(ctx, *file, c.columns[file.TableID].NamesOf(column.ID))
			if err != nil {
				return err
			}
			if has {
				missed[column.Name]++
			}
		}
	}
	return nil
}

func (c *checker) reportBloomFilters(table int64, missed map[string]int) {
	for _, column := range slices.Sorted(maps.Keys(missed)) {
		name := catalog.DisplayName(column)
		c.report(Finding{
			Code:     "bloom_filter",
			Severity: Warning,
			Table:    c.name(table),
			Problem: fmt.Sprintf("the Bloom filter of %s in %s hides a blob with unprintable bytes, or a negative zero, from DuckDB",
				name, units.Plural(missed[column], "file")),
			Affects: "a filter with = or IN on such a value misses its rows",
			Advice:  "compare a blob by hex() and a zero by abs(); files that lakectl writes when it compacts have no such filter",
		})
	}
}
