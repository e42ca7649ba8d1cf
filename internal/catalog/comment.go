package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
)

// WholeTable is the key of a table's own comment among those of its columns.
const WholeTable = -1

// Comments returns a table's comments at a snapshot, by column id.
func (t Tables) Comments(ctx context.Context, table, snapshot int64) (map[int64]string, error) {
	comments := map[int64]string{}
	return comments, t.sql.Select(ctx, fmt.Sprintf(`
		SELECT column_id, value FROM ducklake_column_tag t WHERE table_id = %[1]d AND %[3]s
		UNION ALL SELECT %[2]d, value FROM ducklake_tag t WHERE object_id = %[1]d AND %[3]s`,
		table, WholeTable, "key = 'comment' AND value IS NOT NULL AND "+VisibleAt("t", snapshot)),
		func(row engine.Row) error {
			var column int64
			var comment string
			err := row.Scan(&column, &comment)
			comments[column] = comment
			return err
		})
}
