package history

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

const (
	// added is true for a row that came, and false for one that went.
	added   = "_lakectl_added"
	content = "_lakectl_content"
)

// fingerprint is SQL for 128 bits that tell rows apart, given their [engine.Exact] values.
func fingerprint(values string) string { return "md5_number(row(" + values + ")::VARCHAR)" }

// exact lists the [engine.Exact] values of columns, which name spells.
func exact(columns []catalog.Column, name func(catalog.Column) string) string {
	return each(columns, func(c catalog.Column) string { return exactValue(name(c), c.SQLType()) })
}

func exactValue(value, sqlType string) string {
	if sqlType == "VARIANT" { // An object's keys have no order, and Parquet sorts them.
		value = "variant_normalize(" + value + ")"
	}
	return engine.Exact(value, sqlType)
}

// endpoints keeps, of touched rows, those visible at just one end of a span, and says which in the column added.
func endpoints(touched string, during span) string {
	return fmt.Sprintf("(SELECT * EXCLUDE (%[1]s, %[2]s), %[3]s AS %[4]s FROM %[5]s WHERE %[3]s <> %[6]s)",
		insertedAt, deletedAt, during.holds(insertedAt), added, touched, during.holds(deletedAt))
}

// stageNet stages the rows of [endpoints] that no equal row on the other side cancels. It goes by
// content and not by row id, so that a row which was moved, or deleted and put back, is no change.
func (w *workspace) stageNet(ctx context.Context, rows, values string) (string, error) {
	all, err := w.stageUnordered(ctx, withContent(rows, values))
	if err != nil {
		return "", err
	}
	return all, w.cancelEqual(ctx, all)
}

func withContent(rows, values string) string {
	return fmt.Sprintf("SELECT *, %s AS %s FROM %s", fingerprint(values), content, rows)
}

// cancelEqual takes pairs of equal rows out of a table of [withContent].
func (w *workspace) cancelEqual(ctx context.Context, all string) error {
	return w.conn.Exec(ctx, fmt.Sprintf(`
		DELETE FROM %[1]s WHERE (%[2]s, %[3]s, %[4]s) IN (
			SELECT %[2]s, %[3]s, %[4]s FROM %[1]s JOIN (
				SELECT %[2]s, least(count(*) FILTER (%[3]s), count(*) FILTER (NOT %[3]s)) AS pairs
				FROM %[1]s GROUP BY ALL HAVING pairs > 0
			) USING (%[2]s)
			QUALIFY row_number() OVER (PARTITION BY %[2]s, %[3]s ORDER BY %[4]s) <= pairs)`,
		all, content, added, rowID))
}
