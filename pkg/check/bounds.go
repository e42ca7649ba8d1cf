package check

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// checkBounds finds table statistics that exclude values which a retained file holds. DuckDB skips filters by them.
func (c *checker) checkBounds(ctx context.Context, tx *catalog.Tx) error {
	type bounds struct {
		table, column   int64
		name, low, high string
		live            bool
	}
	// Floats compare in single precision, since a column may have been widened after its files were written.
	key := func(value string) string {
		return fmt.Sprintf(`(CASE WHEN regexp_matches(column_type, '^(u?int|decimal)') THEN TRY_CAST(%[1]s AS DOUBLE)
			WHEN column_type LIKE 'float%%' THEN TRY_CAST(%[1]s AS FLOAT)
			WHEN regexp_matches(column_type, '^(date|timestamp)') THEN epoch(TRY_CAST(%[1]s AS TIMESTAMPTZ)) END, if(column_type = 'varchar', %[1]s, ''))`, value)
	}
	var retained []int64
	for _, file := range c.stored {
		if !file.isDelete {
			retained = append(retained, file.ID)
		}
	}
	narrow, err := engine.Collect(ctx, tx.Conn, fmt.Sprintf(`
		SELECT table_id, column_id, any_value(column_name),
		       if(min(low) < any_value(table_low), arg_min(file_min, low), any_value(table_min)),
		       if(max(high) > any_value(table_high), arg_max(file_max, high), any_value(table_max)),
		       bool_or(live AND (low < table_low OR high > table_high))
		FROM (SELECT table_id, column_id, column_name, d.end_snapshot IS NULL AS live, f.min_value AS file_min, f.max_value AS file_max,
		             t.min_value AS table_min, t.max_value AS table_max, %s AS low, %s AS high, %s AS table_low, %s AS table_high
		      FROM ducklake_file_column_stats f JOIN ducklake_table_column_stats t USING (table_id, column_id)
		      JOIN (FROM ducklake_column WHERE end_snapshot IS NULL) USING (table_id, column_id) JOIN ducklake_data_file d USING (table_id, data_file_id)
		      WHERE f.min_value IS NOT NULL AND f.max_value IS NOT NULL AND t.min_value IS NOT NULL AND t.max_value IS NOT NULL AND %s)
		GROUP BY table_id, column_id HAVING min(low) < any_value(table_low) OR max(high) > any_value(table_high) ORDER BY 1, 2`,
		key("f.min_value"), key("f.max_value"), key("t.min_value"), key("t.max_value"), engine.Among("data_file_id", retained)),
		func(b *bounds) []any { return []any{&b.table, &b.column, &b.name, &b.low, &b.high, &b.live} })
	for _, b := range narrow {
		f := Finding{
			Code: "narrow_statistics", Severity: Warning, Table: c.name(b.table),
			Problem: "the table's bounds for " + catalog.DisplayName(b.name) + " leave out values that its files hold",
			Affects: "a plain DuckDB that filters or groups by it gets wrong answers about the past; lakectl's own reads of the past are right",
			fix: &fix{table: b.table, movesFiles: true, edits: []edit{{
				in: "ducklake_table_column_stats", where: fmt.Sprintf("table_id = %d AND column_id = %d", b.table, b.column),
				set: "min_value = " + engine.Literal(b.low) + ", max_value = " + engine.Literal(b.high),
			}}},
		}
		if b.live {
			f.Affects = "a query that filters or groups by it may miss rows"
		}
		c.report(f)
	}
	return err
}
