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

// Sum returns the sums for each group of files, by column id.
func (s Stats) Sum(ctx context.Context, groups [][]DataFile) ([]map[int64]StatsSum, error) {
	sums := make([]map[int64]StatsSum, len(groups))
	var ids, rows, places []int64
	for i, group := range groups {
		sums[i] = map[int64]StatsSum{}
		for _, file := range group {
			ids = append(ids, file.ID)
			rows = append(rows, file.Rows)
			places = append(places, int64(i))
		}
	}
	if len(ids) == 0 {
		return sums, nil
	}
	list := func(numbers []int64) string { return "unnest('[" + engine.Integers(numbers) + "]'::BIGINT[])" }
	rowsWhere := func(condition string) string { return "coalesce(sum(size) FILTER (" + condition + "), 0)::BIGINT" }
	magnitude := func(bound string) string {
		// A cast that fails is slow, so the look of a bound picks one.
		const asNumber = `CASE
			WHEN %[1]s LIKE '%%_-__-__%%' THEN coalesce(epoch(TRY_CAST(%[1]s AS TIMESTAMP)), epoch(TRY_CAST(%[1]s AS DATE)))
			WHEN regexp_full_match(%[1]s, '(?i)[-+.0-9e]+|-?inf(inity)?') THEN TRY_CAST(%[1]s AS DOUBLE) END`
		// A cast that fails takes far longer than this look at how the text begins.
		return fmt.Sprintf(`CASE WHEN regexp_matches(%[1]s, '^\s*([-+.0-9]|inf|nan|epoch)', 'i') THEN `+asNumber+" END", bound)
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
		FROM %s JOIN (SELECT %s AS id, %s AS size, %s AS place) ON data_file_id::BIGINT = id
		GROUP BY ALL`, strings.Join(sumsUp, ", "), s.rowsOf(ids), list(ids), list(rows), list(places))
	return sums, s.sql.Select(ctx, query, func(row engine.Row) error {
		var place, column int64
		var sum StatsSum
		err := row.Scan(&place, &column, &sum.Counted, &sum.Nulls, &sum.Bounded, &sum.FreeOfNaN,
			&sum.Lows[0], &sum.Lows[1], &sum.Highs[0], &sum.Highs[1])
		sums[place][column] = sum
		return err
	})
}
