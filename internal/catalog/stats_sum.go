package catalog

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// StatsSum is what the catalog says of one column over a group of data files.
type StatsSum struct {
	// Counted is the rows of the files that state their NULLs, of which there are Nulls.
	Counted, Nulls int64
	// Bounded is the rows of the files that state both bounds, or that they have no value.
	Bounded int64
	// Lows and Highs each hold the outermost bound as text, and the outermost as a number or a time.
	// Which of the two counts depends on the column's type; see [CompareBounds].
	Lows, Highs [2]sql.NullString
	// FreeOfNaN is the rows of the files that state that they have no NaN.
	FreeOfNaN int64
}

// FileGroup is data files of one table, and the columns by which their statistics are read.
type FileGroup struct {
	Files   []DataFile
	Columns []Column
}

// Sum returns the sums for each group of files, by column id.
func (s Stats) Sum(ctx context.Context, groups []FileGroup) ([]map[int64]StatsSum, error) {
	sums := make([]map[int64]StatsSum, len(groups))
	var ids, rows, places []int64
	// A cast that fails is slow, so each column has only the one for its type. It goes by its group's place and its id.
	var numbers, times []int64
	for i, group := range groups {
		sums[i] = map[int64]StatsSum{}
		for _, file := range group.Files {
			ids = append(ids, file.ID)
			rows = append(rows, file.Rows)
			places = append(places, int64(i))
		}
		for _, column := range Flatten(group.Columns) {
			switch key, kind := int64(i)<<32+column.ID, strings.ToLower(column.Type); {
			case exactNumber.MatchString(kind) || strings.HasPrefix(kind, "float"):
				numbers = append(numbers, key)
			case isMoment(kind):
				times = append(times, key)
			}
		}
	}
	if len(ids) == 0 {
		return sums, nil
	}
	list := func(numbers []int64) string { return "'[" + engine.Integers(numbers) + "]'" }
	// Cast where they are spelled, the lists would be taken apart while the query is planned, which is slower.
	files := fmt.Sprintf(`(
		SELECT unnest(COLUMNS(*)::BIGINT[]) FROM (SELECT %s AS id, %s AS size, %s AS place))`, list(ids), list(rows), list(places))
	rowsWhere := func(condition string) string { return "coalesce(sum(size) FILTER (" + condition + "), 0)::BIGINT" }
	magnitude := func(bound string) string {
		const asNumber = `CASE
			WHEN is_number THEN nullif(TRY_CAST(%[1]s AS DOUBLE), 'nan')
			WHEN is_time THEN coalesce(epoch(TRY_CAST(%[1]s AS TIMESTAMP)), epoch(TRY_CAST(%[1]s AS DATE)), TRY_CAST(%[1]s AS DOUBLE)) END`
		return fmt.Sprintf(asNumber, bound)
	}
	isAmong := func(keys []int64) string {
		return "(place << 32) + column_id::BIGINT IN (SELECT unnest(" + list(keys) + "::BIGINT[]))"
	}
	sumsUp := []string{
		rowsWhere("null_count IS NOT NULL"),
		"coalesce(sum(null_count::BIGINT), 0)::BIGINT",
		rowsWhere("min_value IS NOT NULL AND max_value IS NOT NULL OR null_count::BIGINT = size"),
		rowsWhere("NOT contains_nan::BOOLEAN"),
		"min(min_value), arg_min(min_value, " + magnitude("min_value") + ")",
		"max(max_value), arg_max(max_value, " + magnitude("max_value") + ")",
	}
	query := fmt.Sprintf(`
		SELECT place, column_id::BIGINT, %s
		FROM (SELECT *, %s AS is_number, %s AS is_time FROM %s JOIN %s ON data_file_id::BIGINT = id)
		GROUP BY ALL`, strings.Join(sumsUp, ", "), isAmong(numbers), isAmong(times), s.rowsOf(ids), files)
	return sums, s.sql.Select(ctx, query, func(row engine.Row) error {
		var place, column int64
		var sum StatsSum
		err := row.Scan(&place, &column, &sum.Counted, &sum.Nulls, &sum.Bounded, &sum.FreeOfNaN,
			&sum.Lows[0], &sum.Lows[1], &sum.Highs[0], &sum.Highs[1])
		sums[place][column] = sum
		return err
	})
}
